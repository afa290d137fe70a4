// Package admit decides which waiting request goes next.
//
// Requests that the same conditions hold back form a [Flow], so a closed gate
// costs one check however many wait behind it, and holds back nobody else.
//
// Classes are served in order of priority, but one that was passed over nine
// times goes first once, so that none starves. Within a class, turns alternate
// between the next flow in rotation and the flow with the oldest waiter. Rotation
// keeps one GET from waiting behind 3,000 patches. Age keeps a long flow from
// waiting far longer than it would in the server's own queue. A turn by age may go
// to Background, since a worker can be waiting for its Event.
//
// Queries go before all that while they hold under half of the lane's seats, up to
// nine times in a row. Writes of twenty kinds would otherwise take twenty turns for
// each that goes to the GET that their webhook is waiting for. If writes have filled
// the lane, [Lane.Queries] may still go.
//
// Finding the next request takes O(log n) in the number of flows, plus one check
// for each flow that something other than its lane or a [Rate] holds back.
//
// The package is a state machine. Time is an argument, and there is no
// goroutine, lock or I/O.
package admit
