package explain_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

func TestLostLeaseIsJoinedWithOtherLogsOfTheSameLease(t *testing.T) {
	const path = "/apis/coordination.k8s.io/v1/namespaces/shop/leases/operator"
	timedOut := slices.Concat(of(leaseFails(9, expired)), lost(10))
	program := bare()(timedOut, klogLine)
	inBerlin := bare()(timedOut, func(e entry) string {
		return e.time().In(time.FixedZone("", 3600)).Format(time.RFC3339Nano) + " " + e.msg + e.pairs(" %s=%s", nil)
	})
	rejected := func(second float64, path string) string {
		return audited(second, "ResponseComplete", "u", "update", path, `"code":429`)
	}
	gateway := fmt.Sprintf(`%s 192.0.2.7 "PUT %s HTTP/1.1" 429 0`, entry{second: 3}.time().Format(time.RFC3339), path)
	for name, tc := range map[string]struct {
		program, other string
		want           explain.Cause
		says           string
	}{
		"the audit log":           {program, rejected(3, path), explain.Server429, "Lease shop/operator"},
		"a clock in another zone": {inBerlin, rejected(3, path), explain.Server429, "Lease shop/operator"},
		"a gateway's access log":  {program, gateway, explain.Server429, "Lease shop/operator"},
		"a wait in the server's queue": {
			program, audited(3, "ResponseComplete", "u", "update", path, `"code":200},"annotations":{"apiserver.latency.k8s.io/apf-queue-wait":"4.9s"`),
			explain.Server429, "4.9 s in the server's queue",
		},
		"another Lease":   {program, rejected(3, path+"-2"), explain.LeaseLostOther, "doesn't say why"},
		"an hour earlier": {program, rejected(-3600, path), explain.LeaseLostOther, "same Lease, but at other times"},
		"a network that failed": {
			bare()(slices.Concat(of(leaseFails(5, "no route to host")), lost(10)), klogLine), rejected(3, path), explain.LeaseLostOther, "the network failed",
		},
	} {
		r, err := explain.Run(t.Context(), explain.Options{Paths: []string{folder(t, map[string]string{"program.log": tc.program, "other.log": tc.other})}})
		if err != nil {
			t.Fatal(err)
		}
		text, _, _ := outputs(t, r)
		if r.Cause != tc.want || r.LeasesLost != 1 || !strings.Contains(strings.Join(strings.Fields(text), " "), tc.says) {
			t.Errorf("%s: want %s, one lost lease and %q, got:\n%s", name, tc.want, tc.says, text)
		}
	}
}
