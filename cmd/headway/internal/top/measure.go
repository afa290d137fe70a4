package top

import (
	"cmp"
	"maps"
	"slices"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

const (
	// A level is full if it rejects this many requests, makes them wait this long
	// on average, or makes one wait this long. Less is a burst, which queues are for.
	fullRejections = 3
	fullMeanWait   = 250 * time.Millisecond
	fullWait       = time.Second
	// It is also full if it has a queue in three readings of four, and in this many.
	fullReadings = 3

	// slowLease is a tenth of the 10 s that leader election allows a renewal.
	slowLease = time.Second

	// A table has at most mostRows rows, and a cell lists at most mostListed names.
	mostRows, mostListed = 20, 3
)

// measures holds the sums of a recording.
type measures struct {
	servers map[serverID]*tally
	// all pools the servers' counts, which suits means but not rates.
	all tally
	// demand leaves out what copies of top send. That is in tops, by level.
	demand map[traffic]demand
	tops   map[string]demand
	// logins holds, for each user who runs top, one of its requests.
	logins map[string]traffic
	leases map[leaseCall]delay
	dumps  int
}

// A tally adds up readings.
type tally struct {
	readings int
	span     time.Duration
	levels   map[string]levelTally
	// rejectedSchemas is by level, then by FlowSchema.
	rejectedSchemas map[string]map[string]float64
	throttled       map[string]float64
	leaseRejections float64
	// loadRejections leaves out the 429s to requests that top sends.
	loadRejections float64
	answered       map[flowcontrol.Answer]float64
	webhooks       map[string]flowcontrol.Timing
	etcd           flowcontrol.Timing
}

type levelTally struct {
	limit, seats, waiting, rejected float64
	// most is the largest number of seats and waiting requests in one reading.
	most              float64
	queued            int // readings with a queue
	waits, executions flowcontrol.Timing
}

func newTally() tally {
	return tally{
		levels: map[string]levelTally{}, rejectedSchemas: map[string]map[string]float64{},
		throttled: map[string]float64{}, answered: map[flowcontrol.Answer]float64{}, webhooks: map[string]flowcontrol.Timing{},
	}
}

func (t *tally) add(r reading, ownLevel string) {
	t.readings++
	t.span += r.span
	for name, o := range r.levels {
		if name == ownLevel && o.Seats == 1 && o.Waiting == 0 {
			o.Seats = 0 // the one seat in use is that of our own request
		}
		l := t.levels[name]
		l.limit, l.seats, l.waiting = o.Limit, l.seats+o.Seats, l.waiting+o.Waiting
		l.most = max(l.most, o.Seats+o.Waiting)
		if o.Waiting > 0 {
			l.queued++
		}
		l.waits, l.executions = l.waits.Plus(r.counts.Waits[name]), l.executions.Plus(r.counts.Executions[name])
		t.levels[name] = l
	}
	for key, n := range r.counts.Rejected {
		l := t.levels[key.Level]
		l.rejected += n
		t.levels[key.Level] = l
		if t.rejectedSchemas[key.Level] == nil {
			t.rejectedSchemas[key.Level] = map[string]float64{}
		}
		t.rejectedSchemas[key.Level][key.Schema] += n
	}
	for op, n := range r.counts.Throttled {
		t.throttled[operationName(op.Verb, op.Resource, op.Subresource)] += n
		if !isLikeTops(op) {
			t.loadRejections += n
		}
		if op.Resource == "leases" && op.Verb != "LIST" && op.Verb != "WATCH" {
			t.leaseRejections += n
		}
	}
	for answer, n := range r.counts.Answered {
		t.answered[answer] += n
	}
	for name, timing := range r.counts.Webhooks {
		t.webhooks[name] = t.webhooks[name].Plus(timing)
	}
	// A list takes as long as it is large, so only calls for one key show etcd's health.
	for _, op := range []string{"get", "create", "update", "delete"} {
		t.etcd = t.etcd.Plus(r.counts.Etcd[op])
	}
}

func (rec *recording) measure() *measures {
	m := &measures{
		servers: map[serverID]*tally{}, all: newTally(),
		demand: map[traffic]demand{}, leases: map[leaseCall]delay{}, dumps: len(rec.snapshots),
	}
	mixed := rec.mixedServers()
	for _, r := range rec.readings {
		if mixed[r.server] {
			r.counts, r.span = flowcontrol.Counters{}, 0
		}
		if m.servers[r.server] == nil {
			t := newTally()
			m.servers[r.server] = &t
		}
		own := rec.levelName(r.ownLevelUID)
		m.servers[r.server].add(r, own)
		m.all.add(r, own)
	}
	byUser := map[string]bool{}
	for _, schema := range rec.schemas {
		method := schema.Spec.DistinguisherMethod
		byUser[schema.Name] = method != nil && method.Type == flowcontrolv1.FlowDistinguisherMethodByUserType
	}
	for _, s := range rec.snapshots {
		for t, d := range s.demand {
			if t.flow != "" && byUser[t.schema] {
				t.user = t.flow
			}
			m.demand[t] = m.demand[t].plus(d)
		}
		for call, d := range s.leases {
			m.leases[call] = m.leases[call].max(d)
		}
	}
	m.setTopsAside(rec.snapshots)
	return m
}

// mixedServers returns the IDs whose counts fell. Several processes hide behind
// such an ID, so a rise in its counts means nothing either.
func (rec *recording) mixedServers() map[serverID]bool {
	mixed := map[serverID]bool{}
	for _, r := range rec.readings {
		if r.fell {
			mixed[r.server] = true
		}
	}
	return mixed
}

// levels takes each level from the apiserver where it is worst. A client keeps
// to one connection, so its flood fills one apiserver and a mean would hide it.
func (m *measures) levels() []Level {
	worst := map[string]Level{}
	for _, id := range slices.Sorted(maps.Keys(m.servers)) {
		t := m.servers[id]
		for name := range t.levels {
			if l, other := t.level(name), worst[name]; other.Name == "" || compareTrouble(l, other) <= 0 {
				worst[name] = l
			}
		}
	}
	for name, d := range m.group(func(t traffic) (string, bool) { return t.level, true }) {
		l, counted := worst[name]
		if !counted || name == flowcontrolv1.PriorityLevelConfigurationNameExempt {
			l.Name, l.Seats = name, m.mean(d.seats)
		}
		l.Waiting = max(l.Waiting, m.mean(d.waiting))
		l.LongestWaitSeconds = d.longest.queued.Seconds()
		l.Full = l.Full || d.longest.queued >= fullWait
		worst[name] = l
	}
	return append([]Level{}, slices.SortedFunc(maps.Values(worst), compareTrouble)...)
}

func (t *tally) level(name string) Level {
	sums, n := t.levels[name], float64(t.readings)
	l := Level{
		Name: name, Limit: sums.limit, Seats: sums.seats / n, Waiting: sums.waiting / n,
		WaitSeconds: sums.waits.Mean(), Rejected: int(sums.rejected),
	}
	if name == flowcontrolv1.PriorityLevelConfigurationNameExempt {
		l.Limit, l.Seats = 0, 0 // the server reports both, but this level takes no seats
	}
	if t.span > 0 {
		l.PerSecond, l.RejectedPerSecond = sums.executions.Count/t.span.Seconds(), sums.rejected/t.span.Seconds()
	}
	l.Full = l.Rejected >= fullRejections || l.WaitSeconds >= fullMeanWait.Seconds() ||
		sums.queued >= fullReadings && 4*sums.queued >= 3*t.readings
	return l
}

// compareTrouble sorts the more troubled level first.
func compareTrouble(a, b Level) int {
	key := func(l Level) []float64 {
		var full, used float64
		if l.Full {
			full = 1
		}
		if l.Limit > 0 {
			used = l.Seats / l.Limit
		}
		return []float64{full, l.RejectedPerSecond, l.Waiting, used, l.Seats}
	}
	return cmp.Or(slices.Compare(key(b), key(a)), cmp.Compare(a.Name, b.Name))
}

// group adds up the demand under each name that key gives and accepts.
func (m *measures) group(key func(traffic) (string, bool)) map[string]demand {
	groups := map[string]demand{}
	for t, d := range m.demand {
		if name, ok := key(t); ok {
			groups[name] = groups[name].plus(d)
		}
	}
	return groups
}

// total adds up the demand of the traffic that matches.
func (m *measures) total(match func(traffic) bool) demand {
	return m.group(func(t traffic) (string, bool) { return "", match(t) })[""]
}

// overstated reports whether the dumps show far more requests in a level than the
// metrics ever did. The server doesn't escape a path in its dump, so a client can
// add rows in another's name, but it can't add to the metrics.
func (m *measures) overstated(level string) bool {
	const chance = 10 // requests, by which two moments may differ
	sums, counted := m.all.levels[level]
	return counted && level != flowcontrolv1.PriorityLevelConfigurationNameExempt && m.mean(m.total(inLevel(level)).requests) > 2*sums.most+chance
}

func (m *measures) mean(sum int) float64 { return float64(sum) / float64(max(m.dumps, 1)) }

// ranked returns up to n keys, those with the highest score first.
func ranked[V demand | float64 | flowcontrol.Timing](table map[string]V, n int, score func(V) float64) []string {
	keys := slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(cmp.Compare(score(table[b]), score(table[a])), cmp.Compare(a, b))
	})
	return keys[:min(len(keys), n)]
}

