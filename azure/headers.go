package azure

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/headway/headway"
)

const (
	remainingPrefix = "X-Ms-Ratelimit-Remaining-"
	// maxAfter bounds every wait. Past it, a wrong clock or unit is likelier than a real wish.
	maxAfter = time.Hour
	// maxQuotas and maxName bound what one answer can make us remember.
	maxQuotas, maxName = 16, 100
	// dateSlack is how far a Date, which drops fractions and takes time to
	// arrive, may be from our clock before it shows that the clocks differ.
	dateSlack = 2 * time.Second
)

// quotasOf reads the remaining counts. Only a provider's quotas have a Charge.
func quotasOf(h http.Header) []headway.Quota {
	var quotas []headway.Quota
	add := func(name, count string, charge int) {
		remaining, err := strconv.Atoi(strings.TrimSpace(count))
		if err != nil || remaining < 0 || !validName(name) {
			return
		}
		if i := slices.IndexFunc(quotas, func(q headway.Quota) bool { return q.Name == name }); i >= 0 {
			quotas[i].Remaining = min(quotas[i].Remaining, remaining)
		} else if len(quotas) < maxQuotas {
			quotas = append(quotas, headway.Quota{Name: name, Metered: true, Remaining: remaining, Charge: charge, Window: windowOf(name)})
		}
	}
	for key, values := range h {
		switch name, ok := strings.CutPrefix(key, remainingPrefix); {
		case !ok || len(values) == 0:
		case name != "Resource":
			add(strings.ToLower(name), values[0], 0)
		default:
			charge, _ := strconv.Atoi(h.Get("X-Ms-Request-Charge"))
			for entry := range strings.SplitSeq(strings.Join(values, ","), ",") {
				name, count, _ := strings.Cut(entry, ";")
				add(strings.TrimSpace(name[strings.LastIndex(name, "/")+1:]), count, max(charge, 1))
			}
		}
	}
	return quotas
}

func validName(name string) bool {
	return name != "" && len(name) <= maxName && !strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' })
}

// perResource spots the buckets that Compute keeps for each VM, such as UpdateVMResource.
func perResource(name string) bool { return strings.HasSuffix(name, "Resource") }

func sharedOnly(quotas []headway.Quota) []headway.Quota {
	return slices.DeleteFunc(quotas, func(q headway.Quota) bool { return perResource(q.Name) })
}

// windowOf reads the period from a name such as HighCostGet3Min, or returns 0.
func windowOf(name string) time.Duration {
	name, ok := strings.CutSuffix(name, "Min")
	if !ok {
		return 0
	}
	return duration(name[len(strings.TrimRight(name, "0123456789")):], time.Minute)
}

// retryAfter returns the wait that the headers ask for, or 0.
func retryAfter(h http.Header, now time.Time) time.Duration {
	for _, name := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms"} {
		if d := duration(h.Get(name), time.Millisecond); d > 0 {
			return d
		}
	}
	value := h.Get("Retry-After")
	if at, err := http.ParseTime(value); err == nil {
		return min(max(at.Sub(serverTime(h, now)), 0), maxAfter)
	}
	return duration(value, time.Second)
}

// duration reads a number of units, bounded to [0, maxAfter].
func duration(number string, unit time.Duration) time.Duration {
	n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0
	}
	return time.Duration(min(max(n, 0), int64(maxAfter/unit))) * unit
}

// serverTime returns now by the server's clock.
func serverTime(h http.Header, now time.Time) time.Time {
	if date, err := http.ParseTime(h.Get("Date")); err == nil && date.Sub(now).Abs() > dateSlack {
		return date
	}
	return now
}
