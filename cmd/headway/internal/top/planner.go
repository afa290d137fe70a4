package top

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// fenceShares is about 12 of a default server's 600 seats.
	fenceShares = 5
	// firstPrecedence is the earliest that a fence can have. Lower wins, 1 is
	// reserved, and the FlowSchema for the client's leases takes 2.
	firstPrecedence = 3
	// probesSchema is the built-in FlowSchema for health checks.
	probesSchema = "probes"
)

// A planner fits new FlowSchemas in among those that the cluster has. It refuses
// those that would do nothing.
type planner struct {
	schemas []flowcontrolv1.FlowSchema
	levels  []flowcontrolv1.PriorityLevelConfiguration
	*measures
	state       []Level
	fairnessOff bool
	accounts    map[string]bool
}

func (p planner) isExempt(level string) bool { return isExempt(p.levels, level) }

func (p planner) fence(client string) (Manifest, error) {
	// Behind the fence, the client's own lease would wait for its flood.
	protection, err := p.protect(client)
	if err != nil {
		return Manifest{}, err
	}
	if p.mainOf(client, func(t traffic) string { return t.schema }) == probesSchema {
		return Manifest{}, fmt.Errorf("%q mostly sends health checks, which the server exempts before any other FlowSchema, so no fence can help", client)
	}
	spec, err := p.spec(client)
	spec.Name, spec.Shares = objectName(fencePrefix, client), fenceShares
	// A fence is never wider than the level that the client floods.
	flooded := p.mainLevel(client)
	for _, l := range p.levels {
		if limited := l.Spec.Limited; l.Name == flooded && limited != nil && limited.NominalConcurrencyShares != nil {
			spec.Shares = max(min(spec.Shares, *limited.NominalConcurrencyShares), 1)
		}
	}
	return Manifest{render("fence", spec) + "---\n" + protection.YAML, protection.Warning}, err
}

func (p planner) protect(client string) (Manifest, error) {
	warning, err := p.check(client)
	if err != nil {
		return Manifest{}, err
	}
	spec, err := p.spec(client)
	if err != nil {
		return Manifest{}, err
	}
	// Lower wins, so this comes before the client's fence.
	spec.Name, spec.Precedence = objectName(leasePrefix, client), spec.Precedence-1
	return Manifest{render("lease", spec), warning}, nil
}

// check returns an error if a FlowSchema for client would match nothing, and a
// warning if the sample can't tell.
func (p planner) check(client string) (warning string, err error) {
	seen := p.seen(client)
	exists, lookedUp := p.accounts[client]
	namespace, isAccountGroup := strings.CutPrefix(client, accountGroupPrefix)
	switch {
	case p.fairnessOff:
		return "", errors.New("priority and fairness is off on this server, so a FlowSchema would do nothing")
	case client == flowcontrolv1.NameAll:
		return "", errors.New(`a FlowSchema can't name the user "*": to it, that means everyone`)
	case client == "system:masters", client == loopbackUser,
		!isGroup(client) && slices.ContainsFunc(seen, func(t traffic) bool { return t.schema == flowcontrolv1.FlowSchemaNameExempt }):
		return "", fmt.Errorf("%q is exempt from priority and fairness, as all of system:masters is, so no fence can help: stop the client, or give it other credentials", client)
	case isAccountGroup && len(validation.IsDNS1123Label(namespace)) > 0:
		return "", fmt.Errorf("%q is neither a namespace's group, %sNAMESPACE, nor a service account, %sNAMESPACE:NAME", client, accountGroupPrefix, serviceAccountPrefix)
	case len(seen) > 0, exists:
		return "", nil
	case lookedUp:
		return "", fmt.Errorf("the service account %q doesn't exist", client)
	case !isGroup(client) && p.namesGroup(client):
		return "", fmt.Errorf("%q is a group whose members top can't see: name a user, or the service accounts of a namespace as %sNAMESPACE", client, accountGroupPrefix)
	}
	if full := p.fullName(client); full != "" {
		return "", fmt.Errorf("the server knows no user %q: did you mean %q?", client, full)
	}
	return fmt.Sprintf("the sample shows no request from %q, so top can't tell that the server knows it by that name", client), nil
}

// seen returns the kinds of request that client was seen to send, those of its own top included.
func (p planner) seen(client string) []traffic {
	all := slices.AppendSeq(slices.Collect(maps.Keys(p.demand)), maps.Values(p.logins))
	return slices.DeleteFunc(all, func(t traffic) bool { return !belongsTo(t.user, client) })
}

