package program

import (
	"errors"
	"testing"
)

func TestAnExpiredLeaseIsLostThoughTheManagerStillRuns(t *testing.T) {
	broken := errors.New("no such kind")
	for name, c := range map[string]struct {
		stopped error
		gap     float64
		lost    bool
		err     error
	}{
		"renewed late":        {gap: 12},
		"expired":             {gap: 20, lost: true},
		"given up":            {stopped: errors.New("leader election lost"), gap: 12, lost: true},
		"stopped for a fault": {stopped: broken, gap: 2, err: broken},
	} {
		t.Run(name, func(t *testing.T) {
			o := &Operator{leaseLasts: defaultLeaseDuration}
			if lost, err := o.lostLease(c.stopped, c.gap); lost != c.lost || !errors.Is(err, c.err) {
				t.Errorf("got %v and %v, want %v and %v", lost, err, c.lost, c.err)
			}
		})
	}
}
