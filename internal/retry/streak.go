package retry

import "time"

const (
	// levelEvery spaces the steps of the remembered back-off, so that one burst
	// of rejections counts once.
	levelEvery = 500 * time.Millisecond
	// maxLevel bounds the doublings, so that a few successes undo them.
	maxLevel = 10
	// streakMemory is how long a streak outlives its last rejection. It spans the
	// period of a client that reports once a minute.
	streakMemory = 2 * time.Minute
	// pauseAfter is the rejections in a row that mean that nothing gets through.
	// Pausing on the first would stop a lane for a server that is merely full.
	pauseAfter = 16
	// A pause is a tenth of the streak's length, so the server's return is noticed
	// that soon, and at least shortPause.
	shortPause = 25 * time.Millisecond
)

// A Streak remembers one operation's rejections across requests. The zero value
// has seen none.
type Streak struct {
	count, level          int
	first, last, raisedAt time.Time
	until                 time.Time
}

// Served ends the streak and its pause, and halves the remembered back-off.
func (s *Streak) Served() {
	s.count, s.until = 0, time.Time{}
	s.level /= 2
}

// Rejected extends the streak. If it is long enough it starts a pause of at most
// longest, and reports that.
func (s *Streak) Rejected(now time.Time, longest time.Duration, chance float64) (paused bool) {
	if now.Sub(s.last) > streakMemory {
		*s = Streak{}
	}
	s.last = now
	if s.count++; s.count == 1 {
		s.first, s.raisedAt = now, now
	} else if now.Sub(s.raisedAt) >= levelEvery {
		s.level, s.raisedAt = min(s.level+1, maxLevel), now
	}
	if s.count < pauseAfter || now.Before(s.until) {
		return false
	}
	s.until = now.Add(Wait(0, min(max(s.Length()/10, shortPause), longest), chance))
	return true
}

// ShortenPause cuts a pause short for a request that a stock client would send now, and
// that may find the server working again.
func (s *Streak) ShortenPause() {
	if soon := s.last.Add(2 * shortPause); s.until.After(soon) {
		s.until = soon
	}
}

// Affordable returns the longest back-off that adds only a tenth to what the streak has
// cost already. A retry then comes hardly later than a stock client's.
func (s *Streak) Affordable() time.Duration { return s.Length() / 10 }

// Stalled reports whether so many were rejected in a row that nothing gets through.
func (s *Streak) Stalled() bool { return s.count >= pauseAfter }

// Level returns how many doublings of back-off the streak has earned.
func (s *Streak) Level() int { return s.level }

// PausedUntil returns the end of the current pause, which may be past.
func (s *Streak) PausedUntil() time.Time { return s.until }

// Length returns for how long every answer has been a rejection.
func (s *Streak) Length() time.Duration {
	if s.count == 0 {
		return 0
	}
	return s.last.Sub(s.first)
}
