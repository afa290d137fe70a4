package nodeguard_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway/nodeguard"
)

// An operator switches pacing off during a throttle, which is when the guard is needed.
func TestSwitchingPacingOffChangesNothing(t *testing.T) {
	for _, mode := range []string{"on", "off"} {
		for name, c := range map[string]struct {
			vm      vm
			deleted bool
		}{
			"the check finds the VM": {vm{exists: true}, false},
			"the check is throttled": {vm{err: errors.New("throttled")}, false},
			"the VM is gone":         {vm{}, true},
		} {
			t.Run(mode+"/"+name, func(t *testing.T) {
				t.Setenv("HEADWAY", mode)
				if _, err := nodeguard.Wrap(answering(false, nil), nodeguard.Options{}); err == nil {
					t.Error("Wrap made a guard with no check")
				}
				synctest.Test(t, func(t *testing.T) {
					guard := wrap(t, answering(false, nil), nodeguard.Options{CheckID: c.vm.check})
					node, deleted := newNode("a", time.Hour), false
					for i := 0; i < 1000 && !deleted; i++ {
						exists, err := askAfter(pass, guard, node)
						deleted = !exists && err == nil
					}
					if deleted != c.deleted {
						t.Errorf("deleted is %v, want %v", deleted, c.deleted)
					}
				})
			})
		}
	}
}
