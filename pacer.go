package headway

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"

	"github.com/go-logr/logr"

	"github.com/headway/headway/internal/engine"
)

// A Pacer decides when each request is sent, and when it is sent again. Make one with
// [New]. It is safe for concurrent use. While idle it has no goroutine, so it needs no closing.
type Pacer engine.Engine

func (p *Pacer) engine() *engine.Engine { return (*engine.Engine)(p) }

// An Option configures [New].
type Option func(*options)

type options engine.Options

// WithLogger sets where the Pacer logs: a summary at most every 10 s while requests are
// held back, its settings once at V(1), and each change in a limit's state at V(4). The
// default is log/slog's.
func WithLogger(log logr.Logger) Option {
	return func(o *options) { o.Log = log }
}

// WithJitterSource draws the jitter of retries and pauses from source, so that a test
// in virtual time repeats. The Pacer must be the source's only user.
func WithJitterSource(source rand.Source) Option {
	return func(o *options) {
		if source != nil {
			o.Chance = rand.New(source).Float64
		}
	}
}

// New returns a Pacer. If the policy makes no sense, the error names each field at fault.
func New(policy Policy, opts ...Option) (*Pacer, error) {
	o := options{Log: logr.FromSlogHandler(slog.Default().Handler())}
	for _, opt := range opts {
		if opt != nil {
			opt(&o)
		}
	}
	p := (*Pacer)(engine.New(engine.Options(o)))
	if err := p.SetPolicy(policy); err != nil {
		return nil, err
	}
	return p, nil
}

// Do calls send when req may be sent, and again for each retry, always on the calling
// goroutine. It is the entry point for adapters.
//
// It returns the last answer's Err, wrapped in a [ThrottleError] if that answer was a
// rejection. If the request is stopped while it waits, the error says by whom: one of
// the context's errors, [ErrSuperseded], or a ThrottleError.
func (p *Pacer) Do(ctx context.Context, req Request, send func(Attempt) Answer) error {
	plain := req.plain()
	return errorOf(p.engine().Do(ctx, &plain, func(a engine.Attempt) engine.Answer {
		answer := send(attemptOf(a))
		return answer.plain()
	}))
}

// Policy returns the policy in effect, with the defaults and the built-in rule.
func (p *Pacer) Policy() Policy { return policyOf(p.engine().Policy()) }

// SetPolicy replaces the policy. Waiting requests keep their order and go on under the
// new one. If it makes no sense, the old one stays and the error names each field at fault.
func (p *Pacer) SetPolicy(policy Policy) error {
	plain := policy.plain()
	if err := plain.Validate(); err != nil {
		return fmt.Errorf("headway: invalid policy: %w", err)
	}
	p.engine().SetPolicy(plain)
	return nil
}
