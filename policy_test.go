package headway

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/headway/headway/internal/policy"
)

func TestClassComesFromContextThenRuleThenAdapter(t *testing.T) {
	classOf := func(adapter, wished Class, rules ...Rule) Class {
		pacer, _ := New(Policy{Rules: rules})
		_ = pacer.Do(WithClass(t.Context(), wished), Request{Class: adapter}, func(Attempt) Answer { return Answer{} })
		for class, counts := range pacer.Stats().Classes {
			if counts.Served == 1 {
				return class
			}
		}
		return ""
	}
	got := []Class{classOf(Critical, Normal, Rule{Class: Background}), classOf(Critical, "", Rule{Class: Background}), classOf(Critical, ""), classOf("", "")}
	if !slices.Equal(got, []Class{Normal, Background, Critical, Normal}) {
		t.Errorf("got %v", got)
	}
}

func TestSenselessPolicyNamesTheFieldAndChangesNothing(t *testing.T) {
	second := func(r Rule) Policy { return Policy{Rules: []Rule{{Name: "first"}, r}} }
	pacer, _ := New(Policy{MaxQueue: 7})
	for want, policy := range map[string]Policy{
		"maxQueue: must not be negative":       {MaxQueue: -1},
		"maxPause: must not be negative":       {MaxPause: -1},
		"maxPause: must be at most 30m":        {MaxPause: time.Hour},
		"maxLimit: must not":                   {MaxLimit: -1},
		"delayTarget: must not":                {DelayTarget: -1},
		"configQPS: must be perResource":       {ConfigQPS: "off"},
		"rules: must be at most 250":           {Rules: make([]Rule, maxRules+1)},
		`rules[1].name: "first" is the name`:   second(Rule{Name: "first"}),
		"rules[1].class: must be critical":     second(Rule{Class: "high"}),
		"rules[1].hotLoops: must be calm":      second(Rule{HotLoops: "off"}),
		"rules[1].attempts: must not":          second(Rule{Attempts: -1}),
		"rules[1].backoff.initial: must not":   second(Rule{Backoff: Backoff{Initial: -1}}),
		"rules[1].backoff.max: must not":       second(Rule{Backoff: Backoff{Max: -1}}),
		"rules[1].backoff.max: 1ns is less":    second(Rule{Backoff: Backoff{2, 1}}),
		"rules[1].retryFor: must not":          second(Rule{RetryFor: -1}),
		"rules[1].retryFor: is set, but":       second(Rule{RetryFor: 1, Attempts: 1}),
		"rules[1].maxWait: must not":           second(Rule{MaxWait: -1}),
		"rules[1].maxInFlight: must not":       second(Rule{MaxInFlight: -1}),
		"rules[1].rate: must not":              second(Rule{Rate: -1}),
		"finite number, but is NaN":            second(Rule{Rate: math.NaN()}),
		"finite number, but is +Inf":           second(Rule{Rate: math.Inf(1)}),
		"rules[1].burst: must not":             second(Rule{Rate: 1, Burst: -1}),
		"rules[1].burst: is set, but rate is":  second(Rule{Burst: 1}),
		"but is -1\nmaxLimit: must not be neg": {MaxQueue: -1, MaxLimit: -1},
	} {
		if err := pacer.SetPolicy(policy); !strings.Contains(fmt.Sprint(err), want) || pacer.Policy().MaxQueue != 7 {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPacerSharesNoMemoryWithItsCallersPolicy(t *testing.T) {
	mine := versionOnePolicy()
	pacer, _ := New(mine)
	mine.Rules[0].Match.Verbs[0] = "changed"
	pacer.Policy().Rules[0].Match.Groups[0] = "changed"
	if diff := cmp.Diff(versionOnePolicy().effective(), pacer.Policy()); diff != "" {
		t.Error(diff)
	}
}

func TestAnyEffectivePolicyPrintsAndLoadsAsItself(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"", "*", "~", "null", "<<", "1", "a: b", "- a", "#", " a ", "[", "?", "built-in default"}))
	names := rapid.Map(rapid.SliceOfN(text, 0, 3), func(list []string) []string { return append([]string(nil), list...) })
	rule := rapid.Custom(func(t *rapid.T) Rule {
		return Rule{
			Name: text.Draw(t, "name"), Match: Match{Groups: names.Draw(t, "groups")}, Attempts: rapid.IntMin(0).Draw(t, "attempts"),
			MaxWait: time.Duration(rapid.Int64Min(0).Draw(t, "maxWait")), Rate: rapid.Float64Range(0, math.MaxFloat64).Draw(t, "rate"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Policy{Rules: rapid.SliceOfNDistinct(rule, 0, 5, func(r Rule) string { return r.Name }).Draw(t, "rules")}.effective()
		got, err := parsePolicy("p", []byte(want.String()))
		if diff := cmp.Diff(want, got.effective()); err != nil || diff != "" {
			t.Fatalf("%v\n%s\n%v", err, diff, want)
		}
	})
}

func (p Policy) effective() Policy { return policyOf(p.plain().Effective()) }

func parsePolicy(name string, data []byte) (Policy, error) {
	parsed, err := policy.Parse(name, data)
	return policyOf(parsed), err
}
