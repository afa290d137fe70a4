package quota

import "time"

// maxDebt bounds how long a flood of Critical requests, which never wait, can
// hold back the others once it is over. The script has the same bound.
const maxDebt = 10 * time.Second

// A share is the script's schedule for one process alone, at its part of the rate.
type share struct {
	interval time.Duration // of the whole quota
	burst    int
	next     time.Time
}

// book returns the time of the next slot, and takes it.
func (s *share) book(now time.Time, sharers int) time.Time {
	step, ahead := s.divide(sharers)
	start := latest(s.next, now)
	s.next = start.Add(step)
	return latest(start.Add(-ahead), now)
}

// spend charges for a request that didn't wait.
func (s *share) spend(now time.Time, sharers int) {
	if step, ahead := s.divide(sharers); s.next.Before(now.Add(ahead + step + maxDebt)) {
		s.book(now, sharers)
	}
}

// divide returns the time between slots, and how early the burst lets one be used.
func (s *share) divide(sharers int) (step, ahead time.Duration) {
	step = s.interval * time.Duration(sharers)
	return step, step * time.Duration(max(s.burst/sharers-1, 0))
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
