package policy

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	// MaxRules bounds the rules of a policy, apart from the built-in one.
	MaxRules = 250
	// longestMaxPause is under the hour to which a Retry-After is cut. A longer
	// Retry-After then always fails the request, and is never retried too early.
	longestMaxPause = Duration(30 * time.Minute)
)

// A fieldError names the field of a policy that makes no sense, as the policy
// file spells it: "rules[2].backoff.max".
type fieldError struct {
	field, text string
}

func (e *fieldError) Error() string { return e.field + ": " + e.text }

// problems collects all of a policy's errors, so that one run shows them.
type problems []*fieldError

func (ps *problems) check(ok bool, field, text string) {
	if !ok {
		*ps = append(*ps, &fieldError{field, text})
	}
}

func notNegative[T Integer | Number | Duration](ps *problems, field string, value T) {
	ps.check(value >= 0, field, fmt.Sprintf("must not be negative, but is %v", value))
}

// Validate returns an error that names each field that makes no sense, or nil.
func (p Policy) Validate() error {
	var errs []error
	for _, e := range p.problems() {
		errs = append(errs, e)
	}
	return errors.Join(errs...)
}

func (p Policy) problems() problems {
	var ps problems
	notNegative(&ps, "maxQueue", p.MaxQueue)
	notNegative(&ps, "maxPause", p.MaxPause)
	ps.check(p.MaxPause <= longestMaxPause, "maxPause", fmt.Sprintf("must be at most %v, but is %v", longestMaxPause, p.MaxPause))
	notNegative(&ps, "maxLimit", p.MaxLimit)
	notNegative(&ps, "delayTarget", p.DelayTarget)
	ps.check(slices.Contains([]Text{"", QPSPerResource, QPSTotal, QPSIgnore}, p.ConfigQPS),
		"configQPS", fmt.Sprintf("must be perResource, total or ignore, but is %s", quote(p.ConfigQPS)))

	own, named := 0, map[Text]bool{}
	for i, r := range p.Rules {
		if isBuiltIn(r) {
			continue
		}
		if own++; own > MaxRules {
			ps.check(false, "rules", fmt.Sprintf("must be at most %d", MaxRules))
			break
		}
		at := fmt.Sprintf("rules[%d].", i)
		ps.check(r.Name == "" || !named[r.Name], at+"name", quote(r.Name)+" is the name of an earlier rule")
		named[r.Name] = true
		r.validate(&ps, at)
	}
	return ps
}

func (r Rule) validate(ps *problems, at string) {
	ps.check(slices.Contains([]Text{"", "critical", "normal", "background"}, r.Class), at+"class", fmt.Sprintf("must be critical, normal or background, but is %s", quote(r.Class)))
	ps.check(slices.Contains([]Text{"", CalmLoops, AllowLoops}, r.HotLoops), at+"hotLoops", fmt.Sprintf("must be calm or allow, but is %s", quote(r.HotLoops)))
	notNegative(ps, at+"attempts", r.Attempts)
	notNegative(ps, at+"backoff.initial", r.Backoff.Initial)
	notNegative(ps, at+"backoff.max", r.Backoff.Max)
	ps.check(r.Backoff.Max <= 0 || r.Backoff.Max >= r.Backoff.Initial,
		at+"backoff.max", fmt.Sprintf("%v is less than backoff.initial, %v", r.Backoff.Max, r.Backoff.Initial))
	notNegative(ps, at+"retryFor", r.RetryFor)
	ps.check(r.RetryFor <= 0 || r.Attempts != 1, at+"retryFor", "is set, but attempts is 1, so nothing is retried")
	notNegative(ps, at+"maxWait", r.MaxWait)
	notNegative(ps, at+"maxInFlight", r.MaxInFlight)
	if math.IsNaN(float64(r.Rate)) || math.IsInf(float64(r.Rate), 1) {
		ps.check(false, at+"rate", fmt.Sprintf("must be a finite number, but is %v", r.Rate))
	} else {
		notNegative(ps, at+"rate", r.Rate)
	}
	notNegative(ps, at+"burst", r.Burst)
	ps.check(r.Burst <= 0 || r.Rate != 0, at+"burst", "is set, but rate is not")
}
