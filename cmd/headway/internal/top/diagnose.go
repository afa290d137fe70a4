package top

import (
	"maps"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

const (
	// A webhook or etcd is slow at this mean, over this many calls. Healthy ones
	// take milliseconds.
	slowCall, slowCalls = 200 * time.Millisecond, 5
	// At this mean one call is evidence, and the delay is the fault whoever is
	// sending: an ordinary controller's workers are enough to fill a small level.
	verySlowCall = time.Second
	// fewRequests is the size of a sample whose ranking may be chance.
	fewRequests = 10
)

// A diagnosis turns measures into findings.
type diagnosis struct {
	*measures
	rec    *recording
	report *Report
}

// A backend is something slow that requests wait for while they hold a seat.
type backend struct {
	finding Finding
	// name completes "its requests wait for".
	name string
	// timing is zero if only the dumps show the delay.
	timing flowcontrol.Timing
}

func (rec *recording) report(now time.Time) *Report {
	m := rec.measure()
	r := &Report{
		Levels: slices.DeleteFunc(m.levels(), rec.deleted), Clients: m.clients(), Rejected: m.rejected(), RejectedLeaseCalls: int(m.all.leaseRejections),
		Sample: Sample{
			Server: rec.address, End: now.UTC().Truncate(time.Second), Seconds: now.Sub(rec.from).Round(100 * time.Millisecond).Seconds(),
			APIServers: len(m.servers), Readings: len(rec.readings), Dumps: m.dumps,
			Requests: m.total(func(traffic) bool { return true }).requests,
		},
		Operations: m.operations(), Objects: rec.hotObjects(), Timeline: rec.timeline(),
		MissingRole: rec.missingRole(),
	}
	d := diagnosis{m, rec, r}
	d.addOwnLevel()
	filledByTops := d.clearLevelsOfTops()
	r.planner = planner{
		schemas: rec.schemas, levels: rec.levels, measures: m,
		state: r.Levels, fairnessOff: d.fairnessOff(), accounts: maps.Clone(rec.accounts),
	}
	r.Leases = m.leasesAtRisk(r.Levels)
	r.problem = rec.problem()
	r.Notes = slices.Concat(d.notes(filledByTops), rec.watchNotes())
	findings := d.findings()
	r.Verdict, r.Lesser, r.Cause = findings[0], findings[1:], findings[0].Cause
	return r
}

// findings returns at least one, the verdict first.
func (d diagnosis) findings() []Finding {
	backends := d.slowBackends()
	var list []Finding
	told := map[int]bool{}
	for _, l := range d.report.Levels {
		if !l.Full {
			break
		}
		culprit := d.culprit(l.Name)
		i := slices.IndexFunc(backends, func(b backend) bool { return d.explains(b, l.Name) })
		if i < 0 {
			list = append(list, d.levelFull(l, culprit))
			continue
		}
		held := d.levelHeld(l, backends[i])
		if !told[i] {
			backends[i].finding.Impact = held.Impact
			list, told[i] = append(list, backends[i].finding), true
		}
		list = append(list, held)
	}
	if f, ok := d.serverFull(); ok && len(list) == 0 {
		list = append(list, f)
	}
	for i, b := range backends {
		if !told[i] {
			list = append(list, b.finding)
		}
	}
	if f, ok := d.exemptFlood(len(backends) > 0); ok {
		// It can slow etcd and so fill any level. Only a level that a known client fills comes before it.
		at := 0
		for at < len(list) && list[at].Culprit != "" {
			at++
		}
		list = slices.Insert(list, at, f)
	}
	if len(d.report.Objects) > 0 {
		list = append(list, hotLoop(d.report.Objects))
	}
	if len(list) == 0 {
		list = append(list, d.healthy())
	}
	return list
}

func isSlow(t flowcontrol.Timing) bool {
	return t.Mean() >= verySlowCall.Seconds() || t.Count >= slowCalls && t.Mean() >= slowCall.Seconds()
}

// slowBackends has the one that took the most time first.
func (d diagnosis) slowBackends() (list []backend) {
	for _, name := range ranked(d.all.webhooks, mostRows, func(t flowcontrol.Timing) float64 { return t.Seconds }) {
		if t := d.all.webhooks[name]; isSlow(t) {
			list = append(list, backend{slowWebhook(name, t), "the webhook " + quote(name), t})
		}
	}
	if t := d.all.etcd; isSlow(t) {
		i := 0
		for i < len(list) && list[i].timing.Seconds > t.Seconds {
			i++
		}
		list = slices.Insert(list, i, backend{slowEtcd(t), "etcd", t})
	}
	// The metrics count a call only once it ends, so one that hangs shows in the dumps alone.
	if stalled := d.total(traffic.isWrite); stalled.stalledSeats > 1 && len(list) == 0 {
		list = append(list, backend{finding: d.slowWrites(stalled), name: "something that holds writes up"})
	}
	return list
}

// explains reports whether b, and not a client, is why the level is full.
func (d diagnosis) explains(b backend, level string) bool {
	all := d.total(inLevel(level))
	writes := d.total(func(t traffic) bool { return t.level == level && t.isWrite() })
	if b.finding.Cause == SlowWrites {
		return 2*writes.stalledSeats > all.seats
	}
	// A milder delay is the cause only if the dumps show that no one client is.
	// Kubernetes' own controllers are many clients, although they are one group.
	culprit := d.culprit(level)
	shared := len(d.usersOf(level)) > 1 && (culprit == "" || isGroup(culprit) && isControlPlane(culprit))
	if !shared && b.timing.Mean() < verySlowCall.Seconds() {
		return false
	}
	// The metrics don't say which level a call came from. But if b fills this one,
	// its requests are about as slow as b, and b took about as much time as they did.
	executions := d.all.levels[level].executions
	return 2*executions.Mean() >= b.timing.Mean() && 2*b.timing.Seconds >= executions.Seconds &&
		(b.finding.Cause != SlowWebhook || 2*writes.seats >= all.seats)
}

// culprit returns the user or group that fills the level, or "". What copies of
// top send counts in the whole, or a light client beside them would get the blame.
func (d diagnosis) culprit(level string) string {
	return dominantClient(d.usersOf(level), d.total(inLevel(level)).plus(d.tops[level]))
}

func (d diagnosis) usersOf(level string) map[string]demand {
	return d.group(func(t traffic) (string, bool) { return t.user, t.level == level && t.user != "" })
}

// addOwnLevel marks as full a level that keeps rejecting our own requests, which
// may be all that we learn of it.
func (d diagnosis) addOwnLevel() {
	rejected := map[string]float64{}
	for _, m := range d.rec.rejections() {
		if m.levelUID != "" {
			rejected[m.levelUID]++
		}
	}
	for _, uid := range largest(rejected, 1) {
		if rejected[uid] < fullRejections {
			return
		}
		levels, name := d.report.Levels, d.rec.levelName(uid)
		if name == "" && d.dumps > 0 {
			name = d.rec.snapshots[d.dumps-1].own.level
		}
		if name == "" && len(levels) > 0 && levels[0].Full {
			return // most likely the same level
		} else if name == "" {
			name = "UID " + uid
		}
		i := slices.IndexFunc(levels, func(l Level) bool { return l.Name == name })
		if i < 0 {
			i, levels = len(levels), append(levels, Level{Name: name})
		}
		levels[i].Full, levels[i].Rejected = true, max(levels[i].Rejected, int(rejected[uid]))
		slices.SortFunc(levels, compareTrouble)
		d.report.Levels = levels
	}
}

// fairnessOff reports whether the server runs without priority and fairness.
func (d diagnosis) fairnessOff() bool {
	return d.all.readings > 0 && d.dumps == 0 &&
		!slices.ContainsFunc(d.rec.readings, func(r reading) bool { return len(r.levels) > 0 })
}
