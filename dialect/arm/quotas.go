package arm

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

const (
	remainingPrefix = "X-Ms-Ratelimit-Remaining-"
	// userQuota names Resource Graph's quota.
	userQuota = "user-quota"
	// maxQuotas and maxName bound what one answer can make us remember.
	maxQuotas, maxName = 16, 200
	// maxCharge is the most VMs in a scale set, and so the most that a request can cost.
	maxCharge = 1000
)

// slowStart keeps an operation's first requests within the smallest quota that
// Azure publishes for its kind. It ends at the first count.
func slowStart(d *headway.Request) *headway.SlowStart {
	switch {
	case d.Group == "microsoft.resourcegraph":
		return &headway.SlowStart{Burst: 15, Patience: 5 * time.Second}
	case d.Verb == "list":
		return &headway.SlowStart{Burst: 32, Patience: 250 * time.Millisecond}
	default:
		return &headway.SlowStart{Burst: 64, Patience: 100 * time.Millisecond}
	}
}

// quotasOf reads the remaining counts in the answer to d. Only a provider's quotas
// have a Charge.
func quotasOf(h http.Header, d *headway.Request, now time.Time) []headway.Quota {
	var quotas []headway.Quota
	add := func(q headway.Quota, count string) {
		remaining, err := strconv.ParseUint(strings.TrimSpace(count), 10, 31)
		if q.Metered, q.Remaining = true, int(remaining); err != nil || !validName(q.Name) {
			return
		}
		if i := slices.IndexFunc(quotas, func(other headway.Quota) bool { return other.Name == q.Name }); i >= 0 {
			quotas[i].Remaining = min(quotas[i].Remaining, q.Remaining)
		} else if len(quotas) < maxQuotas {
			quotas = append(quotas, q)
		}
	}
	if wait, ok := timeSpan(h.Get("X-Ms-User-Quota-Resets-After")); ok {
		add(headway.Quota{Name: userQuota, Resets: now.Add(wait)}, h.Get("X-Ms-User-Quota-Remaining"))
	}
	for key, values := range h {
		switch name, ok := strings.CutPrefix(key, remainingPrefix); {
		case !ok || len(values) == 0:
		case name == "Resource":
			for entry := range strings.SplitSeq(strings.Join(values, ","), ",") {
				name, count, _ := strings.Cut(entry, ";")
				name = strings.TrimSpace(name[strings.LastIndex(name, "/")+1:])
				add(headway.Quota{Name: name, Charge: chargeTo(name, h), Window: windowOf(name)}, count)
			}
		case strings.Contains(name, "-Resource-"):
			// A provider has set its own limit. One header then stands for a different
			// bucket for each type, and takes the place of both reads and writes.
			add(headway.Quota{Name: strings.ToLower(name) + ":" + operationOf(d)}, values[0])
		default:
			add(headway.Quota{Name: strings.ToLower(name)}, values[0])
		}
	}
	return quotas
}

func operationOf(d *headway.Request) string {
	return strings.TrimSuffix(d.Verb+":"+d.Group+"/"+d.Resource+"/"+d.Subresource, "/")
}

// chargeTo returns what a request cost one of a provider's policies. The charge
// header counts VMs, and only the policies for batches of VMs pay it.
func chargeTo(policy string, h http.Header) int {
	charge, _ := strconv.Atoi(h.Get("X-Ms-Request-Charge"))
	if !strings.Contains(policy, "Batched") || charge < 1 || charge > maxCharge {
		return 1
	}
	return charge
}

// timeSpan reads hh:mm:ss, of at most an hour.
func timeSpan(text string) (time.Duration, bool) {
	t, err := time.Parse(time.TimeOnly, strings.TrimSpace(text))
	span := t.Sub(time.Date(0, time.January, 1, 0, 0, 0, 0, time.UTC))
	return span, err == nil && span <= reply.MaxWait
}

func validName(name string) bool {
	return name != "" && len(name) <= maxName && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}

// perResource spots the buckets that Compute keeps for each VM, such as UpdateVMResource.
func perResource(name string) bool { return strings.HasSuffix(name, "Resource") }

// alwaysZero spots a policy that Compute reports as 0 on requests that it serves,
// so that its 0 doesn't show the cause of a 429.
func alwaysZero(name string) bool { return name == "VmssQueuedVMOperations" }

func sharedOnly(quotas []headway.Quota) []headway.Quota {
	return slices.DeleteFunc(quotas, func(q headway.Quota) bool { return perResource(q.Name) })
}

// windowOf reads the period from a name such as HighCostGet3Min, or returns 0.
func windowOf(name string) time.Duration {
	name, ok := strings.CutSuffix(name, "Min")
	if !ok {
		return 0
	}
	window, _ := reply.Span(name[len(strings.TrimRight(name, "0123456789")):], time.Minute)
	return window
}
