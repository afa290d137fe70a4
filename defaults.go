package headway

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// effective returns a copy of p with the defaults filled in and the built-in
// rules added. Doing so twice changes nothing.
func (p Policy) effective() Policy {
	p = p.clone()
	p.MaxQueue = cmp.Or(p.MaxQueue, 100_000)
	p.MaxPause = cmp.Or(p.MaxPause, time.Minute)
	p.MaxLimit = cmp.Or(p.MaxLimit, 1000)
	p.DelayTarget = cmp.Or(p.DelayTarget, 25*time.Millisecond)
	p.ConfigQPS = cmp.Or(p.ConfigQPS, QPSPerResource)
	// A rule appended to an effective policy must still come before the built-in
	// ones. An edited copy of one goes just before its original: any earlier, a
	// changed default would override what leases and statuses get.
	p.Rules = slices.DeleteFunc(p.Rules, isBuiltIn)
	for _, builtIn := range builtInRules() {
		if i := slices.IndexFunc(p.Rules, func(r Rule) bool { return r.Name == builtIn.Name }); i >= 0 {
			edited := p.Rules[i]
			p.Rules = append(slices.Delete(p.Rules, i, i+1), edited)
		}
		p.Rules = append(p.Rules, builtIn)
	}
	return p
}

func isBuiltIn(r Rule) bool {
	return slices.ContainsFunc(builtInRules(), func(b Rule) bool { return b.Name == r.Name && reflect.DeepEqual(b, r) })
}

func builtInRules() []Rule {
	return []Rule{
		{
			// Thousands of nodes retrying every second are a storm of their own.
			Name:    "built-in node heartbeats",
			Match:   Match{Groups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Namespaces: []string{"kube-node-lease"}},
			Backoff: Backoff{Initial: time.Second, Max: 2500 * time.Millisecond},
		},
		{
			// A leader has seconds to renew, and needs every chance that the server allows.
			Name:    "built-in leases",
			Match:   Match{Groups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}},
			Backoff: Backoff{Initial: 250 * time.Millisecond, Max: time.Second},
		},
		{
			// A status goes stale, and its writer will have a newer one.
			Name:     "built-in status writes",
			Match:    Match{Verbs: []string{"update", "patch"}, Subresources: []string{"status"}},
			Backoff:  Backoff{Initial: 4 * time.Second, Max: 30 * time.Second},
			RetryFor: 10 * time.Second,
		},
		{
			// As many attempts as client-go makes.
			Name:     "built-in default",
			Attempts: 11,
			Backoff:  Backoff{Initial: 500 * time.Millisecond, Max: 5 * time.Second},
		},
	}
}
