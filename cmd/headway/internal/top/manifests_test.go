package top

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/yaml"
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
		manifests, err := r.Fence(user)
		if err != nil {
			t.Fatal(err)
		}
		levels, schemas, err := decode(manifests)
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
	_, schemas, err := decode(manifests)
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
	if _, err := r.Fence("*"); err == nil {
		t.Error("fenced everyone")
	}
	r.planner.schemas = append(r.planner.schemas, schema("first", "tenants", 2, "system:serviceaccounts"))
	if _, err := r.Fence(flooder); err == nil || !strings.Contains(err.Error(), `"first"`) {
		t.Errorf("the error is %v", err)
	}
}

func TestAnyNameStaysOneStringInYAML(t *testing.T) {
	r := sample(t, floodedServer)
	awkward := rapid.SampledFrom([]string{"no", "1e3", "a\n---\nkind: Pod", `"'\ #{}`, "\x1b[2J\u0085\u2028", serviceAccountPrefix + "shop:*", "名"})
	rapid.Check(t, func(t *rapid.T) {
		user := rapid.OneOf(awkward, rapid.StringN(2, 300, -1)).Draw(t, "user")
		manifests, err := r.Fence(user)
		if err != nil {
			t.Fatal(err)
		}
		_, schemas, err := decode(manifests)
		if err != nil || len(schemas) != 2 || !isPrintable(manifests) {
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
