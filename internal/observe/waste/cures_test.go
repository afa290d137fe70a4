package waste

import (
	"strings"
	"testing"

	"github.com/headway/headway/internal/observe/callsite"
)

func TestCureFitsItsReader(t *testing.T) {
	for name, c := range map[string]Caller{
		"Helm": {Program: "Helm"}, "kubectl": {Program: "kubectl"}, "client-go": {Stack: new(callsite.Table).Capture()},
	} {
		for _, kind := range []Kind{UnchangedWrite, TimestampOnlyWrite, HotLoop, ForeseeableConflict, OverlappingWrite, Conflict, RepeatedRead} {
			cure := c.Cure(kind)
			if cure == "" || strings.Contains(cure, "controllerutil") || strings.Contains(cure, "controller-runtime") || strings.Contains(cure, "manager's") {
				t.Errorf("for %s, the cure of %s is %q", name, kind, cure)
			}
		}
		if cure := c.Cure(UnchangedWrite); strings.Contains(cure, "Helm") != (name == "Helm") || strings.Contains(cure, "already compares") != (name == "client-go") {
			t.Errorf("%s is told %q", name, cure)
		}
	}
	if cure := authorCure(ForeseeableConflict, true); !strings.Contains(cure, "ReadYourWrites") || !strings.Contains(cure, "several namespaces") {
		t.Errorf("the option comes without its limit: %q", cure)
	}
}
