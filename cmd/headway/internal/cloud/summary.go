package cloud

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe"
)

const (
	// maxCounted bounds the operations, and the tunnelled hosts, that are counted by name.
	maxCounted = 1024
	// maxNamed bounds the names in one line of the summary.
	maxNamed = 5
	// shortestMeasurement keeps a first burst from being taken for a rate.
	shortestMeasurement = 3 * time.Second
)

type operation struct{ host, name string }

type quota struct{ host, name string }

type quotaUsage struct {
	operations map[string]bool
	learned    float64 // a second, from throttles
	// A quota that reports its count is paced with no rate. Its rate is then that of the
	// calls that passed while it held others back.
	heldFor time.Duration
	passed  uint64
	// At the last sample.
	calls uint64
	holds bool
}

func (q *quotaUsage) rate() string {
	switch {
	case q.learned > 0:
		return "about " + twoDigits(q.learned) + "/s"
	case q.heldFor >= shortestMeasurement:
		return "about " + twoDigits(float64(q.passed)/q.heldFor.Seconds()) + "/s"
	}
	return "no rate learned"
}

// usage is what the summary is made from. The zero value is ready.
type usage struct {
	calls atomic.Uint64
	// outwaited counts the calls that got a throttle because they couldn't be held
	// longer, and repeated the resends that got an earlier attempt's answer.
	outwaited, repeated atomic.Uint64

	mu         sync.Mutex
	operations map[operation]uint64
	tunnels    map[string]uint64
	// The Pacer forgets an idle host, so what it has learned is copied here as calls end.
	quotas    map[quota]*quotaUsage
	sampledAt time.Time
}

func count[K comparable](counts *map[K]uint64, key K) {
	if *counts == nil {
		*counts = map[K]uint64{}
	}
	if len(*counts) < maxCounted || (*counts)[key] > 0 {
		(*counts)[key]++
	}
}

func (u *usage) tunnelled(a address) {
	u.mu.Lock()
	defer u.mu.Unlock()
	count(&u.tunnels, a.String())
}

// called counts a call that has ended.
func (u *usage) called(d *headway.Request, pacer *headway.Pacer) {
	u.calls.Add(1)
	u.mu.Lock()
	defer u.mu.Unlock()
	count(&u.operations, operation{d.Host, observe.Name(d.Verb, d.Group, d.Resource, d.Subresource)})
	if time.Since(u.sampledAt) >= time.Second {
		u.sampleLocked(pacer.Stats())
	}
}

func (u *usage) sampleLocked(stats headway.Stats) {
	holding := map[quota]bool{}
	for _, lane := range stats.Lanes {
		for _, op := range lane.Operations {
			if u.operations[operation{lane.Host, op.Name}] == 0 {
				continue // It is Kubernetes's.
			}
			for _, drawn := range op.Quotas {
				key := quota{lane.Host, drawn.Name}
				q := u.quotaLocked(key)
				q.operations[op.Name], q.learned = true, cmp.Or(drawn.PerSecond, q.learned)
				holding[key] = holding[key] || op.Waiting > 0 && op.Cause.Kind == "quota"
			}
		}
	}
	now := time.Now()
	for key, q := range u.quotas {
		var calls uint64
		for name := range q.operations {
			calls += u.operations[operation{key.host, name}]
		}
		holds := holding[key]
		if holds && q.holds {
			q.heldFor, q.passed = q.heldFor+now.Sub(u.sampledAt), q.passed+calls-q.calls
		}
		q.calls, q.holds = calls, holds
	}
	u.sampledAt = now
}

func (u *usage) quotaLocked(key quota) *quotaUsage {
	if u.quotas == nil {
		u.quotas = map[quota]*quotaUsage{}
	}
	if u.quotas[key] == nil {
		u.quotas[key] = &quotaUsage{operations: map[string]bool{}}
	}
	return u.quotas[key]
}

// Requests returns how many calls to opened hosts have ended.
func (p *Proxy) Requests() uint64 { return p.usage.calls.Load() }

// Summary returns lines for a terminal: each quota with its learned rate and its
// operations, and then what wasn't paced.
func (p *Proxy) Summary() (lines []string) {
	u := &p.usage
	u.mu.Lock()
	defer u.mu.Unlock()
	u.sampleLocked(p.pacer.Stats())
	line := func(format string, args ...any) { lines = append(lines, mask.Printable(fmt.Sprintf(format, args...))) }

	unlimited := maps.Clone(u.operations)
	byName := func(a, b quota) int { return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.name, b.name)) }
	for _, q := range slices.SortedFunc(maps.Keys(u.quotas), byName) {
		calls := map[string]uint64{}
		for name := range u.quotas[q].operations {
			calls[name] = u.operations[operation{q.host, name}]
			delete(unlimited, operation{q.host, name})
		}
		line("quota %q of %s: %s, used by %s", shorten(q.name), q.host, u.quotas[q].rate(), busiest(calls))
	}
	if len(unlimited) > 0 {
		calls := map[string]uint64{}
		for op, n := range unlimited {
			calls[op.name] += n
		}
		line("met no quota: %s", busiest(calls))
	}
	if n := u.repeated.Load(); n > 0 {
		line("kept %s from being done twice, by repeating the first answer", english.Count(n, "resent write"))
	}
	if n := u.outwaited.Load(); n > 0 {
		line("answered %s with a throttle, because it wasn't safe to wait longer", english.Count(n, "call"))
	}
	if len(u.tunnels) > 0 {
		line("connections tunnelled, and not paced: %s", busiest(u.tunnels))
	}
	return lines
}

// twoDigits writes 0.52, 9.8, 25 or 250.
func twoDigits(rate float64) string {
	if rate >= 10 {
		return strconv.FormatFloat(rate, 'f', 0, 64)
	}
	return strconv.FormatFloat(rate, 'g', 2, 64)
}

// shorten takes the service off an AWS action's name, such as "RunInstances .ec2".
func shorten(name string) string {
	short, _, _ := strings.Cut(name, " .")
	return short
}

// busiest lists the names with the highest counts.
func busiest(counts map[string]uint64) string {
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	var parts []string
	for _, name := range names[:min(len(names), maxNamed)] {
		parts = append(parts, fmt.Sprintf("%s (%s)", shorten(name), english.Number(counts[name])))
	}
	if more := len(names) - maxNamed; more > 0 {
		parts = append(parts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(parts, ", ")
}
