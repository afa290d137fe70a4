// Package limit decides how many requests may be in flight to one server.
//
// It follows two rules, each the mirror of the other:
//
//   - Send less than a stock client only on evidence: rejections, or answers that
//     show a queue. A rise in latency alone may be a slow webhook, which needs more
//     requests in flight.
//   - Send more than a stock client only on evidence: answers that show no queue.
//
// A [Law] has one input, [Law.Step], and one output, [Law.Limits]. The files in
// testdata are its specification.
//
// # Queues
//
// Let N be the requests in flight, R an answer's latency, and R0 its operation's
// latency with at most [Initial] in flight. The allowed delay is D = max(Target, R0/2).
// By Little's law a full server's latency is proportional to N, so an answer shows
// room for (R0+D)/R times the load that it met.
//
// # The window
//
// The window bounds the requests that a stock client would have sent too. It grows
// until answers queue, and then stops, which is what keeps the lease. It grows in
// three ways:
//
//   - An answer with room adds seats, up to the load that it showed room for. While
//     R is near R0 the steps are larger, as in TCP's slow start with HyStart's exit
//     (Ha and Rhee, 2011). A renewal of the lease counts as an answer too.
//   - Silence doubles it, since a full server would have answered or rejected by now.
//   - While it holds nothing back, it stays ahead of the load, unless the lease is
//     late or a recent backlog has queued.
//
// # The queue test
//
// A server that slows down gradually is never silent, and its answers look queued. So
// when a window that holds requests back has too little room, the load is halved for
// one latency. If the latency stays, there was no queue, and the window doubles until it
// rises. If it halves too, so does the window. A verdict stands for 30 s, or until the
// window or the time between answers has grown by a quarter. A quick lease makes the
// test needless.
//
// A test and its doublings take about ten latencies. If the throughput has halved and
// the waiting calls have less time than that, the window grows at once to the load that
// would restore it.
//
// # The headroom
//
// The headroom bounds the requests that a stock client's limiter would still be
// holding. It is the throughput times R0+D, with half the Target in D, like the
// congestion window of BBR (Cardwell and others, 2016). It counts answers and not
// requests in flight, so calls that pile up in a slow webhook earn nothing. It may fall
// freely, because the stock rate is always allowed.
//
// # The capacity
//
// Several rejections close together set the capacity to 90% of what the server
// accepted. Each hit costs a request its Retry-After, so each probe that finds the
// capacity again makes the next one four times rarer. Rejections that go on after the
// limit has halved don't depend on the load, and are tolerated, unless they come in
// runs, as from a server that others have filled.
//
// # The lease
//
// A leader's lease that is rejected twice in a row cuts the capacity as a rejection
// would. One that waits a second in a server that is rejecting halves it. If that
// helps, probes wait for up to 30 s until the lease no longer queues.
//
// # Outages
//
// If cut after cut gets nothing served, the server is down and not full. One request
// at a time looks for its return, and the first success restores the load that worked.
//
// The package is a state machine. Time is an argument, of which only differences
// matter, and there is no goroutine, lock or I/O.
package limit
