package headway

import (
	"context"
	"time"

	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/observe"
)

// A Cause says what holds requests back. The zero value says that nothing does.
type Cause struct {
	// Kind is one of:
	//   - "ceiling": the client's own QPS or RateLimiter
	//   - "rule": a rule's cap or rate, or [Policy.MaxLimit]
	//   - "quota": a server's count of requests, or a [SharedQuota]
	//   - "rejections": the server turns requests away for load
	//   - "server-queue": more in flight would only queue in the server
	//   - "warm-up": the limit is still growing
	//   - "failure": a retry after a failure that isn't load
	//   - "earlier-write": see [Supersede]
	//   - "hot-loop": the object is rewritten without end; see [Rule.HotLoops]
	Kind string
	// What names it with its figures, as a phrase that can follow "held back by".
	// Next says what to do about it. Both are for people, and may be reworded.
	What, Next string
}

// A Wait is a time for which a request was held back.
type Wait struct {
	Host, Operation string
	Start, End      time.Time
	// Attempt is the number of the attempt that it waited to make. Above 1 it is a retry.
	Attempt int
	Cause   Cause
	// Err is set if the request ended without making that attempt.
	Err error
}

// WithTracer calls trace as each wait ends, with the request's context, so that it
// can add a span to the request's trace. A request that is sent at once has no wait.
// trace runs on the request's goroutine before the attempt, so it must be quick.
func WithTracer(trace func(context.Context, Wait)) Option {
	return func(o *options) {
		if trace == nil {
			return
		}
		o.Tracer = func(ctx context.Context, w engine.Wait) {
			trace(ctx, Wait{Host: w.Host, Operation: w.Operation, Start: w.Start, End: w.End, Attempt: w.Attempt, Cause: causeOf(w.Cause), Err: errorOf(w.Err)})
		}
	}
}

func causeOf(c observe.Cause) Cause { return Cause{string(c.Kind), c.What(), c.Next()} }
