package kube

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
)

const (
	// busyAfter is how long a limiter must be used up to be worth a line, as in client-go.
	busyAfter = time.Second
	// waited is the shortest wait that shows a RateLimiter used up, as in client-go.
	waited = 50 * time.Millisecond
	// usualRenewal is leader election's default period.
	usualRenewal = 2 * time.Second
	// A renewal is overdue once its period and overdueAfter have passed. After
	// resignedAfter the program has lost the lease or given it up.
	overdueAfter, resignedAfter = 2 * time.Second, time.Minute
)

// A stockWatch lets shadow mode see the limiter that it leaves above itself.
//
// A RateLimiter's waits are timed. Those in a QPS can't be, since each client makes its
// own limiter, so a bucket of the same size shows when requests come at that rate.
type stockWatch struct {
	engine *engine.Engine
	name   string

	mu     sync.Mutex
	mirror *rate.Limiter // nil for a RateLimiter
	// busySince is zero while the limiter has tokens to spare.
	busySince, renewedAt time.Time
	period               time.Duration // between renewals, while it had
}

// watchStockLimiter returns nil if cfg has no limiter. It changes no request's timing.
func watchStockLimiter(cfg *rest.Config, pacer *headway.Pacer) *stockWatch {
	l := limitsOf(cfg)
	if l.ceiling == nil || l.inherited {
		return nil
	}
	w := &stockWatch{engine: (*engine.Engine)(pacer), period: usualRenewal}
	if cfg.RateLimiter != nil {
		w.name, cfg.RateLimiter = "the config's RateLimiter", timedLimiter{cfg.RateLimiter, w}
	} else {
		w.name, w.mirror = "the config's QPS of "+english.PerSecond(l.ceiling.QPS), rate.NewLimiter(rate.Limit(l.ceiling.QPS), l.ceiling.Burst)
	}
	return w
}

type timedLimiter struct {
	flowcontrol.RateLimiter
	watch *stockWatch
}

func (l timedLimiter) Wait(ctx context.Context) error {
	start := time.Now()
	err := l.RateLimiter.Wait(ctx)
	if ctx.Err() == nil {
		l.watch.mu.Lock()
		defer l.watch.mu.Unlock()
		l.watch.setBusy(start, err != nil || time.Since(start) >= waited)
	}
	return err
}

func (w *stockWatch) setBusy(since time.Time, busy bool) {
	switch {
	case !busy:
		w.busySince = time.Time{}
	case w.busySince.IsZero():
		w.busySince = since
	}
}

// saw learns from a request that has passed the limiter. w may be nil.
func (w *stockWatch) saw(d *headway.Request) {
	if w == nil || d.Ceiling == nil {
		return
	}
	if seen := w.update(time.Now(), d.Role == headway.Leader && d.Verb != "get"); seen.BusyFor >= busyAfter {
		w.engine.NoteStockLimiter(seen)
	}
}

func (w *stockWatch) update(now time.Time, renews bool) observe.StockLimiter {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.mirror != nil {
		// A request that waited for its token arrives just as the mirror has one.
		w.setBusy(now, !w.mirror.AllowN(now, 1) || w.mirror.TokensAt(now) < float64(w.mirror.Burst())/2)
	}
	seen, gap := observe.StockLimiter{Name: w.name}, now.Sub(w.renewedAt)
	if !w.busySince.IsZero() {
		seen.BusyFor = now.Sub(w.busySince)
	}
	if gap > w.period+overdueAfter && gap < w.period+resignedAfter {
		seen.LeaseGap = gap
	}
	if renews {
		if seen.BusyFor < busyAfter && !w.renewedAt.IsZero() {
			w.period = min(max(gap, usualRenewal), resignedAfter)
		}
		w.renewedAt = now
	}
	return seen
}
