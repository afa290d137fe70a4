package limit

import "time"

const (
	// maxHeadroomGrowth is the most that the headroom grows in a round trip.
	maxHeadroomGrowth = 4
	// headroomFall is over about how many answers the headroom falls to a lower
	// estimate. Quick answers among slow ones give estimates that are too low.
	headroomFall = 16
)

// A headroom bounds the requests in flight for one that a stock limiter would still hold.
type headroom struct {
	seats float64 // 0 without evidence, and otherwise at least Initial
	// served counts answers. Only differences matter, so it may wrap.
	served             uint32
	servedAt, failedAt time.Time
	failing            bool // the last answer was a rejection or a failure
}

// answered learns from a served request. servedBefore is the count at its send.
func (h *headroom) answered(now, sent time.Time, servedBefore uint32, room float64) {
	h.served++
	h.servedAt, h.failing = now, false
	if sent.Before(h.failedAt) {
		room = min(room, littleRoom) // The server has since said that it has none.
	}
	estimate := max(float64(h.served-servedBefore)*min(room, maxHeadroomGrowth), Initial)
	h.seats = max(estimate, h.seats+(estimate-h.seats)/headroomFall)
}

// withdraw returns to the stock rate. A backlog that was sent faster into a fault
// would lose calls that a stock client sends after it.
func (h *headroom) withdraw(now time.Time) { h.seats, h.failing, h.failedAt = 0, true, now }

func (h *headroom) expire(now time.Time) {
	if now.Sub(h.servedAt) > memory {
		h.seats = 0
	}
}

// own returns an operation's headroom. With no answers of its own, it may send one
// request on the lane's evidence.
func (h *headroom) own() int {
	if h.failing {
		return 0
	}
	return max(int(h.seats), 1)
}
