package limit

import "time"

// A State names what the window or a capacity believes about the server.
type State string

// The states of the window.
const (
	// Cold means that no request has been served yet.
	Cold State = "cold"
	// Open means that the last answer showed room.
	Open State = "open"
	// Queueing means that the last answer showed little room or none.
	Queueing State = "queueing"
	// Silent means that requests wait for seats, and the server says nothing.
	Silent State = "silent"
)

// The states of a capacity.
const (
	// Unknown limits nothing. It is the zero value.
	Unknown State = ""
	// Holding stays a little under the load that the server accepted.
	Holding State = "holding"
	// Probing rises past that load, to see whether the server still rejects it.
	Probing State = "probing"
	// Outage means that nothing has been served since the rejections began.
	Outage State = "outage"
	// Recovering rises quickly after an outage, until the server rejects again.
	Recovering State = "recovering"
)

// A Reason says why a limit last moved.
type Reason string

const (
	idle      Reason = "it started small, as the host had been idle"
	burst     Reason = "it rose to the burst that the client's own limiter allows"
	quick     Reason = "it rose, as the server answered without queueing"
	silent    Reason = "it rose, as the server neither answered nor rejected"
	hurried   Reason = "it rose, as the server slowed down and calls had little time"
	queued    Reason = "it fell, as requests only queued in the server"
	rejected  Reason = "it fell, as the server rejected requests"
	probed    Reason = "it rose, to see whether the server still rejects requests"
	recovered Reason = "it rose, as the server served requests again"
)

// A Change is one change of state, for [Settings.Trace].
type Change struct {
	At time.Time
	// Part is "window", "capacity", or an operation's name for that operation's capacity.
	Part     string
	From, To State
	Seats    int
}
