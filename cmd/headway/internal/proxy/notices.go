package proxy

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
)

const (
	// A request that has been held back for longWait is reported, and such waits are
	// reported again every remindEvery.
	longWait    = 3 * time.Second
	remindEvery = 15 * time.Second
	// maxNotices bounds the lines that are remembered, and so those that are printed.
	maxNotices = 32
)

// notices tells the user what a client may not: why it waits, or was stopped.
type notices struct {
	notify func(line string) // may be nil

	mu   sync.Mutex
	said map[string]bool
}

func (n *notices) once(line string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.notify == nil || n.said[line] || len(n.said) >= maxNotices {
		return
	}
	if n.said == nil {
		n.said = map[string]bool{}
	}
	n.said[line] = true
	n.notify(line)
}

// reportWaits reports long waits until ctx ends.
func (n *notices) reportWaits(ctx context.Context, stats func() headway.Stats) {
	for next := longWait; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(next):
		}
		host, op, waiting := longestWait(stats())
		if op.LongestWait < longWait {
			// No request can reach longWait any sooner.
			next = max(longWait-op.LongestWait, longWait/20)
			continue
		}
		line := fmt.Sprintf("still holding back %s for %s after %s; the cause is %s", op.Name, host, english.Brief(op.LongestWait), op.Cause.What)
		if waiting > 1 {
			line += fmt.Sprintf(" (%s waiting in all)", english.Count(waiting, "request"))
		}
		n.mu.Lock()
		n.notify(oneLine(line))
		n.mu.Unlock()
		next = remindEvery
	}
}

// longestWait finds the operation whose request has waited longest, and counts all that wait.
func longestWait(stats headway.Stats) (host string, longest headway.OperationStats, waiting int) {
	for _, lane := range stats.Lanes {
		waiting += lane.Waiting
		for _, op := range lane.Operations {
			if op.LongestWait > longest.LongestWait {
				host, longest = lane.Host, op
			}
		}
	}
	return host, longest, waiting
}
