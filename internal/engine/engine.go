// Package engine carries a request through a Pacer. It knows no protocol.
//
// Start at [Engine.Do], which is the whole path. A call is routed by the policy
// (route.go), placed in its host's queue (host.go), seated (lane.go, gates.go), sent,
// learned from (lane.go, quota.go), and then retried (retry.go) or ended.
//
// The engine owns the one lock and the timers. It asks state machines what to do:
// admit who goes next, limit how many may be in flight, meter when a quota allows a
// request, and retry how long to back off. It tells observers what happened (events.go).
//
// Exported methods, timers and the steps in do.go take the lock. All else expects it to be held.
package engine

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/policy"
)

// Options are what an Engine is given once.
type Options struct {
	Log logr.Logger
	// Chance draws jitter from [0, 1). It is called under the lock.
	Chance func() float64
	// Shared and Tracer may be nil.
	Shared SharedQuota
	Tracer func(context.Context, Wait)
}

// An Engine is a Pacer's state. The root converts between the two.
type Engine struct {
	options      Options
	sharedRate   *Ceiling // stands for options.Shared's Wait
	onRequest    func()
	tracesLimits bool
	stacks       callsite.Table
	attached     sync.Map // see Attached

	mu        sync.Mutex
	policy    policy.Policy // effective
	hosts     map[hostKey]*host
	servers   map[string]*server
	writes    map[writeKey]*writes
	arrivals  uint64
	waiting   int
	sweeper   sweeper
	observers observe.Observers
	busiest   *host // the one that the history follows

	linesDue atomic.Bool // spares most requests the lock
}

// New returns an Engine. Call SetPolicy next.
func New(options Options) *Engine {
	if options.Chance == nil {
		options.Chance = rand.Float64
	}
	e := &Engine{options: options, hosts: map[hostKey]*host{}, servers: map[string]*server{}, writes: map[writeKey]*writes{}}
	e.tracesLimits = options.Log.V(observe.TraceLevel).Enabled()
	if options.Shared != nil {
		e.sharedRate = &Ceiling{Wait: options.Shared.Wait}
	}
	return e
}

// Log returns the Pacer's logger.
func (e *Engine) Log() logr.Logger { return e.options.Log }

// OnRequest has f called, outside the lock, as each call begins. It must come before the first.
func (e *Engine) OnRequest(f func()) { e.onRequest = f }

// Busy reports whether any call is waiting.
func (e *Engine) Busy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.waiting > 0
}

// Policy returns the policy in effect. Its lists must not be changed.
func (e *Engine) Policy() policy.Policy {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.policy
}

// SetPolicy applies a valid policy. Waiting calls keep their order and go on under it.
func (e *Engine) SetPolicy(p policy.Policy) {
	p = p.Effective()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.policy = p
	e.observers.SettingsChanged()
	now := time.Now()
	for _, h := range e.hosts {
		h.applyPolicy(now)
	}
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