// mainOf returns the value of field in most of the client's requests, or "".
func (p planner) mainOf(client string, field func(traffic) string) string {
	return strings.Join(heaviest(p.group(func(t traffic) (string, bool) { return field(t), belongsTo(t.user, client) }), 1), "")
}

func (p planner) mainLevel(client string) string {
	return p.mainOf(client, func(t traffic) string { return t.level })
}

// fullName returns the heaviest user in the sample of whose name short is the
// end, or the group of the namespace short, or "".
func (p planner) fullName(short string) string {
	users := p.group(func(t traffic) (string, bool) { return t.user, true })
	short = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(short), "/", ":"))
	for _, user := range heaviest(users, len(users)) {
		if strings.HasSuffix(":"+strings.ToLower(user), ":"+short) {
			return user
		}
	}
	if group := accountGroupPrefix + short; members(users, group) > 0 {
		return group
	}
	return ""
}

// namesGroup reports whether name is a built-in group, or one in a FlowSchema.
func (p planner) namesGroup(name string) bool {
	return slices.Contains([]string{"system:authenticated", "system:unauthenticated", "system:serviceaccounts", "system:monitoring"}, name) ||
		slices.ContainsFunc(p.schemas, func(schema flowcontrolv1.FlowSchema) bool {
			return hasSubject(schema, func(s flowcontrolv1.Subject) bool { return s.Group != nil && s.Group.Name == name })
		})
}

// spec returns the subject for client, and a precedence that beats every FlowSchema
// that may now match it, with room for one more.
func (p planner) spec(client string) (schemaSpec, error) {
	spec := schemaSpec{Precedence: firstPrecedence}
	if isGroup(client) {
		spec.Group = client
	} else {
		spec.User = client
		spec.Namespace, spec.Account, _ = splitAccount(client)
	}
	if len(p.schemas) == 0 {
		return spec, nil // only the first place is sure to win
	}
	level, seen := p.mainLevel(client), p.seen(client)
	floods := slices.ContainsFunc(p.state, func(l Level) bool { return l.Full && l.Name == level })
	spec.Precedence = flowcontrolv1.FlowSchemaMaxMatchingPrecedence - 1
	for _, schema := range p.schemas {
		// A member that has a level of its own keeps it when its group is fenced.
		matched := slices.ContainsFunc(seen, func(t traffic) bool { return t.schema == schema.Name && (spec.Group == "" || t.level == level) })
		target := schema.Spec.PriorityLevelConfiguration.Name
		switch {
		case !matched && !hasSubject(schema, spec.mayMatch):
		case schema.Name == objectName(fencePrefix, client), schema.Name == objectName(leasePrefix, client), spec.Group != "" && isOurs(schema.Name):
			// These don't count, so that printing again gives the same objects.
		case schema.Name == probesSchema, target == "leader-election" && (!floods || target != level):
			// Health checks keep their place, and so does leader election unless it is the flood.
		case schema.Spec.MatchingPrecedence <= firstPrecedence:
			return spec, fmt.Errorf("no FlowSchema can come before %q, which matches %q at precedence %d", schema.Name, client, schema.Spec.MatchingPrecedence)
		default:
			spec.Precedence = min(spec.Precedence, schema.Spec.MatchingPrecedence-1)
		}
	}
	return spec, nil
}

func hasSubject(schema flowcontrolv1.FlowSchema, match func(flowcontrolv1.Subject) bool) bool {
	return slices.ContainsFunc(schema.Spec.Rules, func(rule flowcontrolv1.PolicyRulesWithSubjects) bool {
		return slices.ContainsFunc(rule.Subjects, match)
	})
}

// mayMatch errs towards true, since the dump doesn't give a user's groups.
func (s schemaSpec) mayMatch(subject flowcontrolv1.Subject) bool {
	ownGroup := s.Group + groupOf(s.User)
	namespace, isAccount := strings.CutPrefix(ownGroup, accountGroupPrefix)
	switch user, group, account := subject.User, subject.Group, subject.ServiceAccount; {
	case user != nil:
		return user.Name == s.User || user.Name == flowcontrolv1.NameAll
	case account != nil:
		return isAccount && account.Namespace == namespace && (account.Name == s.Account || account.Name == flowcontrolv1.NameAll)
	case group == nil:
		return false
	case group.Name == flowcontrolv1.NameAll, group.Name == "system:authenticated", group.Name == ownGroup:
		return true
	case isAccount:
		return group.Name == "system:serviceaccounts"
	default:
		return !strings.HasPrefix(group.Name, "system:")
	}
}
