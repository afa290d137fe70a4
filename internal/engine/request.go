package engine

import (
	"context"
	"math"
	"net/url"
	"time"

	"github.com/headway/headway/internal/admit"
	"github.com/headway/headway/internal/meter"
)

// The root package documents the types in this file, field by field.

// A Request describes a call. The engine never changes it.
type Request struct {
	Host, User                                   string
	Verb, Group, Resource, Subresource, AlsoVerb string
	Namespace, Name, Scope                       string

	Class  string
	Role   Role
	Limit  Limit
	Turn   Turn
	Shadow bool

	SlowStart         *SlowStart
	Ceiling           *Ceiling
	Timeout, Patience time.Duration
	Overwrites        *url.URL
	Loop              uint64
}

// A Role says what a request does for its program.
type Role uint8

// The roles.
const (
	Work Role = iota
	Leader
	Heartbeat
)

// A Limit says what the server limits.
type Limit uint8

// The limits.
const (
	InFlight Limit = iota
	PerSecond
	PerSecondPerHost
	Unlimited
)

func (l Limit) counted() bool { return l == PerSecond || l == PerSecondPerHost }

// A Turn says how a request takes its place in the queue.
type Turn uint8

// The turns.
const (
	ByArrival Turn = iota
	BeforeTimeout
	Resent
)

// Endless is a Patience that sits out any wait.
const Endless = time.Duration(math.MaxInt64)

// A SlowStart limits an operation's first burst.
type SlowStart struct {
	Burst    int
	Patience time.Duration
}

// A Ceiling is a client's own rate limit.
type Ceiling struct {
	Kind        CeilingKind
	QPS         float64
	Burst       int
	Wait        func(context.Context) error
	PerResource bool
}

// A CeilingKind says who applies a Ceiling.
type CeilingKind uint8

// The kinds of ceiling.
const (
	Taken CeilingKind = iota
	Assumed
	Kept
)

// An Attempt is permission to send a request once.
type Attempt struct {
	Number        int
	Waited        time.Duration
	Deadline      time.Time
	Ordered, Last bool

	call *call
}

// Hold keeps the attempt open after send returns, until release is called.
func (a Attempt) Hold() (release func()) {
	c := a.call
	c.held = true
	return func() { c.host.engine.release(c) }
}

// An Outcome is what an answer says about the server's load.
type Outcome uint8

// The outcomes.
const (
	Served Outcome = iota
	Rejected
	Failed
	Deferred
)

// An Answer is an adapter's judgement of one attempt.
type Answer struct {
	Outcome               Outcome
	Retry, Isolated       bool
	Unsent                bool
	RetryAfter, Endurance time.Duration
	PriorityLevel         string
	Quotas                []meter.Report
	Err                   error
}

// classNamed returns Normal for an unknown name.
func classNamed(name string) admit.Class {
	switch name {
	case "critical":
		return admit.Critical
	case "background":
		return admit.Background
	default:
		return admit.Normal
	}
}
