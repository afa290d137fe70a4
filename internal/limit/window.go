package limit

import (
	"cmp"
	"time"
)

const (
	// A full server rejects within a round trip, so silence doubles the window once in
	// each. A round trip counts as nearTrip at least. It counts as farTrip at most, and
	// while it is unknown, which leaves time for a handshake.
	nearTrip, farTrip = 25 * time.Millisecond, 100 * time.Millisecond
	// maxStep is the most that one silence adds. It is under half of what a default
	// apiserver queues for one client, so a step that overshoots has few rejections.
	maxStep = 128
	// fewRequests are too few to flood a default apiserver, which has 245 seats for them.
	fewRequests = 245
	// maxGain is the most that one answer adds.
	maxGain = 8
	// littleRoom is the room under which an answer counts as queued. Growth ends at 1.
	littleRoom = 1.25
	// shortJob is a backlog for which each extra round trip is a large part of the job.
	// It takes larger steps.
	shortJob = 512
	// lateTimer is a delay that shows the program too busy to read its answers.
	lateTimer = nearTrip / 4
	// nearDeadline is a time of which the ramp to maxStep, of 0.4 s, would take 2%.
	nearDeadline = 20 * time.Second
)

// A window bounds the requests that a stock client would have sent too.
type window struct {
	state  State
	seats  float64 // from Initial to most
	most   float64
	target time.Duration // how long requests may queue in the server
	reason Reason
	served bool      // it has left Cold for good
	usedAt time.Time // when the load was last over half of the seats

	trip       time.Duration // the lowest latency seen, or 0
	lease      time.Duration // the latency of the last renewal, or 0 if the lane was idle
	renewedAt  time.Time
	queuedAt   time.Time // when an answer last queued while requests waited for seats
	deadlineAt time.Time // when a request last came with a near deadline

	// fullAt is since when requests have waited for seats, and silentAt is when they
	// will have waited through a silence. Both are zero while none waits.
	fullAt, silentAt time.Time
	// answering says that the server has been seen to work on this backlog.
	answering bool

	test  queueTest
	hurry hurry
}

func newWindow(now time.Time) window {
	return window{state: Cold, seats: Initial, reason: idle, usedAt: now}
}

func (w *window) limit() int { return w.test.limit(int(w.seats)) }

// become is the one place where the state changes.
func (w *window) become(state State, seats float64, why Reason) {
	w.state = state
	w.grow(seats, why)
}

// grow raises the window to seats, if that is more.
func (w *window) grow(seats float64, why Reason) {
	if seats = min(seats, w.most); seats > w.seats {
		w.seats, w.reason = seats, why
	}
}

func (w *window) arrived(e *Event) {
	w.hurry.arrived(e)
	if e.At.Sub(w.renewedAt) > memory {
		w.lease = 0
	}
	if !e.Deadline.IsZero() && e.Deadline.Sub(e.At) < nearDeadline {
		w.deadlineAt = e.At
	}
	switch {
	case 2*e.InFlight >= int(w.seats):
		w.usedAt = e.At
	case e.At.Sub(w.usedAt) > 2*memory:
		w.seats, w.reason, w.usedAt = max(Initial, 2*float64(e.InFlight)), idle, e.At
	}
	if w.state != Queueing || e.InFlight == 0 {
		w.grow(float64(e.Burst), burst)
	}
}

// answered learns from a served request.
func (w *window) answered(e *Event, unloaded, recent time.Duration) {
	latency := max(e.At.Sub(e.Ticket.Sent), 1)
	if !w.served {
		w.grow(float64(e.InFlight), quick) // The first requests had spare seats, which end now.
	}
	w.served, w.trip = true, min(cmp.Or(w.trip, latency), latency)
	if 2*e.InFlight >= int(w.seats) {
		w.usedAt = e.At
	}

	w.testQueue(e, unloaded)
	if seats := w.hurry.served(e, latency); seats > float64(w.limit()) {
		w.test.stop(e.At)
		w.grow(seats, hurried)
	}

	gain := gainOf(e, latency)
	state, factor := w.judge(e, latency, unloaded, gain)
	w.become(state, w.next(e, factor, gain), quick)
	if e.Waiting > 0 && state == Queueing {
		w.queuedAt = e.At
	}
	w.answering = !w.fullAt.IsZero() && (w.answering || !e.Ticket.Sent.Before(w.fullAt))
	w.heard(e.At, recent)
}

// gainOf returns the most seats that an answer may add. Long requests take larger steps,
// to grow as fast as silence would.
func gainOf(e *Event, latency time.Duration) float64 {
	gain := min(max(float64(latency)/float64(nearTrip), 1), maxGain)
	if e.Waiting > 0 && e.Waiting < shortJob && latency > nearTrip {
		return max(gain, maxGain/2)
	}
	return gain
}

