package explain

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

const (
	maxClients = 1024
	maxReads   = 4096
	// A read is polling once it was repeated this often, at least this
	// frequently. An informer lists again only when its watch fails.
	pollRepeats  = 5
	pollInterval = 2 * time.Minute
	// shownRows is the length of each table in a report.
	shownRows = 10
)

type client struct{ user, agent string }

type clientOperation struct {
	client
	operation message.Operation
}

func (k clientOperation) own() clientOperation {
	return clientOperation{client{own(k.user), own(k.agent)}, ownOperation(k.operation)}
}

// A read is a path that one client reads. node tells kubelets apart.
type read struct {
	by         *clientRow
	node, path string
}

type clientRow struct {
	load
	key clientOperation
}

type load struct{ requests, rejected int }

type repeats struct {
	count       int
	first, last logs.Time
	file        string
	line        int
}

type auditTally struct {
	load
	queued   int
	maxQueue time.Duration
	clients  ranking[clientOperation, clientRow]
	reads    ranking[read, repeats]
	// levels counts the rejections in each priority level.
	levels ranking[string, int]
}

func newAuditTally() auditTally {
	return auditTally{
		levels: ranking[string, int]{limit: maxLevels, own: own, weight: func(n *int) int { return *n }},
		clients: ranking[clientOperation, clientRow]{
			limit: maxClients, own: clientOperation.own, weight: func(c *clientRow) int { return c.requests + c.rejected },
		},
		reads: ranking[read, repeats]{
			limit: maxReads, weight: func(r *repeats) int { return r.count },
			own: func(k read) read { return read{k.by, own(k.node), own(k.path)} },
		},
	}
}

func (t *tally) addRequest(s *sighting, r *message.Request) {
	a := &t.audit
	key := clientOperation{client{r.User, r.Agent}, r.Operation}
	node := ""
	if strings.HasPrefix(r.User, "system:node:") {
		node, key.user = r.User, "system:node:*" // one kubelet sends little, but all of them can be the main load
	}
	row := a.clients.row(key)
	if row.requests == 0 {
		row.key = key.own()
	}
	a.requests++
	row.requests++
	if r.Queued > 0 {
		a.queued++
		a.maxQueue = max(a.maxQueue, r.Queued)
	}
	if r.Repeatable {
		p := a.reads.row(read{row, node, r.Path})
		if p.count++; p.count == 1 {
			p.first, p.file, p.line = s.stamp.Time, s.file, s.line
		}
		p.first, p.last = min(p.first, s.stamp.Time), max(p.last, s.stamp.Time)
	}
	if r.Kind == message.None && r.Queued < longQueue {
		return
	}
	// An event may hold a whole Secret, so none of it is quoted as it stands.
	seen := *s
	request := " for " + own(r.Operation.Verb) + " " + own(r.Path) + " from " + own(r.User) + " (" + own(r.Agent) + ")"
	seen.Event, seen.text, seen.pod = r.Event, "429"+request, own(seen.pod)
	if r.Kind == message.None {
		seen.Kind, seen.text = message.LeaseTimeout, english.Duration(r.Queued)+" in the server's queue"+request
	} else {
		t.add(&seen)
	}
	if seen.Lease = r.ElectionLease(); seen.Lease != "" && r.Kind != message.Foreign429 {
		t.noteDate(seen.stamp.Time)
		t.witnesses.add(seen.cell(0), theServer)
	}
	if r.Kind == message.Rejected {
		a.rejected++
		row.rejected++
		if r.Level != "" {
			*a.levels.row(r.Level)++
		}
	}
}

// fullestLevel returns the priority level with the most rejections, or "".
func (a *auditTally) fullestLevel() (name string) {
	most := 0
	for level, n := range a.levels.rows {
		if *n > most || *n == most && level < name {
			name, most = level, *n
		}
	}
	return mask.Text(name)
}

// report returns nil if there was no audit event.
func (a *auditTally) report() *Audit {
	if a.requests == 0 {
		return nil
	}
	clients := a.byClient()
	slices.SortFunc(clients, func(x, y Client) int {
		return cmp.Or(y.Requests-x.Requests, cmp.Compare(x.User, y.User), cmp.Compare(x.Agent, y.Agent))
	})
	rejected := slices.DeleteFunc(slices.Clone(clients), func(c Client) bool { return c.Rejected == 0 })
	slices.SortStableFunc(rejected, func(x, y Client) int { return y.Rejected - x.Rejected })
	audit := &Audit{
		Requests: a.requests, Rejected: a.rejected, Queued: a.queued, MaxQueueSeconds: a.maxQueue.Seconds(),
		Senders: top(clients), RejectedClients: top(rejected), Polling: top(a.polling()),
	}
	for _, list := range [][]Client{audit.Senders, audit.RejectedClients} {
		for i := range list {
			maskAll(&list[i].User, &list[i].Agent, &list[i].Mostly)
		}
	}
	for i := range audit.Polling {
		maskAll(&audit.Polling[i].User, &audit.Polling[i].Agent, &audit.Polling[i].Operation)
	}
	return audit
}

func maskAll(texts ...*string) {
	for _, text := range texts {
		*text = mask.Text(*text)
	}
}

func (a *auditTally) byClient() []Client {
	type sum struct {
		load
		mostly string
		most   int
	}
	sums := map[client]sum{}
	for key, row := range a.clients.rows {
		s := sums[key.client]
		s.requests += row.requests
		s.rejected += row.rejected
		if name := key.operation.String(); row.requests > s.most || row.requests == s.most && name < s.mostly {
			s.mostly, s.most = name, row.requests
		}
		sums[key.client] = s
	}
	clients := make([]Client, 0, len(sums))
	for c, s := range sums {
		clients = append(clients, Client{c.user, c.agent, s.requests, s.rejected, s.mostly})
	}
	return clients
}

// polling sums up, for each client and operation, the paths that it read again and again.
func (a *auditTally) polling() []Poll {
	sums := map[clientOperation]Poll{}
	for key, r := range a.reads.rows {
		if r.count < pollRepeats {
			continue
		}
		every := time.Duration(r.last-r.first) / time.Duration(r.count-1)
		if every > pollInterval {
			continue
		}
		p := sums[key.by.key]
		if p.Paths == 0 || cmp.Or(cmp.Compare(r.file, p.File), r.line-p.Line) < 0 {
			p.File, p.Line, p.EverySeconds = r.file, r.line, every.Seconds()
		}
		p.Paths++
		p.Requests += r.count
		sums[key.by.key] = p
	}
	polls := make([]Poll, 0, len(sums))
	for key, p := range sums {
		p.User, p.Agent, p.Operation = key.user, key.agent, key.operation.String()
		polls = append(polls, p)
	}
	slices.SortFunc(polls, func(x, y Poll) int {
		return cmp.Or(y.Requests-x.Requests, cmp.Compare(x.File, y.File), x.Line-y.Line)
	})
	return polls
}

func top[T any](rows []T) []T { return rows[:min(len(rows), shownRows)] }
