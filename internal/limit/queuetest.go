package limit

import "time"

const (
	// suspect is the room under which a lap calls for a test.
	suspect = 0.8
	// At half the load, a lap takes half as long if it is all queue, and as long as before
	// if there is none. Between these two ratios, the window is about right.
	mostlyQueue, noQueue = 0.6, 0.85
	// upset is a ratio that shows a server that changed during the test.
	upset = 1.5
	// changed is how many times larger a lap or a window must be to count as another.
	changed = 1.25
)

// A lap is the time in which as many requests are served as are in flight. By Little's
// law that is their mean latency, whichever of them overtake the others.
type lap struct {
	began       time.Time
	seats, left int
	took        time.Duration
}

// pace returns the time between answers.
func (l lap) pace() time.Duration { return l.took / time.Duration(max(l.seats, 1)) }

// A queueTest tells a queue from a server that has slowed down, by halving the load for
// a lap. A server with a queue stays busy meanwhile.
type queueTest struct {
	lap, last lap
	inFlight  int // at the last answer
	half      int // the limit while a test runs, and otherwise 0

	endedAt time.Time
	delay   time.Duration // the lap in which the last test found no queue, or 0
	settled lap           // one that needs no other test, or zero
}

// A verdict bounds the window. Zero is no bound.
type verdict struct{ atLeast, atMost int }

// stop ends the lap and the test, as when the load is no longer what they measure.
func (q *queueTest) stop(now time.Time) {
	if q.half > 0 {
		q.endedAt = now
	}
	q.lap, q.last, q.inFlight, q.half = lap{}, lap{}, 0, 0
}

// expire ends a test that gets too few requests served to end by itself.
func (q *queueTest) expire(now time.Time) {
	const laps = 4 // One at each load, the time to get from one to the other, and a margin.
	if q.half > 0 && now.Sub(q.last.began) > laps*q.last.took {
		q.stop(now)
	}
}

// limit returns what a test leaves of the seats.
func (q *queueTest) limit(seats int) int {
	if q.half > 0 {
		return q.half
	}
	return seats
}

// lowers reports whether a test has the load down, or had until a moment ago.
func (q *queueTest) lowers(now time.Time) bool { return q.half > 0 || now.Sub(q.endedAt) < nearTrip }

// explains reports whether a latency is one in which the last test found no queue.
func (q *queueTest) explains(now time.Time, latency time.Duration) bool {
	return now.Sub(q.endedAt) <= memory && !exceeds(latency, q.delay)
}

// served counts an answer, which may start or end a test.
func (q *queueTest) served(e *Event, seats int, unloaded, target time.Duration) verdict {
	limit, draining := q.limit(seats), e.InFlight < q.inFlight
	q.inFlight = e.InFlight
	switch {
	case e.Waiting == 0 || e.InFlight < limit:
		q.stop(e.At)
		return verdict{}
	case q.lap.left == 0:
		if !draining {
			q.lap = lap{began: e.At, seats: limit, left: e.InFlight}
		}
		return verdict{}
	}
	if q.lap.left--; q.lap.left > 0 {
		return verdict{}
	}

	q.lap.took = e.At.Sub(q.lap.began)
	slow := room(q.lap.took, unloaded, target) < suspect
	if q.half > 0 {
		return q.end(e.At, slow)
	}
	if e.At.Sub(q.endedAt) > memory {
		q.delay, q.settled = 0, lap{}
	}
	// A lap in which the window or the server changed is no basis for comparison.
	steady := !exceeds(seats, q.last.seats) && !exceeds(q.lap.took, q.last.took)
	known := !exceeds(q.lap.seats, q.settled.seats) && !exceeds(q.lap.pace(), q.settled.pace())
	if slow && steady && !known {
		q.half = q.lap.seats / 2
	}
	q.last = q.lap
	return verdict{}
}

// end judges a test. slow says that its lap still had too little room.
func (q *queueTest) end(now time.Time, slow bool) verdict {
	full, half, delay := q.last, q.lap, q.delay
	q.stop(now)
	q.delay, q.settled = 0, full
	switch ratio := float64(half.took) / float64(full.took); {
	case ratio > upset:
		q.settled = lap{}
		return verdict{}
	case ratio >= noQueue:
		q.delay = half.took
		return verdict{atLeast: 2 * full.seats}
	case ratio > mostlyQueue || !exceeds(half.took, delay) || half.seats <= Initial:
		return verdict{}
	case slow:
		q.settled = lap{} // It may halve again.
	}
	return verdict{atMost: half.seats}
}

func exceeds[T int | time.Duration](a, b T) bool { return float64(a) > changed*float64(b) }
