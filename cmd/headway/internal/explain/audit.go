package explain

import (
	"hash/maphash"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

const (
	maxClients = 1024
	maxFleets  = 2 * maxClients
	maxReads   = 4096
)

type client struct{ user, agent string }

func (c client) own() client { return client{own(c.user), own(c.agent)} }

type clientOperation struct {
	client
	operation message.Operation
}

func (k clientOperation) own() clientOperation {
	return clientOperation{k.client.own(), ownOperation(k.operation)}
}

// A load is the requests of a client, a fleet or the whole log.
type load struct{ requests, rejected, timedOut history }

func (l *load) add(at logs.Time, kind message.Kind) {
	l.requests.add(at)
	switch kind {
	case message.Rejected:
		l.rejected.add(at)
	case message.TimedOut:
		l.timedOut.add(at)
	}
}

func (l *load) weight() int { return l.requests.total + l.rejected.total + l.timedOut.total }

type clientRow struct {
	load
	key clientOperation
	// fleets are the rows that count its requests too. They are looked up
	// again once their ranking has dropped any.
	fleets      []*load
	fleetsDrops int
}

// A read is a path that one client reads.
type read struct {
	by   *clientRow
	path string
}

type repeats struct {
	count       int
	first, last logs.Time
	file        string
	line        int
}

// An auditTally is all that is remembered of a server's records of requests.
type auditTally struct {
	load
	// trouble has the requests that were rejected, timed out or waited long.
	trouble  history
	queued   int
	maxQueue time.Duration

	clients ranking[clientOperation, clientRow]
	fleets  ranking[clientOperation, load]
	// members has a hash of each user in a fleet.
	members ranking[client, map[uint64]bool]
	seed    maphash.Seed
	reads   ranking[read, repeats]
	// levels counts the rejections in each priority level.
	levels ranking[string, int]
	// zone is that of the log's times, if it gives one.
	zone logs.Zone
}

func newAuditTally() auditTally {
	return auditTally{
		levels:  ranking[string, int]{limit: maxLevels, own: own, weight: func(n *int) int { return *n }},
		clients: ranking[clientOperation, clientRow]{limit: maxClients, own: clientOperation.own, weight: (*clientRow).weight},
		fleets:  ranking[clientOperation, load]{limit: maxFleets, own: clientOperation.own, weight: (*load).weight},
		members: ranking[client, map[uint64]bool]{limit: maxFleets, own: client.own, weight: func(m *map[uint64]bool) int { return len(*m) }},
		seed:    maphash.MakeSeed(),
		reads: ranking[read, repeats]{
			limit: maxReads, weight: func(r *repeats) int { return r.count },
			own: func(k read) read { return read{k.by, own(k.path)} },
		},
	}
}

// count adds a request to the loads and to the polling.
func (a *auditTally) count(s *sighting, r *message.Request) {
	key, at := clientOperation{client{r.User, r.Agent}, r.Operation}, s.stamp.Time
	row := a.clients.row(key)
	if isNew := row.requests.total == 0; isNew || row.fleetsDrops != a.fleets.drops {
		row.key = key.own()
		a.joinFleets(row)
	}
	a.add(at, r.Kind)
	row.add(at, r.Kind)
	for _, fleet := range row.fleets {
		fleet.add(at, r.Kind)
	}
	if at != 0 {
		a.zone = s.stamp.Zone
	}
	if r.Kind == message.Rejected || r.Kind == message.TimedOut || r.Queued >= longQueue {
		a.trouble.add(at)
	}
	if r.Kind == message.Rejected && r.Level != "" {
		*a.levels.row(r.Level)++
	}
	if r.Queued > 0 {
		a.queued++
		a.maxQueue = max(a.maxQueue, r.Queued)
	}
	if r.Repeatable {
		p := a.reads.row(read{row, r.Path})
		if p.count++; p.count == 1 {
			p.first, p.file, p.line = at, s.file, s.line
		}
		p.first, p.last = min(p.first, at), max(p.last, at)
	}
}

func (a *auditTally) joinFleets(row *clientRow) {
	row.fleets, row.fleetsDrops = row.fleets[:0], a.fleets.drops
	for _, fleet := range fleetsOf(row.key.client) {
		row.fleets = append(row.fleets, a.fleets.row(clientOperation{fleet, row.key.operation}))
		members := a.members.row(fleet)
		if *members == nil {
			*members = map[uint64]bool{}
		}
		if len(*members) < maxMembers {
			(*members)[maphash.String(a.seed, row.key.user)] = true
		}
	}
}

func (t *tally) addRequest(s *sighting, r *message.Request) {
	if r.Cut {
		t.cutEvents++
	}
	if r.Path == "" {
		return
	}
	t.noteDate(s.stamp.Time)
	t.audit.count(s, r)
	if r.Kind == message.None && r.Queued < longQueue {
		return
	}
	// An event may hold a whole Secret, so none of it is quoted as it stands.
	seen := *s
	request := " for " + own(r.Operation.Verb) + " " + own(r.Path) + " from " + own(r.User) + " (" + own(r.Agent) + ")"
	seen.Event, seen.text, seen.pod = r.Event, "429"+request, own(seen.pod)
	switch r.Kind {
	case message.None:
		seen.Kind, seen.text = message.LeaseTimeout, english.Duration(r.Queued)+" in the server's queue"+request
	case message.TimedOut:
		seen.text = "504" + request
		t.add(&seen)
		if r.Queued < longQueue {
			return // a slow etcd or webhook is no throttle, so it doesn't explain a lost lease
		}
		seen.Kind = message.LeaseTimeout
	default:
		t.add(&seen)
	}
	if seen.Lease = r.ElectionLease(); seen.Lease != "" && r.Kind != message.Foreign429 {
		t.witnesses.add(seen.cell(0), theServer)
	}
}
