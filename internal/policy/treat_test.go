package policy

import (
	"slices"
	"testing"
	"time"
)

func effectiveRules(rules ...Rule) Rules { return Policy{Rules: rules}.Effective().Rules }

func treatmentUnder(s Subject, rules ...Rule) Treatment {
	t, _, _ := effectiveRules(rules...).Treat(&s)
	return t
}

func TestMatchNeedsEveryListToHold(t *testing.T) {
	s := &Subject{Verb: "patch", Resource: "pods", Subresource: "status", Namespace: "a"}
	for _, tt := range []struct {
		match Match
		want  bool
	}{
		{Match{}, true},
		{Match{Verbs: Names{"get", "patch"}, Groups: Names{""}, Resources: Names{"pods"}, Subresources: Names{"status"}, Namespaces: Names{"*"}}, true},
		{Match{Groups: Names{"*"}}, true},
		{Match{Verbs: Names{"update"}, Resources: Names{"pods"}}, false},
		{Match{Groups: Names{"apps"}}, false},
		{Match{Resources: Names{"pod"}}, false},
		{Match{Subresources: Names{""}}, false},
		{Match{Namespaces: Names{"", "b"}}, false},
	} {
		if got := tt.match.matches(s); got != tt.want {
			t.Errorf("%q: got %t", tt.match, got)
		}
	}
}

func TestFirstRuleThatSetsASettingWins(t *testing.T) {
	got, class, _ := effectiveRules(
		Rule{Match: Match{Verbs: Names{"list"}}, Attempts: 9, Class: "critical"},
		Rule{Attempts: 2, Backoff: Backoff{Initial: Duration(time.Minute)}},
		Rule{Attempts: 3, Class: "background", MaxWait: Duration(time.Hour)},
	).Treat(&Subject{Verb: "get"})
	// The built-in Max of 5 s gives way to the rule's Initial.
	want := Treatment{Attempts: 2, InitialBackoff: time.Minute, MaxBackoff: time.Minute, MaxWait: time.Hour, OwnAttempts: true, OwnBackoff: true}
	if got != want || class != "background" {
		t.Errorf("got %+v in class %q, want %+v", got, class, want)
	}
}

func TestByDefaultAStatusIsRetriedLikeAnyWrite(t *testing.T) {
	want := Treatment{Attempts: 11, InitialBackoff: 500 * time.Millisecond, MaxBackoff: 5 * time.Second}
	for _, subresource := range []string{"", "status"} {
		if got := treatmentUnder(Subject{Verb: "update", Resource: "pods", Subresource: subresource}); got != want {
			t.Errorf("%q gets %+v", subresource, got)
		}
	}
}

func TestACapHoldsALeaderOnlyIfItsRuleNamesLeases(t *testing.T) {
	lease := Subject{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "a"}
	for _, tt := range []struct {
		match Match
		holds bool
	}{
		{Match{}, false},
		{Match{Resources: Names{"*"}, Groups: Names{"*"}}, false},
		{Match{Verbs: Names{"update"}, Namespaces: Names{"a"}}, false},
		{Match{Resources: Names{"pods", "leases"}}, true},
		{Match{Groups: Names{"coordination.k8s.io"}}, true},
	} {
		for _, lease.Leader = range []bool{false, true} {
			_, _, caps := effectiveRules(Rule{Match: tt.match, MaxInFlight: 1}, Rule{Match: tt.match, Rate: 1}).Treat(&lease)
			if want := tt.holds || !lease.Leader; caps.Has(0) != want || caps.Has(1) != want {
				t.Errorf("%q caps %+v: %t and %t", tt.match, lease, caps.Has(0), caps.Has(1))
			}
		}
	}
}

func TestEditedBuiltInRuleKeepsItsPlace(t *testing.T) {
	rules := effectiveRules()
	rules[len(rules)-1].Backoff = Backoff{Duration(time.Minute), Duration(time.Hour)}
	lease := Subject{Group: "coordination.k8s.io", Resource: "leases"}
	if got := treatmentUnder(lease, append(rules, Rule{Attempts: 2})...); got.Attempts != 2 {
		t.Errorf("the edited rule hid one that was appended: %+v", got)
	}
	if got := treatmentUnder(Subject{}, rules...); got.MaxBackoff != time.Hour || !got.OwnBackoff {
		t.Errorf("the edit had no effect: %+v", got)
	}
	if got := treatmentUnder(lease, append(effectiveRules(), Rule{Attempts: 2})...); got.Attempts != 2 {
		t.Errorf("a rule appended to an effective policy had no effect: %+v", got)
	}
}

func TestEveryRuleOfTheLargestPolicyCanCap(t *testing.T) {
	rules := effectiveRules(slices.Repeat([]Rule{{MaxInFlight: 1}}, MaxRules)...)
	if err := (Policy{Rules: rules}).Validate(); err != nil || len(rules) > 64*len(RuleSet{}) {
		t.Fatalf("%d rules: %v", len(rules), err)
	}
	_, _, caps := rules.Treat(&Subject{})
	ids := map[string]bool{}
	for i := range MaxRules {
		if ids[rules.ID(i)] = true; !caps.Has(i) || len(ids) != i+1 {
			t.Fatalf("rule %d has no cap of its own", i)
		}
	}
}
