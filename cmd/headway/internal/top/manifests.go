package top

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	serviceAccountPrefix = "system:serviceaccount:"
	fencePrefix          = "headway-fence-"
	leasePrefix          = "headway-lease-"
	// fenceShares is about 12 of a default server's 600 seats.
	fenceShares = 5
	// guessedPrecedence lies after the built-in leader election, and before every
	// other built-in FlowSchema that matches whole groups.
	guessedPrecedence = 300
)

//go:embed manifests.tmpl
var manifestTemplates string

func render(name string, data schemaSpec) string {
	// A Go string in ASCII is also a double-quoted YAML scalar, whatever it holds.
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.QuoteToASCII}).Parse(manifestTemplates))
	var b strings.Builder
	_ = t.ExecuteTemplate(&b, name, data) // the tests run every template, and a Builder can't fail
	return b.String()
}

// Role returns the ClusterRole that allows everything that a [Sampler] reads.
func Role() string { return render("role", schemaSpec{}) }

// missingRole returns the whole role if any of it is missing. A part of it,
// applied over the whole, would take the rest away from those who hold it.
func (rec *recording) missingRole() string {
	for src := range sources {
		if rec.forbidden(src) {
			return Role()
		}
	}
	return ""
}

// Fence returns priority levels and FlowSchemas, in YAML, that confine user to a
// few seats. If user is empty, it is the culprit.
func (r *Report) Fence(user string) (string, error) {
	if user != "" {
		return r.planner.fence(user)
	}
	for _, f := range append([]Finding{r.Verdict}, r.Lesser...) {
		if isControlPlane(f.Culprit) {
			return "", fmt.Errorf("the heaviest client, %q, is part of Kubernetes: to fence it in all the same, name it with --client", f.Culprit)
		} else if f.Culprit != "" {
			return r.planner.fence(f.Culprit)
		}
	}
	return "", fmt.Errorf("the sample blames no client (its verdict is %s): name one with --client", r.Cause)
}

// ProtectLeases returns priority levels and FlowSchemas, in YAML, that take the
// user's lease calls out of other queues. If user is empty, they are for everyone
// outside the control plane whose lease is at risk.
func (r *Report) ProtectLeases(user string) (string, error) {
	if user != "" {
		return r.planner.protect([]string{user})
	}
	var users []string
	for _, l := range r.Leases {
		if l.User != "" && !isControlPlane(l.User) && !slices.Contains(users, l.User) {
			users = append(users, l.User)
		}
	}
	if len(users) == 0 {
		return "", errors.New("the sample shows no client's lease at risk: name its holder with --client")
	}
	return r.planner.protect(users)
}

// A planner fits new FlowSchemas in among those that the cluster has.
type planner struct {
	schemas []flowcontrolv1.FlowSchema
	levels  []flowcontrolv1.PriorityLevelConfiguration
	*measures
}

type schemaSpec struct {
	// Name is that of both the FlowSchema and its level.
	Name string
	// A subject is a service account, or else a user.
	Namespace, Account, User string
	Precedence, Shares       int32
	Guessed                  bool
}

func (p planner) fence(user string) (string, error) {
	spec, err := p.spec(user)
	if err != nil {
		return "", err
	}
	spec.Name, spec.Shares = fenceName(user), fenceShares
	// A fence is never wider than the level that the client floods.
	for _, flooded := range heaviest(p.group(func(t traffic) (string, bool) { return t.level, t.user == user }), 1) {
		for _, l := range p.levels {
			if limited := l.Spec.Limited; l.Name == flooded && limited != nil && limited.NominalConcurrencyShares != nil {
				spec.Shares = max(min(spec.Shares, *limited.NominalConcurrencyShares), 1)
			}
		}
	}
	// Behind the fence, the client's own lease would wait for its flood.
	protection, err := p.protect([]string{user})
	return render("fence", spec) + "---\n" + protection, err
}

func (p planner) protect(users []string) (string, error) {
	var documents []string
	for _, user := range users {
		spec, err := p.spec(user)
		if err != nil {
			return "", err
		}
		// Lower wins, so this comes before the user's fence.
		spec.Name, spec.Precedence = objectName(leasePrefix, user), spec.Precedence-1
		documents = append(documents, render("lease", spec))
	}
	return strings.Join(documents, "---\n"), nil
}

// spec returns the subject for user, and a precedence that beats every FlowSchema
// that may now match it, with room for one more.
func (p planner) spec(user string) (schemaSpec, error) {
	spec := schemaSpec{User: user, Precedence: guessedPrecedence, Guessed: len(p.schemas) == 0}
	if user == flowcontrolv1.NameAll {
		return spec, errors.New(`a FlowSchema can't name the user "*": to it, that means everyone`)
	}
	if name, ok := strings.CutPrefix(user, serviceAccountPrefix); ok {
		namespace, account, _ := strings.Cut(name, ":")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(account)) == 0 {
			spec.Namespace, spec.Account = namespace, account
		}
	}
	if spec.Guessed {
		return spec, nil
	}
	seen := p.group(func(t traffic) (string, bool) { return t.schema, t.user == user })
	spec.Precedence = flowcontrolv1.FlowSchemaMaxMatchingPrecedence - 1
	for _, schema := range p.schemas {
		_, matched := seen[schema.Name]
		switch {
		case !matched && !spec.mayMatch(schema):
		case strings.HasPrefix(schema.Name, fencePrefix), strings.HasPrefix(schema.Name, leasePrefix):
			// Ours don't count, so that printing again gives the same objects.
		case schema.Name == "probes", schema.Spec.PriorityLevelConfiguration.Name == "leader-election":
			// Health checks and the built-in leader election keep their place.
		case schema.Spec.MatchingPrecedence <= 3: // 1 is reserved, and we need two
			return spec, fmt.Errorf("no FlowSchema can come before %q, which matches %q at precedence %d", schema.Name, user, schema.Spec.MatchingPrecedence)
		default:
			spec.Precedence = min(spec.Precedence, schema.Spec.MatchingPrecedence-1)
		}
	}
	return spec, nil
}

// mayMatch errs towards true, since the dump doesn't give a user's groups.
func (s schemaSpec) mayMatch(schema flowcontrolv1.FlowSchema) bool {
	groups := []string{flowcontrolv1.NameAll, "system:authenticated"}
	if s.Account != "" {
		groups = append(groups, "system:serviceaccounts", "system:serviceaccounts:"+s.Namespace)
	}
	for _, rule := range schema.Spec.Rules {
		for _, subject := range rule.Subjects {
			user, group, account := subject.User, subject.Group, subject.ServiceAccount
			if user != nil && (user.Name == s.User || user.Name == flowcontrolv1.NameAll) ||
				account != nil && account.Namespace == s.Namespace && (account.Name == s.Account || account.Name == flowcontrolv1.NameAll) ||
				group != nil && (slices.Contains(groups, group.Name) || s.Account == "" && !strings.HasPrefix(group.Name, "system:")) {
				return true
			}
		}
	}
	return false
}

func fenceName(user string) string { return objectName(fencePrefix, user) }

// objectName is a valid name that differs for each user, and hints at which.
func objectName(prefix, user string) string {
	hint := regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(strings.TrimPrefix(user, serviceAccountPrefix)), "-")
	sum := sha256.Sum256([]byte(user))
	return prefix + strings.TrimLeft(fmt.Sprintf("%s-%x", strings.Trim(hint[:min(len(hint), 32)], "-"), sum[:3]), "-")
}
