package headway

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	maxRules = 250
	// longestMaxPause is under the bound on Retry-After, so that a value that was
	// bounded is never waited out as if the server had said it.
	longestMaxPause = 30 * time.Minute
)

// A fieldError names the field of a policy that makes no sense, as the policy
// file spells it: "rules[2].backoff.max".
type fieldError struct {
	field, problem string
}

func (e *fieldError) Error() string { return e.field + ": " + e.problem }

// problems collects all of a policy's errors, so that one run shows them.
type problems []*fieldError

func (ps *problems) check(ok bool, field, problem string) {
	if !ok {
		*ps = append(*ps, &fieldError{field, problem})
	}
}

func notNegative[T int | float64 | time.Duration](ps *problems, field string, value T) {
	ps.check(value >= 0, field, fmt.Sprintf("must not be negative, but is %v", value))
}

func (p Policy) validate() error {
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
	ps.check(slices.Contains([]QPSMode{"", QPSPerResource, QPSTotal, QPSIgnore}, p.ConfigQPS),
		"configQPS", fmt.Sprintf("must be perResource, total or ignore, but is %s", quoteBriefly(string(p.ConfigQPS))))

	own, named := 0, map[string]bool{}
	for i, r := range p.Rules {
		if isBuiltIn(r) {
			continue
		}
		if own++; own > maxRules {
			ps.check(false, "rules", fmt.Sprintf("must be at most %d", maxRules))
			break
		}
		at := fmt.Sprintf("rules[%d].", i)
		ps.check(r.Name == "" || !named[r.Name], at+"name", quoteBriefly(r.Name)+" is the name of an earlier rule")
		named[r.Name] = true
		r.validate(&ps, at)
	}
	return ps
}

func (r Rule) validate(ps *problems, at string) {
	ps.check(r.Class == "" || r.Class.valid(), at+"class", fmt.Sprintf("must be critical, normal or background, but is %s", quoteBriefly(string(r.Class))))
	notNegative(ps, at+"attempts", r.Attempts)
	notNegative(ps, at+"backoff.initial", r.Backoff.Initial)
	notNegative(ps, at+"backoff.max", r.Backoff.Max)
	ps.check(r.Backoff.Max <= 0 || r.Backoff.Max >= r.Backoff.Initial,
		at+"backoff.max", fmt.Sprintf("%v is less than backoff.initial, %v", r.Backoff.Max, r.Backoff.Initial))
	notNegative(ps, at+"retryFor", r.RetryFor)
	ps.check(r.RetryFor <= 0 || r.Attempts != 1, at+"retryFor", "is set, but attempts is 1, so nothing is retried")
	notNegative(ps, at+"maxWait", r.MaxWait)
	notNegative(ps, at+"maxInFlight", r.MaxInFlight)
	if math.IsNaN(r.Rate) || math.IsInf(r.Rate, 1) {
		ps.check(false, at+"rate", fmt.Sprintf("must be a finite number, but is %v", r.Rate))
	} else {
		notNegative(ps, at+"rate", r.Rate)
	}
	notNegative(ps, at+"burst", r.Burst)
	ps.check(r.Burst <= 0 || r.Rate != 0, at+"burst", "is set, but rate is not")
}