// judge returns the state that an answer shows, and for how many times its load it shows room.
func (w *window) judge(e *Event, latency, unloaded time.Duration, gain float64) (state State, factor float64) {
	if w.leaseWaits() {
		latency = max(latency, e.Operation.Latency.Recent()) // This answer may have overtaken the queue.
	}
	room := room(latency, unloaded, w.target)
	if w.test.explains(e.At, latency) {
		room = max(room, 2)
	}
	switch {
	case float64(latency) <= nearUnloaded*float64(unloaded):
		return Open, 1 + gain
	case room < littleRoom:
		return Queueing, room
	default:
		return Open, min(room, 1+gain)
	}
}

// next returns the seats that an answer has earned.
func (w *window) next(e *Event, factor, gain float64) float64 {
	if e.Waiting > 0 {
		// The first requests of a burst went together.
		return min(w.seats+gain, float64(max(e.Ticket.load, Initial))*factor)
	}
	seats := min(w.seats+gain, float64(e.Ticket.load)*factor)
	// A load that rises by itself, as behind a webhook that slows down, is not held back.
	switch ahead := 2 * float64(e.InFlight); {
	case e.At.Sub(w.queuedAt) <= memory:
		return w.seats // A lull in a backlog doesn't show that the queue has gone.
	case w.state == Silent:
		return max(seats, ahead)
	case w.lease < lateLease:
		return max(seats, min(w.seats+gain, ahead))
	default:
		return seats
	}
}

// testQueue doubles or halves a window that holds requests back from a slow server.
func (w *window) testQueue(e *Event, unloaded time.Duration) {
	if w.lease > 0 && !w.leaseWaits() && w.test.half == 0 {
		w.test.stop(e.At) // A quick lease shows as much, at no cost.
		return
	}
	verdict := w.test.served(e, int(w.seats), unloaded, w.target)
	w.grow(float64(verdict.atLeast), quick)
	if verdict.atMost > 0 {
		w.hurry.accept(e.At)
		w.seats, w.reason = min(w.seats, float64(verdict.atMost)), queued
	}
}

// leaseDelay returns how much longer than a round trip the last renewal took.
func (w *window) leaseDelay() time.Duration { return w.lease - w.trip }

// leaseWaits reports whether the last renewal met a queue.
func (w *window) leaseWaits() bool { return w.leaseDelay() > w.target/2 }

// renewed learns from a lease. If that is quick while the lane's own requests are
// slow, they are slow for a reason of their own, and not in a queue. One quick renewal
// after a slow one may be luck.
func (w *window) renewed(e *Event) {
	latency, waited := max(e.At.Sub(e.Ticket.Sent), 1), w.leaseWaits()
	w.trip, w.lease, w.renewedAt = min(cmp.Or(w.trip, latency), latency), latency, e.At
	if e.Waiting > 0 && !waited && !w.leaseWaits() && w.state == Queueing {
		w.grow(2*float64(e.InFlight), quick)
	}
	if e.InFlight < Initial && w.usedAt.Before(e.Ticket.Sent) {
		w.lease = 0 // If it was slow, the server is slow without this lane's help.
	}
}

// heard ends the silence, after any answer.
func (w *window) heard(now time.Time, recent time.Duration) {
	w.test.expire(now)
	if !w.fullAt.IsZero() {
		w.silentAt = now.Add(w.patience(recent))
	}
}

func (w *window) backlog(now time.Time, waiting bool, recent time.Duration) {
	w.fullAt, w.silentAt, w.answering = time.Time{}, time.Time{}, false
	w.test.stop(now)
	if waiting {
		w.fullAt, w.silentAt = now, now.Add(w.patience(recent))
	}
}

// patience returns how long the server must say nothing to count as silent.
func (w *window) patience(recent time.Duration) time.Duration {
	switch {
	case w.state == Queueing && w.lease >= lateLease/2:
		// The lease can't afford to have a stall taken for silence.
		return 2 * max(recent, w.lease)
	case w.answering || w.state == Queueing:
		// A server that works through a queue may answer only once in its latency.
		return max(recent, nearTrip)
	case w.trip == 0 && !w.deadlineAt.IsZero():
		return nearTrip
	default:
		return min(max(cmp.Or(w.trip, farTrip), nearTrip), farTrip)
	}
}

// timer grows the window if the server has been silent, and reports whether it has.
// The arrivals during the silence get seats too, as those in flight may be waiting for them.
func (w *window) timer(e *Event, recent time.Duration, arrivals int) (silence bool) {
	if w.silentAt.IsZero() || e.At.Before(w.silentAt) {
		return false
	}
	silence = e.Late <= lateTimer || e.At.Sub(w.fullAt) >= stuckAfter && e.Late < w.patience(recent)
	if silence && e.InFlight >= w.limit() {
		w.test.stop(e.At)
		seats := w.seats + min(w.seats, maxStep) + float64(arrivals)
		pressed := !w.served || e.At.Sub(w.deadlineAt) < nearDeadline
		if demand := e.InFlight + e.Waiting; pressed && demand <= fewRequests {
			// Nothing says how long they will take, so a ramp might fail them.
			seats = max(seats, float64(demand))
		}
		w.answering = w.answering || w.state == Queueing
		w.become(Silent, seats, silent)
	}
	w.silentAt = e.At.Add(w.patience(recent))
	return silence
}
