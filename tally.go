package headway

import (
	"errors"
	"math"
	"time"

	"github.com/headway/headway/internal/admit"
)

const (
	// maxTallied bounds the operations that are counted by name.
	maxTallied      = 256
	otherOperations = "other"
)

// tally keeps the totals, which outlive the hosts and operations that are forgotten.
type tally struct {
	classes    [admit.Classes]Counts
	operations map[string]*Counts
	waits      [admit.Classes]histogram
	leases     histogram
	history    history
}

func (t *tally) operation(name string) *Counts {
	if t.operations[name] == nil && len(t.operations) >= maxTallied {
		name = otherOperations
	}
	if t.operations[name] == nil {
		t.operations = put(t.operations, name, &Counts{})
	}
	return t.operations[name]
}

func (t *tally) total() (sum Counts) {
	for i := range t.classes {
		sum.add(&t.classes[i])
	}
	return sum
}

// tallyLocked counts an event of the call.
func (c *call) tallyLocked(now time.Time, event Counts) {
	c.pacer.tally.classes[c.class.priority()].add(&event)
	c.op.counts.add(&event)
	c.pacer.tally.history.note(now, c, &event)
	c.pacer.summary.note(now, c, &event)
}

// finished counts how a call ended.
func (t *tally) finished(c *call, now time.Time) {
	event := Counts{Waited: c.waited}
	switch {
	case c.attempts > 0 && c.err == nil && (c.last.Outcome == Served || c.last.Outcome == Deferred):
		event.Served = 1
	case errors.Is(c.err, ErrSuperseded):
		event.Superseded = 1
	case errors.Is(c.err, ErrQueueFull) || errors.Is(c.err, ErrMaxWait):
		event.Shed = 1
	case is[*contextError](c.err) || c.last.Outcome == Failed && c.ctx.Err() != nil:
		event.Canceled = 1
	case is[*ThrottleError](c.err) || c.last.Outcome == Rejected:
		event.Throttled = 1
	case c.attempts == 0 || c.last.Outcome == Failed:
		event.Failed = 1
	default:
		event.Served = 1
	}
	c.tallyLocked(now, event)
	t.waits[c.class.priority()].observe(c.waited)
	if c.req.Leader {
		took := now.Sub(c.arrived)
		t.leases.observe(took)
		t.history.noteLease(took)
	}
}

func is[E error](err error) bool {
	var target E
	return errors.As(err, &target)
}

func (c *Counts) add(d *Counts) {
	c.Requests += d.Requests
	c.Served += d.Served
	c.Failed += d.Failed
	c.Throttled += d.Throttled
	c.Shed += d.Shed
	c.Canceled += d.Canceled
	c.Superseded += d.Superseded
	c.Sent += d.Sent
	c.Retries += d.Retries
	c.Rejected += d.Rejected
	c.Pauses += d.Pauses
	c.Waited += min(d.Waited, math.MaxInt64-c.Waited)
	c.WouldQueue += d.WouldQueue
	c.WouldRetry += d.WouldRetry
}
