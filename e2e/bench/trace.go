package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/scenario"
)

// trace prints the pacer's state at each interval until stop is called.
func trace(pacer *headway.Pacer, every time.Duration, finished *atomic.Int64, wire *scenario.Wire) (stop func()) {
	if pacer == nil || every == 0 {
		return func() {}
	}
	start, ticker, quit := time.Now(), time.NewTicker(every), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-quit:
				return
			case <-ticker.C:
				fmt.Printf("  %6.2fs  done %4d  429s %3d  %s\n", time.Since(start).Seconds(), finished.Load(), wire.Rejected(), describeLanes(pacer.Stats()))
			}
		}
	}()
	return func() { quit <- struct{}{} }
}

// describeLanes shows the main lane in detail and the critical one in brief.
func describeLanes(stats headway.Stats) string {
	var main, critical strings.Builder
	for _, lane := range stats.Lanes {
		if lane.Class == headway.Critical {
			fmt.Fprintf(&critical, "  critical: limit %d in flight %d queue %d", lane.Limit, lane.InFlight, lane.Waiting)
			continue
		}
		fmt.Fprintf(&main, "limit %3d in flight %3d queue %4d", lane.Limit, lane.InFlight, lane.Waiting)
		for _, op := range lane.Operations {
			fmt.Fprintf(&main, "  [%s %d/%d, %s, unloaded %s]", op.Name, op.InFlight, op.Limit, duration(op.Latency.Seconds()), duration(op.Unloaded.Seconds()))
		}
	}
	return main.String() + critical.String()
}
