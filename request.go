package headway

import (
	"context"
	"net/url"
	"time"

	"github.com/headway/headway/internal/engine"
)

// A Request describes a call to [Pacer.Do]. Only adapters need it. Its strings appear
// in errors, logs and statistics, so they must hold no credential.
type Request struct {
	// Host names the server. A rule's caps and rates apply to each.
	Host string
	// User tells apart the callers whom one server limits separately. Each has its own
	// queue, limits and pauses. It is never shown.
	User string
	// Verb, Group, Resource and Subresource name the operation, which has its own
	// latency and its own rejections.
	Verb, Group, Resource, Subresource string
	// AlsoVerb is a second verb that rules match, for a request that is two things at
	// once: a streaming list is a list, and also a watch.
	AlsoVerb string
	// Namespace and Name name the object. Critical requests take turns by object.
	Namespace, Name string
	// Scope tells apart requests of one operation that draw on different quotas, such as
	// those of two projects. Each scope has its own counts and pauses. It is not shown,
	// but a [SharedQuota] stores it.
	Scope string

	// Class applies if neither the context nor a rule sets one.
	Class Class
	// Role is [Work], [Leader] or [Heartbeat].
	Role Role
	// Limit says what the server limits. The default is [InFlight].
	Limit Limit
	// Turn says how the request takes its place. The default is [ByArrival].
	Turn Turn
	// Shadow sends the call once, at once, and only counts what would have been done.
	Shadow bool

	// SlowStart, if set, keeps the first burst under a limit per second from being sent all at once.
	SlowStart *SlowStart
	// Ceiling is the client's own rate limit, if it has one.
	Ceiling *Ceiling
	// Timeout, if positive, ends retries that long after the first send.
	Timeout time.Duration
	// Patience is the longest pause to sit out if the policy sets no [Policy.MaxPause].
	// The default is a minute. See also [Endless].
	Patience time.Duration
	// Overwrites is the URL of the object, for a write that [Supersede] may apply to.
	Overwrites *url.URL
	// Loop, if not 0, identifies an object that is in a hot loop. Its writes get five a
	// second, but none waits for that past half of its time. See [Rule.HotLoops].
	Loop uint64
}

// A Role says what a request does for its program.
type Role uint8

const (
	// Work is any ordinary request.
	Work = Role(engine.Work)
	// Leader is a request for a leader's lease. One Critical seat is kept for these, and
	// a rule's caps hold them only if it names their resource or group.
	Leader = Role(engine.Leader)
	// Heartbeat renews the lease of one of many agents, such as a node. Its back-off
	// doesn't grow, so that the leases nearest to expiry don't get the fewest attempts.
	Heartbeat = Role(engine.Heartbeat)
)

// A Limit says what a server limits, and so what the Pacer learns.
type Limit uint8

const (
	// InFlight is for a server that limits the requests in flight.
	InFlight = Limit(engine.InFlight)
	// PerSecond is for one that counts each operation's requests over time. The Pacer
	// learns a rate, and limits requests in flight only to [Policy.MaxLimit].
	PerSecond = Limit(engine.PerSecond)
	// PerSecondPerHost is for one that counts all operations together, and perhaps some
	// by themselves too. An operation that isn't rejected is never slowed.
	PerSecondPerHost = Limit(engine.PerSecondPerHost)
	// Unlimited is for a call that says nothing about load, such as a log stream.
	// Ceilings and caps hold, but it takes no seat and teaches nothing.
	Unlimited = Limit(engine.Unlimited)
)

// A Turn says how a request takes its place in the queue.
type Turn uint8

const (
	// ByArrival goes after the requests that came earlier.
	ByArrival = Turn(engine.ByArrival)
	// BeforeTimeout is for a deadline that a stock client starts only after its limiter.
	// The [Ceiling] never makes the request miss it: it goes early, and owes the token.
	BeforeTimeout = Turn(engine.BeforeTimeout)
	// Resent has waited its turn before, and goes first.
	Resent = Turn(engine.Resent)
)

// Endless is the [Request.Patience] of a client that sits out any Retry-After, as
// client-go does. If the wait outlasts the deadline, the request ends at the deadline
// and not at once, since callers retry at once.
const Endless = engine.Endless

// A SlowStart limits an operation's requests in flight while the server has given no
// count of what is left. The limit doubles with each round of served requests.
type SlowStart struct {
	// Burst is the first limit. Use the smallest quota that the API is known to give.
	Burst int
	// Patience is how long a rejection takes to arrive. The limit also doubles when it
	// has been full for that long.
	Patience time.Duration
}

// A Ceiling is a client's own rate limit. Requests that point to the same Ceiling
// share it. It must not change once it is in use.
type Ceiling struct {
	// Kind is [Taken], [Assumed] or [Kept].
	Kind CeilingKind
	// QPS and Burst describe a token bucket, applied as [Policy.ConfigQPS] says.
	QPS   float64
	Burst int
	// Wait, if set, is used instead: it blocks until one request may be sent. Each token
	// goes to the most urgent waiter.
	Wait func(context.Context) error
	// PerResource says that the stock client has a bucket for each resource. Otherwise
	// it is taken to have one for each group.
	PerResource bool
}

// A CeilingKind says who applies a [Ceiling].
type CeilingKind = engine.CeilingKind

const (
	// Taken is a limit that the user set, and that the Pacer applies in the client's place.
	Taken = engine.Taken
	// Assumed is the client's default. The Pacer exceeds it once answers show room for more.
	Assumed = engine.Assumed
	// Kept is a limit that the client still applies. It only says how long the client's
	// own retries would have lasted.
	Kept = engine.Kept
)

func (r *Request) plain() engine.Request {
	return engine.Request{
		Host: r.Host, User: r.User, Verb: r.Verb, Group: r.Group, Resource: r.Resource, Subresource: r.Subresource, AlsoVerb: r.AlsoVerb,
		Namespace: r.Namespace, Name: r.Name, Scope: r.Scope,
		Class: string(r.Class), Role: engine.Role(r.Role), Limit: engine.Limit(r.Limit), Turn: engine.Turn(r.Turn), Shadow: r.Shadow,
		SlowStart: (*engine.SlowStart)(r.SlowStart), Ceiling: (*engine.Ceiling)(r.Ceiling),
		Timeout: r.Timeout, Patience: r.Patience, Overwrites: r.Overwrites, Loop: r.Loop,
	}
}
