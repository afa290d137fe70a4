package plainhttp

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

const (
	// maxQuotas and maxName bound what one response can make us remember.
	maxQuotas, maxName = 8, 64
	// maxReset is the furthest reset that is believed. GitHub's is an hour away.
	maxReset = reply.MaxWait + time.Minute
	// X-RateLimit-Reset has no standard, and some APIs count milliseconds in it. A
	// bare number is read as seconds only up to this, which bounds the cost of a mistake.
	maxBareDelay = time.Minute
)

// A count is one quota's header values, as text.
type count struct {
	name, remaining, limit, reset string
	maxDelay                      time.Duration // the longest bare number that is read as seconds
}

func (c count) empty() bool {
	remaining, ok := number(c.remaining)
	return ok && remaining == 0
}

// quotasOf returns the counts that make sense and say when they reset. A quota that
// the server doesn't name is called unnamed.
func quotasOf(counts []count, h http.Header, now time.Time, unnamed string) []headway.Quota {
	var quotas []headway.Quota
	for _, c := range counts {
		remaining, ok := number(c.remaining)
		limit, limited := number(c.limit)
		if !ok || limited && (remaining > limit || limit == 0) {
			continue
		}
		wait, ok := c.untilReset(h, now)
		if !ok {
			continue
		}
		q := headway.Quota{Name: c.name, Metered: true, Remaining: remaining, Limit: limit, Resets: now.Add(wait)}
		if !validName(q.Name) {
			q.Name = unnamed
		}
		if len(quotas) < maxQuotas && !slices.ContainsFunc(quotas, func(other headway.Quota) bool { return other.Name == q.Name }) {
			quotas = append(quotas, q)
		}
	}
	return quotas
}

// resetOf returns the wait for a reset that comes with no count, or 0. On a
// rejection, that is how some APIs say when to come back.
func resetOf(counts []count, h http.Header, now time.Time) (wait time.Duration) {
	for _, c := range counts {
		if until, ok := c.untilReset(h, now); ok && c.remaining == "" {
			wait = max(wait, until)
		}
	}
	return wait
}

// countsOf finds the counts in a response. The IETF's RateLimit field overrules the older forms.
func countsOf(h http.Header) []count {
	if field := h.Values("Ratelimit"); field != nil {
		return ietfCounts(strings.Join(field, ","), strings.Join(h.Values("Ratelimit-Policy"), ","))
	}
	// Services spell the older headers in many ways: X-RateLimit-Remaining,
	// X-Rate-Limit-Remaining, Acme-RateLimit-Requests-Remaining, X-RateLimit-Remaining-Tokens.
	// The headers of one quota differ in a single word, so each is a form such as "X-Ratelimit-*".
	var forms []string
	for name := range h {
		if !strings.Contains(name, "Ratelimit-") && !strings.Contains(name, "Rate-Limit-") {
			continue
		}
		for _, word := range []string{"Remaining", "Reset-After", "Reset"} {
			if strings.Contains(name, "-"+word) {
				forms = append(forms, strings.Replace(name, word, "*", 1))
				break
			}
		}
	}
	slices.Sort(forms)
	var counts []count
	for _, form := range slices.Compact(forms) {
		counts = append(counts, countOf(h, form))
	}
	return counts
}

// countOf reads the headers of one form.
func countOf(h http.Header, form string) count {
	get := func(word string) string { return only(h, strings.Replace(form, "*", word, 1)) }
	// What is left of the form after the usual words tells a service's quotas apart.
	_, kind, _ := strings.Cut(strings.ToLower(strings.Replace(form, "-*", "", 1)), "limit")
	c := count{
		name:      cmp.Or(get("Resource"), get("Name"), strings.Trim(kind, "-")),
		remaining: get("Remaining"), limit: get("Limit"), reset: get("Reset"), maxDelay: maxBareDelay,
	}
	period, _ := reply.Span(get("Period"), time.Second)
	switch after := get("Reset-After"); {
	case after != "":
		c.reset, c.maxDelay = after, maxReset
	case form == "Ratelimit-*": // Draft 6 of the IETF's says that it is seconds.
		c.maxDelay = maxReset
	default:
		c.maxDelay = max(c.maxDelay, period)
	}
	return c
}

// ietfCounts reads the RateLimit field of draft-ietf-httpapi-ratelimit-headers:
// `"default";r=50;t=30` from draft 8, and `limit=100, remaining=50, reset=30` in draft 7.
func ietfCounts(field, policies string) []count {
	if d := parameters(field, ","); d["remaining"] != "" {
		return []count{{"", d["remaining"], d["limit"], d["reset"], maxReset}}
	}
	policy := map[string]map[string]string{}
	for item := range strings.SplitSeq(policies, ",") {
		name, rest, _ := strings.Cut(item, ";")
		policy[unquote(name)] = parameters(rest, ";")
	}
	var counts []count
	for item := range strings.SplitSeq(field, ",") {
		name, rest, _ := strings.Cut(item, ";")
		name = unquote(name)
		// A policy may count bytes, or requests in flight.
		if p := parameters(rest, ";"); cmp.Or(policy[name]["qu"], "requests") == "requests" {
			counts = append(counts, count{name, p["r"], policy[name]["q"], p["t"], maxReset})
		}
	}
	return counts
}

func parameters(text, separator string) map[string]string {
	values := map[string]string{}
	for pair := range strings.SplitSeq(text, separator) {
		key, value, _ := strings.Cut(pair, "=")
		values[strings.TrimSpace(key)] = unquote(value)
	}
	return values
}

func unquote(text string) string { return strings.Trim(text, "\" \t") }

// only returns a header's value, or nothing if it has several that differ.
func only(h http.Header, name string) string {
	values := h.Values(name)
	if len(values) == 0 || slices.ContainsFunc(values, func(v string) bool { return v != values[0] }) {
		return ""
	}
	return strings.TrimSpace(values[0])
}

// number reads a count that fits an int on any platform. It may have a fraction,
// as in "598.0", or be followed by its window, as in "100;w=60".
func number(text string) (int, bool) {
	if end := strings.IndexAny(text, ",;"); end >= 0 {
		text = text[:end]
	}
	n, ok := reply.Decimal(strings.TrimSpace(text))
	if !ok || n < 0 || n > math.MaxInt32 {
		return 0, false
	}
	return int(n), true
}

// untilReset reads the reset as a point in time or as a delay. A number that is
// plausible as neither is ignored.
func (c count) untilReset(h http.Header, now time.Time) (time.Duration, bool) {
	if at, ok := reply.Instant(c.reset); ok {
		// A reset in whole seconds may be rounded down, into the past.
		wait := at.Sub(reply.ServerTime(h, now))
		return max(wait, 0), wait > -time.Second && wait <= maxReset
	}
	if seconds, ok := reply.Decimal(c.reset); ok {
		return time.Duration(seconds * float64(time.Second)), seconds >= 0 && seconds <= c.maxDelay.Seconds()
	}
	wait, err := time.ParseDuration(c.reset)
	return wait, err == nil && wait >= 0 && wait <= maxReset
}

func validName(name string) bool {
	return name != "" && len(name) <= maxName && !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || r > '~' })
}
