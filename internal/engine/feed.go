package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/observe"
)

// A feed fetches the tokens of a [Ceiling] that has a Wait, one at a time.
type feed struct {
	admit.Feed[*call]
	cancel context.CancelFunc // of the fetch in progress
}

func (h *host) addFeed(f *flow, kind observe.CauseKind, source *Ceiling, name string) {
	if h.feeds == nil {
		h.feeds = map[*Ceiling]*feed{}
	}
	if h.feeds[source] == nil {
		h.feeds[source] = &feed{Feed: admit.Feed[*call]{Name: name}}
	}
	f.add(kind, h.feeds[source].Outlet(&f.Flow))
}

// runFeeds starts the fetches that are needed, and stops the others.
func (h *host) runFeeds() {
	for source, f := range h.feeds {
		w := f.Demand()
		switch needed := w != nil && !f.Filled() || f.Owed(); {
		case !needed && f.cancel != nil:
			f.cancel()
			f.cancel = nil
		case needed && f.cancel == nil:
			values := context.Background()
			if w != nil {
				// The token may go to another waiter, so only the context's values carry over.
				values = context.WithoutCancel(w.Value.ctx)
			}
			ctx, cancel := context.WithCancel(values)
			f.cancel = cancel
			go h.fetch(ctx, f, source)
		}
	}
}

func (h *host) fetch(ctx context.Context, f *feed, source *Ceiling) {
	err := source.Wait(ctx)

	h.engine.mu.Lock()
	defer h.engine.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	f.cancel()
	f.cancel = nil
	now := time.Now()
	if err == nil || f.Owed() {
		f.Fill()
	} else if w := f.Demand(); w != nil {
		h.finish(now, w.Value, fmt.Errorf("headway: %s refused the request: %w", f.Name, err))
	}
	h.dispatch(now)
}
