package top

import (
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

const (
	fencePrefix = "headway-fence-"
	leasePrefix = "headway-lease-"
)

//go:embed manifests.tmpl
var manifestTemplates string

// A schemaSpec is a FlowSchema and its level, which have the same name.
type schemaSpec struct {
	Name string
	// The subject is a service account, a group or a user.
	Namespace, Account, Group, User string
	Precedence, Shares              int32
}

type watchRoleSpec struct{ Name, Group, Resource string }

func render[T schemaSpec | watchRoleSpec](name string, data T) string {
	// A Go string in ASCII is also a double-quoted YAML scalar, whatever it holds.
	t := template.Must(template.New("").Funcs(template.FuncMap{"quote": strconv.QuoteToASCII}).Parse(manifestTemplates))
	var b strings.Builder
	_ = t.ExecuteTemplate(&b, name, data) // the tests run every template, and a Builder can't fail
	return b.String()
}

// Role returns the ClusterRole for a [Sampler]. It leaves out the right to watch
// anything but Leases, since that is also the right to read every object.
func Role() string { return render("role", schemaSpec{}) }

// missingRole returns the whole of [Role] if any of it is missing. A part of it,
// applied over the whole, would take the rest away from those who hold it. For the
// same reason, each resource to watch has a role of its own.
func (rec *recording) missingRole() string {
	var roles []string
	lacksBase := false
	for src := range sources {
		lacksBase = lacksBase || rec.forbidden(src)
	}
	for _, w := range rec.lastWatches() {
		switch res := w.resource; {
		case statusOf(w.err) != http.StatusForbidden:
		case res.isSecrets(): // the note says why
		case res.isLeases():
			lacksBase = true
		default:
			roles = append(roles, render("watch-role", watchRoleSpec{"headway-top-watch-" + res.String(), res.group, res.name}))
		}
	}
	if lacksBase {
		roles = slices.Insert(roles, 0, Role())
	}
	return strings.Join(roles, "---\n")
}

// A Manifest is priority levels and FlowSchemas to apply.
type Manifest struct {
	YAML string
	// Warning is set if the sample couldn't confirm the client's name.
	Warning string
}

// Fence confines a user or group to a few seats. If client is empty, it is the
// culprit. It fails if the fence would do nothing, or if the sample can't show
// that it would work and unseen is false.
func (r *Report) Fence(client string, unseen bool) (Manifest, error) {
	if client != "" {
		m, err := r.planner.fence(client)
		if err == nil && m.Warning != "" && !unseen {
			return Manifest{}, errors.New(m.Warning + ": run top while it sends, sample for longer with --for, or add --unseen")
		}
		return m, err
	}
	for _, f := range append([]Finding{r.Verdict}, r.Lesser...) {
		if f.Culprit == "" {
			continue
		}
		if r.planner.overstated(r.planner.mainLevel(f.Culprit)) {
			return Manifest{}, fmt.Errorf("the dumps blame %q, but the metrics don't confirm its load: sample for longer with --for, or name it with --client", f.Culprit)
		}
		m, err := r.planner.fence(f.Culprit)
		if err == nil && isControlPlane(f.Culprit) {
			return Manifest{}, fmt.Errorf("the heaviest client, %q, is part of Kubernetes or runs in kube-system: to fence it in all the same, name it with --client", f.Culprit)
		}
		return m, err
	}
	return Manifest{}, fmt.Errorf("the sample blames no client (its verdict is %s): name one with --client", r.Cause)
}

// ProtectLeases takes the lease calls of a user or group out of other queues. If
// client is empty, it does so for everyone outside the control plane whose lease
// is at risk. Lease calls are too few to be sure of seeing, so a client that
// wasn't seen gets a warning, and no error.
func (r *Report) ProtectLeases(client string) (Manifest, error) {
	if client != "" {
		return r.planner.protect(client)
	}
	var users, documents []string
	for _, l := range r.Leases {
		if l.User == "" || isControlPlane(l.User) || r.planner.isExempt(l.Level) || slices.Contains(users, l.User) {
			continue
		}
		m, err := r.planner.protect(l.User)
		if err != nil {
			return Manifest{}, err
		}
		users, documents = append(users, l.User), append(documents, m.YAML)
	}
	if len(users) == 0 {
		return Manifest{}, errors.New("the sample shows no client's lease at risk: name its holder with --client")
	}
	return Manifest{YAML: strings.Join(documents, "---\n")}, nil
}

// isOurs reports whether top printed the FlowSchema or level of that name.
func isOurs(name string) bool {
	return strings.HasPrefix(name, fencePrefix) || strings.HasPrefix(name, leasePrefix)
}

// objectName is a valid name that differs for each client, and hints at which.
func objectName(prefix, client string) string {
	hint := strings.TrimPrefix(strings.TrimPrefix(client, serviceAccountPrefix), accountGroupPrefix)
	hint = regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(hint), "-")
	sum := sha256.Sum256([]byte(client))
	return prefix + strings.TrimLeft(fmt.Sprintf("%s-%x", strings.Trim(hint[:min(len(hint), 32)], "-"), sum[:3]), "-")
}
