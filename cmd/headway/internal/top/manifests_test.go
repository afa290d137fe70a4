package top

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"
)

// decode reads manifests in which each level is followed by its FlowSchema.
func decode(manifests string) (levels []flowcontrolv1.PriorityLevelConfiguration, schemas []flowcontrolv1.FlowSchema, err error) {
	documents := strings.Split(manifests, "\n---\n")
	levels, schemas = make([]flowcontrolv1.PriorityLevelConfiguration, len(documents)/2), make([]flowcontrolv1.FlowSchema, len(documents)/2)
	for i := 0; i < len(levels) && err == nil; i++ {
		if err = yaml.UnmarshalStrict([]byte(documents[2*i]), &levels[i]); err == nil {
			err = yaml.UnmarshalStrict([]byte(documents[2*i+1]), &schemas[i])
		}
	}
	return levels, schemas, err
}

func TestFenceComesBeforeWhatMatchesAndSparesTheLease(t *testing.T) {
	r := sample(t, floodedServer)
	for user, want := range map[string]struct{ precedence, shares int32 }{
		"":                               {999, 2}, // the culprit, whose level has 2 shares
		"system:serviceaccount:other:ci": {9899, 5},
		"ann":                            {699, 5}, // who may be in the group "staff"
	} {
		manifests, err := r.Fence(user, true)
		if err != nil {
			t.Fatal(err)
		}
		levels, schemas, err := decode(manifests.YAML)
		if err != nil || len(schemas) != 2 {
			t.Fatalf("%v, in:\n%s", err, manifests)
		}
		fence, lease := schemas[0].Spec, schemas[1].Spec
		if fence.MatchingPrecedence != want.precedence || lease.MatchingPrecedence != want.precedence-1 ||
			*levels[0].Spec.Limited.NominalConcurrencyShares != want.shares ||
			fence.PriorityLevelConfiguration.Name != levels[0].Name || lease.PriorityLevelConfiguration.Name != levels[1].Name ||
			lease.Rules[0].ResourceRules[0].Resources[0] != "leases" {
			t.Errorf("for %q, want %+v:\n%s", user, want, manifests)
		}
	}
}

func TestLeaseAtRiskIsProtected(t *testing.T) {
	manifests, err := sample(t, floodedServer).ProtectLeases("")
	if err != nil {
		t.Fatal(err)
	}
	_, schemas, err := decode(manifests.YAML)
	if err != nil || len(schemas) != 1 {
		t.Fatalf("%v, in:\n%s", err, manifests)
	}
	want := []flowcontrolv1.Subject{{Kind: "ServiceAccount", ServiceAccount: &flowcontrolv1.ServiceAccountSubject{Namespace: "shop", Name: "checkout"}}}
	if diff := cmp.Diff(want, schemas[0].Spec.Rules[0].Subjects); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := sample(t, idleServer).ProtectLeases(""); err == nil {
		t.Error("an idle server has a lease to protect")
	}
}

func TestImpossibleFenceIsRefused(t *testing.T) {
	r := sample(t, floodedServer)
	if _, err := r.Fence("*", false); err == nil {
		t.Error("fenced everyone")
	}
	r.planner.schemas = append(r.planner.schemas, schema("first", "tenants", 2, "system:serviceaccounts"))
	if _, err := r.Fence(flooder, false); err == nil || !strings.Contains(err.Error(), `"first"`) {
		t.Errorf("the error is %v", err)
	}
}

func TestAnyNameStaysOneStringInYAML(t *testing.T) {
	r := sample(t, floodedServer)
	awkward := rapid.SampledFrom([]string{"no", "1e3", "a\n---\nkind: Pod", `"'\ #{}`, "\x1b[2J\u0085\u2028", serviceAccountPrefix + "shop:*", "名"})
	rapid.Check(t, func(t *rapid.T) {
		user := rapid.OneOf(awkward, rapid.StringN(2, 300, -1)).Draw(t, "user")
		manifests, err := r.Fence(user, true)
		if err != nil && r.planner.fullName(user) != "" {
			t.Skip("the name is the end of another")
		} else if err != nil {
			t.Fatal(err)
		}
		_, schemas, err := decode(manifests.YAML)
		if err != nil || len(schemas) != 2 || !isPrintable(manifests.YAML) {
			t.Fatalf("%v, in:\n%s", err, manifests)
		}
		for _, s := range schemas {
			if got := s.Spec.Rules[0].Subjects[0].User.Name; got != user || len(validation.IsDNS1123Label(s.Name)) > 0 {
				t.Errorf("the FlowSchema %q is for %q", s.Name, got)
			}
		}
	})
}

