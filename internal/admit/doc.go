// Package admit decides which waiting request goes next.
//
// Requests that the same conditions hold back form a [Flow], so a closed gate costs
// one check however many wait behind it, and holds back nobody else.
//
// Classes go in order of priority, but one that was passed over nine times goes first
// once, so that none starves. Within a class requests go by arrival, as they would
// through a stock limiter or a server's queue. One turn in twenty goes to the flows in
// rotation instead, so that a lone GET doesn't wait behind 3,000 patches. A larger
// share would let a few busy loops slow a long job.
//
// Finding the next request takes O(log n) in the number of flows, plus one check for
// each older flow that something other than its lane or a [Rate] holds back.
//
// The package is a state machine. Time is an argument, and there is no goroutine, lock
// or I/O.
package admit
