package kubeerror

import (
	"errors"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestThrottledReadsClientGosErrors(t *testing.T) {
	eviction := apierrors.NewTooManyRequests("blocked", 10)
	eviction.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: "DisruptionBudget"}}
	for name, tc := range map[string]struct {
		err   error
		after time.Duration
		ok    bool
	}{
		"429":               {apierrors.NewTooManyRequests("busy", 3), 3 * time.Second, true},
		"no delay":          {apierrors.NewTooManyRequestsError("busy"), 0, true},
		"wrapped, joined":   {errors.Join(errors.New("a"), fmt.Errorf("b: %w", apierrors.NewTooManyRequests("busy", 1))), time.Second, true},
		"disruption budget": {err: eviction},
		"400":               {err: apierrors.NewBadRequest("bad")},
		"nil pointer":       {err: (*apierrors.StatusError)(nil)},
		"nil":               {},
	} {
		if after, ok := Throttled(tc.err); after != tc.after || ok != tc.ok {
			t.Errorf("%s: got %v and %v", name, after, ok)
		}
	}
}