func TestDeployedRoleIsThePrintedOne(t *testing.T) {
	data, err := os.ReadFile("../../../../deploy/components/top-role/role.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Fields(Role()), strings.Fields(string(data))); diff != "" {
		t.Errorf("write it again with headway top --print role (-want +got):\n%s", diff)
	}
}

func TestFenceThatWouldDoNothingIsRefused(t *testing.T) {
	r := sample(t, changed(floodedServer, func(s *fakeServer) { s.exempt = exemptServer().exempt }))
	for client, want := range map[string]string{
		"importer":                             `did you mean "` + flooder,
		"shop/importer":                        `did you mean "` + flooder,
		" " + strings.ToUpper(flooder):         `did you mean "` + flooder,
		"shop":                                 `did you mean "system:serviceaccounts:shop"`,
		"system:serviceaccounts:shop:importer": "neither a namespace's group",
		"staff":                                "is a group",
		"system:authenticated":                 "is a group",
		"admin":                                "no fence can help",
		"system:masters":                       "no fence can help",
	} {
		_, fenceErr := r.Fence(client, true)
		_, leaseErr := r.ProtectLeases(client)
		for _, err := range []error{fenceErr, leaseErr} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("for %q the error is %v, want %q", client, err, want)
			}
		}
	}
	off := sample(t, changed(floodedServer, func(s *fakeServer) { s.fairnessOff = true }))
	if _, err := off.Fence(flooder, true); err == nil || !strings.Contains(err.Error(), "is off") {
		t.Errorf("without priority and fairness, the error is %v", err)
	}
}

func TestUnseenClientNeedsAFlagForAFenceButNotForALease(t *testing.T) {
	r := sample(t, floodedServer)
	if _, err := r.Fence("ann", false); err == nil || !strings.Contains(err.Error(), "--unseen") {
		t.Errorf("the error is %v", err)
	}
	if m, err := r.ProtectLeases("ann"); err != nil || m.Warning == "" || m.YAML == "" {
		t.Errorf("got %+v, %v", m, err)
	}
}

func TestUnseenServiceAccountIsLookedUp(t *testing.T) {
	for name, exists := range map[string]bool{"quiet": true, "gone": false} {
		synctest.Test(t, func(t *testing.T) {
			client := serviceAccountPrefix + "shop:" + name
			s, err := Start(&rest.Config{Host: "https://cluster.test", Transport: &inMemory{Handler: idleServer()}}, Options{Client: client})
			if err != nil {
				t.Fatal(err)
			}
			defer s.Stop()
			r, err := s.Sample(t.Context(), time.Second)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := r.Fence(client, !exists); (err == nil) != exists {
				t.Errorf("for %s, the error is %v", name, err)
			}
		})
	}
}

func TestFenceComesFirstWhenTheFlowSchemasAreUnknown(t *testing.T) {
	r := sample(t, func() http.Handler { return refusing(floodedServer(), http.StatusForbidden, flowSchemas) })
	m, err := r.Fence("", false)
	if _, schemas, _ := decode(m.YAML); err != nil || schemas[0].Spec.MatchingPrecedence != 3 || schemas[1].Spec.MatchingPrecedence != 2 {
		t.Errorf("%v, in:\n%s", err, m.YAML)
	}
}

func TestMembersFenceComesBeforeThatOfItsGroup(t *testing.T) {
	r := sample(t, floodedServer)
	const group = accountGroupPrefix + "shop"
	r.planner.schemas = append(r.planner.schemas, schema(objectName(fencePrefix, group), "fence", 500, group))
	m, err := r.Fence(flooder, false)
	if _, schemas, _ := decode(m.YAML); err != nil || schemas[0].Spec.MatchingPrecedence != 499 {
		t.Errorf("%v, in:\n%s", err, m.YAML)
	}
}
