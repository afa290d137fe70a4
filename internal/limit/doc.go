// Package limit decides how many requests may be in flight to one host.
//
// It holds a request only on evidence that the server would reject it or queue it.
// A rise in latency is not such evidence: a webhook, a disk or the network can slow
// down, and then more requests must be in flight, not fewer.
//
// A [Controller]'s limit is min(W, C, Max): a window W that follows latency, and a
// [Capacity] C that follows rejections.
//
// # The window
//
// Let N be the requests in flight, R their recent latency, and R0 the unloaded
// latency. R0 is measured whenever N ≤ [Initial], and when R rises four times as
// much as N under a load that W wasn't holding. The allowed delay is
// D = max(Target, R0/2). While W is in use, each answer adds to it:
//
//	W += (1 - (R-R0)/D) / 2    if R-R0 < D
//	W += R0/25ms, from 1 to 8  if R is still near R0
//
// The first is FAST TCP's approach to a fixed queue (Jin, Wei and Low, 2004). The
// second is slow start, ended by a rise in delay as in HyStart (Ha and Rhee, 2011),
// with larger steps where a round trip is long. W also doubles for each round trip
// in which the server neither answers nor rejects. A host's very first requests skip
// that ramp if they are few and have near deadlines.
//
// When R-R0 stays over D, W is cut to 0.7 N for one round. By Little's law the
// throughput is N/R, so the cut was free if R fell in proportion:
//
//	log(R/R') > 0.6 log(N/N')
//
// If so the cut stands. If not it is undone, and R0 becomes R'. BBR (Cardwell and
// others, 2016) drains its queue to measure R0 again; a shallow cut costs less when
// there was no queue. As in CoDel (Nichols and Jacobson, 2012), a round with a quick
// answer in it shows no queue. There is no test while requests have deadlines under 3R.
//
// One client among many can't move R by itself. So while leases are slow and R
// creeps up past R0 + D/2, each client takes W = 140/R³, with R in seconds. They all
// see the same R, so they get equal shares with no coordinator and no common clock.
// Each then raises W a little in every round. If R stays level for four rounds, no
// crowd is doing the same: the cut is undone, and R0 becomes R.
//
// # The capacity
//
// Several rejections close together set C to 90% of what the server accepted. AIMD
// would keep hitting that capacity, and each hit costs a request a second, so each
// probe that finds it again makes the next four times rarer. Rejections that go on
// after C has halved don't depend on the load, and are tolerated, unless they come in
// runs, as from a server that others have filled. Slow requests get that benefit of the
// doubt after one cut. If cut after cut gets nothing served, that is an outage, and the
// first success returns C to the load that worked before it.
//
// # Invariants
//
//   - 1 ≤ Seats ≤ Max.
//   - Latency alone never cuts W below 20.
//   - W falls only on entering [Testing] or [Yielding], or after a minute out of use.
//   - Testing lasts one round or until the server goes silent, and holds requests for
//     four times the latency at most.
//
// The package is a state machine. Time is an argument, of which only differences
// matter, and there is no goroutine, lock or I/O.
package limit
