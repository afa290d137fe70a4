package observe

import "time"

// A Trace gathers one request's wait before an attempt. A wait can have several
// parts, such as a back-off and then a queue, and the longest gives it its cause.
type Trace struct {
	// Attempt is the number of the attempt that follows, or 0 if there was no wait.
	Attempt int
	Waited  time.Duration
	Cause   Cause

	longest time.Duration
}

// Note takes in an event of the request.
func (t *Trace) Note(e *Event) {
	if e.Kind != Held {
		return
	}
	t.Attempt, t.Waited = e.Attempts+1, t.Waited+e.Waited
	if e.Waited >= t.longest {
		t.longest, t.Cause = e.Waited, e.Cause
	}
}

// Take returns the wait and starts the next. A first attempt that passed through
// the queue in no time had no wait, but every retry has one.
func (t *Trace) Take() (wait Trace, ok bool) {
	wait, *t = *t, Trace{}
	return wait, wait.Waited > 0 || wait.Attempt > 1
}
