package headway

import (
	"slices"
	"time"

	"github.com/headway/headway/internal/policy"
)

// A Policy tunes a Pacer. The zero value is the default policy, and in every
// field zero means the default.
type Policy struct {
	// MaxQueue is how many requests may wait. Past it the lowest class is shed
	// first, with [ErrQueueFull]. The default is 100,000.
	MaxQueue int
	// MaxPause is the longest pause or Retry-After that a request waits out, up to
	// 30 min. A longer one fails it at once with a [ThrottleError]. By default a
	// Kubernetes request waits out any, as in client-go, and others 60 s.
	MaxPause time.Duration
	// MaxLimit bounds the adaptive limit of each lane. A few spare seats come on
	// top; for a hard cap use [Rule.MaxInFlight]. The default is 1,000.
	MaxLimit int
	// DelayTarget is how long requests may queue in the server before the limit
	// stops growing. The default is 150 ms.
	DelayTarget time.Duration
	// ConfigQPS says what to make of a wrapped config's own rate limit. The
	// default is [QPSPerResource].
	ConfigQPS QPSMode
	// Rules set how kinds of request are treated, at most 250 of them. For each
	// setting, the first rule that matches and sets it wins, and the built-in
	// rule comes last. Caps differ: those of all matching rules hold. They hold a
	// leader's lease only if the rule names its resource or group.
	Rules []Rule
}

// A Class says how urgent a request is. The zero value leaves the choice to the
// next source: first the context, then the policy's rules, then the adapter, and
// last Normal.
type Class string

const (
	// Critical requests have a lane of their own, go first under a ceiling, and
	// are never paused. By default they are single Leases and Node status.
	Critical Class = "critical"
	// Normal requests share the main lane.
	Normal Class = "normal"
	// Background requests yield to Normal ones, but get one turn in ten. By
	// default they are Events.
	Background Class = "background"
)

// A QPSMode says how a config's own rate limit applies.
type QPSMode string

const (
	// QPSPerResource gives each resource the config's QPS.
	QPSPerResource QPSMode = policy.QPSPerResource
	// QPSTotal makes all resources share the config's QPS.
	QPSTotal QPSMode = policy.QPSTotal
	// QPSIgnore lifts the config's QPS and its RateLimiter.
	QPSIgnore QPSMode = policy.QPSIgnore
)

// A Rule sets how the requests that it matches are treated. A zero field leaves
// that setting to later rules.
type Rule struct {
	// Name appears in errors and on the debug page. It is optional.
	Name  string
	Match Match

	Class Class
	// Attempts is the most times that a request is sent. 1 means no retry.
	Attempts int
	Backoff  Backoff
	// RetryFor ends retries that long after the first rejection.
	RetryFor time.Duration
	// MaxWait is the longest that a request waits in all, for seats and between
	// attempts. Then it fails with [ErrMaxWait], or with the server's last answer.
	MaxWait time.Duration
	// MaxInFlight caps the matching requests in flight to each host.
	MaxInFlight int
	// Rate caps the matching requests a second to each host, retries included.
	Rate float64
	// Burst is how many may go at once under Rate. The default is 1.
	Burst int
	// HotLoops says what to do about an object that is rewritten without end. The
	// default is [CalmLoops].
	HotLoops LoopMode
}

// A LoopMode says what to do about an object in a hot loop.
type LoopMode string

const (
	// CalmLoops gives the object five writes a second.
	CalmLoops LoopMode = policy.CalmLoops
	// AllowLoops only reports it.
	AllowLoops LoopMode = policy.AllowLoops
)

// A Match selects requests. Every list that is not empty must hold the request's
// value, or "*". The core group, no subresource and no namespace are each "".
type Match struct {
	// Verbs are get, list, watch, create, update, patch, delete and
	// deletecollection for Kubernetes. Other adapters document their own.
	Verbs        []string
	Groups       []string
	Resources    []string
	Subresources []string
	Namespaces   []string
}

// Backoff is the wait before a retry. It doubles from Initial to Max while
// rejections continue, and has jitter. The server's Retry-After is its floor.
type Backoff struct {
	Initial, Max time.Duration
}

// plain returns p as the file and the engine hold it. The two share no memory.
func (p Policy) plain() policy.Policy {
	out := policy.Policy{
		MaxQueue: policy.Integer(p.MaxQueue), MaxPause: policy.Duration(p.MaxPause), MaxLimit: policy.Integer(p.MaxLimit),
		DelayTarget: policy.Duration(p.DelayTarget), ConfigQPS: policy.Text(p.ConfigQPS),
	}
	for _, r := range p.Rules {
		m := r.Match
		out.Rules = append(out.Rules, policy.Rule{
			Name: policy.Text(r.Name), Class: policy.Text(r.Class), Attempts: policy.Integer(r.Attempts),
			Match: policy.Match{
				Verbs: slices.Clone(m.Verbs), Groups: slices.Clone(m.Groups), Resources: slices.Clone(m.Resources),
				Subresources: slices.Clone(m.Subresources), Namespaces: slices.Clone(m.Namespaces),
			},
			Backoff:  policy.Backoff{Initial: policy.Duration(r.Backoff.Initial), Max: policy.Duration(r.Backoff.Max)},
			RetryFor: policy.Duration(r.RetryFor), MaxWait: policy.Duration(r.MaxWait),
			MaxInFlight: policy.Integer(r.MaxInFlight), Rate: policy.Number(r.Rate), Burst: policy.Integer(r.Burst), HotLoops: policy.Text(r.HotLoops),
		})
	}
	return out
}

// policyOf is the reverse of plain.
func policyOf(p policy.Policy) Policy {
	out := Policy{
		MaxQueue: int(p.MaxQueue), MaxPause: time.Duration(p.MaxPause), MaxLimit: int(p.MaxLimit),
		DelayTarget: time.Duration(p.DelayTarget), ConfigQPS: QPSMode(p.ConfigQPS),
	}
	for _, r := range p.Rules {
		m := r.Match
		out.Rules = append(out.Rules, Rule{
			Name: string(r.Name), Class: Class(r.Class), Attempts: int(r.Attempts),
			Match:    Match{slices.Clone(m.Verbs), slices.Clone(m.Groups), slices.Clone(m.Resources), slices.Clone(m.Subresources), slices.Clone(m.Namespaces)},
			Backoff:  Backoff{time.Duration(r.Backoff.Initial), time.Duration(r.Backoff.Max)},
			RetryFor: time.Duration(r.RetryFor), MaxWait: time.Duration(r.MaxWait),
			MaxInFlight: int(r.MaxInFlight), Rate: float64(r.Rate), Burst: int(r.Burst), HotLoops: LoopMode(r.HotLoops),
		})
	}
	return out
}
