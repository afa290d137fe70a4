package limit

import "time"

// lateLease is a renewal's latency that leaves room for one more doubling of the
// load within the 5 s that leader election gives a request.
const lateLease = time.Second

// A yield is the last time that the lane gave up half of its seats for the lease.
type yield struct {
	at time.Time
	// latency is that of the renewal that caused it, or 0 once the yield has helped.
	latency time.Duration
}

// lease learns from the answer to a leader's lease. This lane may hold the seats that
// the lease is denied, or fill the queue in which it waits.
func (l *Law) lease(e *Event) {
	if e.Kind == Renewed {
		l.window.renewed(e)
	}
	own := l.lastRejectedState()
	if l.capacity.state == Outage || own == Outage {
		return
	}
	latency, shutOut := e.At.Sub(e.Ticket.Sent), e.Kind == LeaseRejected && e.Again
	if shutOut {
		latency = max(latency, l.latency.Recent()) // It would have waited as the others do.
	}
	quicker := latency < l.yield.latency*3/4
	switch {
	case latency >= lateLease && e.InFlight > 2*Initial:
		// A late lease alone may mean a slow etcd, which no cut would help. It shows a
		// queue if the server also rejects, and any earlier cut has made it quicker.
		queued := e.Kind == LeaseRejected ||
			(l.capacity.known() || own != Unknown) && (l.yield.latency == 0 || quicker)
		if queued && e.Ticket.Sent.After(l.yield.at) {
			l.yield, l.capacity.hits = yield{e.At, latency}, 1
			l.capacity.cut(e.At, float64(e.InFlight)/2)
		}
	case e.Kind == Renewed && (latency < lateLease || quicker):
		l.yield.latency = 0
	case shutOut && e.InFlight > 1:
		l.capacity.hits = 0
		l.capacity.cut(e.At, float64(e.InFlight))
	}
}

// holdsForLease reports whether more requests would only make the lease late again.
func (l *Law) holdsForLease(now time.Time) bool {
	return l.yield.helped(now) && l.window.leaseDelay() > l.settings.Target
}

// undoLeaseCut is for an outage, which shut the lease out whatever this lane sent.
func (l *Law) undoLeaseCut(now time.Time) {
	// Every other cut is made at a rejection of the lane's own.
	forLease := l.capacity.cutAt.After(l.capacity.rejectedAt)
	if forLease && !l.yield.helped(now) {
		l.capacity.become(Unknown, 0)
	}
}

// helped reports whether the yield is recent, and has made the lease quicker.
func (y yield) helped(now time.Time) bool { return y.latency == 0 && now.Sub(y.at) < memory }

// lastRejectedState returns that of the capacity of the operation that was rejected last.
func (l *Law) lastRejectedState() State {
	if l.lastRejected == nil {
		return Unknown
	}
	return l.lastRejected.capacity.state
}
