// Package admit decides which waiting request goes next.
//
// Requests that the same conditions hold back form a [Flow], so a closed gate
// costs one check however many wait behind it, and holds back nobody else.
// Classes are served in order of priority. Within a class flows take turns, and
// within a flow objects do.
//
// This departs from strict priority in one way: a class that was passed over
// nine times goes first once, so that none starves.
//
// The package is a state machine. Time is an argument, and there is no
// goroutine, lock or I/O.
package admit