func heaviest(groups map[string]demand, n int) []string {
	return ranked(groups, n, func(d demand) float64 { return float64(d.weight()) })
}

func largest(counts map[string]float64, n int) []string {
	return ranked(counts, n, func(count float64) float64 { return count })
}

func (m *measures) clients() []Client {
	users := m.group(func(t traffic) (string, bool) { return t.user, t.user != "" })
	everyone := m.total(func(traffic) bool { return true })
	clients := []Client{}
	for _, user := range heaviest(users, mostRows) {
		top := func(n int, field func(traffic) string) []string {
			return heaviest(m.group(func(t traffic) (string, bool) { return field(t), t.user == user }), n)
		}
		d := users[user]
		clients = append(clients, Client{
			User:  user,
			Level: top(1, func(t traffic) string { return t.level })[0], Schema: top(1, func(t traffic) string { return t.schema })[0],
			Seats: m.mean(d.seats), Waiting: m.mean(d.waiting), Share: float64(d.weight()) / float64(everyone.weight()),
			Operations: top(mostListed, traffic.operation),
		})
	}
	return clients
}

func (m *measures) leasesAtRisk(levels []Level) []Lease {
	leases := []Lease{}
	for call, d := range m.leases {
		if d.queued+d.executing >= slowLease || slices.ContainsFunc(levels, func(l Level) bool { return l.Full && l.Name == call.level }) {
			leases = append(leases, Lease{call.namespace, call.name, call.user, call.level, d.queued.Seconds(), d.executing.Seconds()})
		}
	}
	slices.SortFunc(leases, func(a, b Lease) int {
		return cmp.Or(cmp.Compare(b.WaitSeconds+b.ExecutingSeconds, a.WaitSeconds+a.ExecutingSeconds),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.User, b.User))
	})
	return leases[:min(len(leases), mostRows)]
}

func (m *measures) rejected() (list []Rejected) {
	for _, op := range largest(m.all.throttled, mostRows) {
		list = append(list, Rejected{op, int(m.all.throttled[op])})
	}
	return list
}
