package policy

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Rules are those of an effective policy, with the built-in one last.
type Rules []Rule

// A Subject is the part of a request that rules match.
type Subject struct {
	Verb, AlsoVerb, Group, Resource, Subresource, Namespace string
	// Leader marks a leader's lease, which only a rule that names it may cap.
	Leader bool
}

// A Treatment is what the rules say about one request's waits and retries.
type Treatment struct {
	Attempts                   int
	InitialBackoff, MaxBackoff time.Duration
	RetryFor, MaxWait          time.Duration
	// These say that a rule of the user's, not the built-in one, made the setting.
	OwnAttempts, OwnBackoff bool
	// AllowLoops says that writes to an object in a hot loop are not held back.
	AllowLoops bool
}

// A RuleSet has a bit for each rule of a policy.
type RuleSet [4]uint64

func (s *RuleSet) add(i int) { s[i/64] |= 1 << (i % 64) }

// Has reports whether rule i is in the set.
func (s *RuleSet) Has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// Treat applies the rules. For each setting, the first that matches and sets it wins.
// class is empty if none sets one, and caps has all that match and have a cap or a rate.
func (rules Rules) Treat(s *Subject) (t Treatment, class string, caps RuleSet) {
	var loops Text
	for i := range rules {
		r, own := &rules[i], i < len(rules)-1
		if !r.Match.matches(s) {
			continue
		}
		class = cmp.Or(class, string(r.Class))
		loops = cmp.Or(loops, r.HotLoops)
		if t.Attempts == 0 {
			t.Attempts, t.OwnAttempts = int(r.Attempts), own
		}
		t.RetryFor = cmp.Or(t.RetryFor, time.Duration(r.RetryFor))
		t.MaxWait = cmp.Or(t.MaxWait, time.Duration(r.MaxWait))
		if t.InitialBackoff == 0 && t.MaxBackoff == 0 && r.Backoff != (Backoff{}) {
			t.OwnBackoff = own
		}
		// A later rule's Max must not undercut an earlier rule's Initial.
		if t.MaxBackoff == 0 && r.Backoff.Max > 0 {
			t.MaxBackoff = max(time.Duration(r.Backoff.Max), t.InitialBackoff)
		}
		t.InitialBackoff = cmp.Or(t.InitialBackoff, time.Duration(r.Backoff.Initial))
		if r.caps() && (!s.Leader || r.Match.names(s)) {
			caps.add(i)
		}
	}
	t.AllowLoops = loops == AllowLoops
	return t, class, caps
}

func (r *Rule) caps() bool { return r.MaxInFlight > 0 || r.Rate > 0 }

func (m *Match) matches(s *Subject) bool {
	return m.Subresources.hold(s.Subresource) && m.Resources.hold(s.Resource) &&
		(m.Verbs.hold(s.Verb) || s.AlsoVerb != "" && m.Verbs.hold(s.AlsoVerb)) &&
		m.Groups.hold(s.Group) && m.Namespaces.hold(s.Namespace)
}

// names reports whether m spells out the subject's resource or group.
func (m *Match) names(s *Subject) bool {
	return slices.Contains(m.Resources, s.Resource) || s.Group != "" && slices.Contains(m.Groups, s.Group)
}

func (names Names) hold(value string) bool {
	for _, name := range names {
		if name == value || name == "*" {
			return true
		}
	}
	return len(names) == 0
}

// ID identifies rule i across policies, so that what was spent under its caps
// survives a reload.
func (rules Rules) ID(i int) string {
	if name := rules[i].Name; name != "" {
		return string(name)
	}
	match := fmt.Sprintf("%q", rules[i].Match)
	id := match
	for _, r := range rules[:i] {
		if r.Name == "" && r.caps() && fmt.Sprintf("%q", r.Match) == match {
			id += "+"
		}
	}
	return id
}

// Name names rule i for people.
func (rules Rules) Name(i int) string {
	if name := rules[i].Name; name != "" {
		return fmt.Sprintf("rule %q", name)
	}
	return fmt.Sprintf("rules[%d]", i)
}
