package policy

import (
	"cmp"
	"reflect"
	"slices"
	"time"
)

// builtIn is the rule that comes after the user's. It makes as many attempts as client-go.
func builtIn() Rule {
	return Rule{Name: "built-in default", Attempts: 11, Backoff: Backoff{Duration(500 * time.Millisecond), Duration(5 * time.Second)}}
}

func isBuiltIn(r Rule) bool { return reflect.DeepEqual(r, builtIn()) }

// Effective returns a copy of p with the defaults filled in and the built-in rule
// added. Doing so twice changes nothing. MaxPause stays unset, since its default is
// each client's own.
func (p Policy) Effective() Policy {
	p.MaxQueue = cmp.Or(p.MaxQueue, 100_000)
	p.MaxLimit = cmp.Or(p.MaxLimit, 1000)
	p.DelayTarget = cmp.Or(p.DelayTarget, Duration(150*time.Millisecond))
	p.ConfigQPS = cmp.Or(p.ConfigQPS, QPSPerResource)
	// The built-in rule goes last, even if rules were appended after it. So does an
	// edited copy, which matches everything and would hide those rules.
	p.Rules = slices.DeleteFunc(slices.Clone(p.Rules), isBuiltIn)
	if i := slices.IndexFunc(p.Rules, func(r Rule) bool { return r.Name == builtIn().Name }); i >= 0 {
		edited := p.Rules[i]
		p.Rules = append(slices.Delete(p.Rules, i, i+1), edited)
	}
	p.Rules = append(p.Rules, builtIn())
	return p
}
