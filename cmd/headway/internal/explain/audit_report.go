package explain

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/mask"
)

const (
	// A read is polling once it was repeated this often, at least this
	// frequently. An informer lists again only when its watch fails.
	pollRepeats  = 5
	pollInterval = 2 * time.Minute
	// shownRows is the length of each table in a report.
	shownRows = 10
	// minCalm is how many seconds without trouble it takes to know a usual rate.
	minCalm = 30
)

// A sender is a client or a fleet, with its load for each operation.
type sender struct {
	client
	// members is 0 unless it is a fleet.
	members int
	loads   map[string]*load
}

// in sums up what s sent in a period.
func (s *sender) in(p period) Client {
	c := Client{User: mask.Text(s.user), Agent: mask.Text(s.agent), Members: s.members}
	most := 0
	for operation, l := range s.loads {
		n := l.requests.in(p)
		c.Requests += n
		c.Rejected += l.rejected.in(p)
		c.TimedOut += l.timedOut.in(p)
		if n > most || n == most && operation < c.Mostly {
			c.Mostly, most = operation, n
		}
	}
	c.Mostly = mask.Text(c.Mostly)
	return c
}

func (s *sender) requests(p period) (n int) {
	for _, l := range s.loads {
		n += l.requests.in(p)
	}
	return n
}

type senders map[client]*sender

func (all senders) add(key clientOperation, l *load) {
	if all[key.client] == nil {
		all[key.client] = &sender{client: key.client, loads: map[string]*load{}}
	}
	all[key.client].loads[key.operation.String()] = l
}

// busiestFirst orders them by their requests in a period.
func (all senders) busiestFirst(p period) []*sender {
	requests := make(map[*sender]int, len(all))
	for _, s := range all {
		requests[s] = s.requests(p)
	}
	return slices.SortedFunc(maps.Values(all), func(x, y *sender) int {
		// Of two names for the same clients, the one with their namespace is the more useful.
		return cmp.Or(requests[y]-requests[x], y.members-x.members, wildcardRank(x.user)-wildcardRank(y.user), cmp.Compare(x.user, y.user), cmp.Compare(x.agent, y.agent))
	})
}

func wildcardRank(user string) int { return strings.Count(user, ":*:") }

// senders returns the clients, busiest in p first, with each fleet in place of
// its members, and the fleet of each member. A fleet in which one member sends
// half of the load stays apart, so that the member is named.
func (a *auditTally) senders(p period) ([]*sender, map[client]client) {
	clients, fleets := senders{}, senders{}
	for key, row := range a.clients.rows {
		clients.add(key, &row.load)
	}
	for key, l := range a.fleets.rows {
		if members := a.members.rows[key.client]; members != nil && (len(*members) >= minFleet || strings.HasPrefix(key.user, nodePrefix) && len(*members) > 1) {
			fleets.add(key, l)
			fleets[key.client].members = len(*members)
		}
	}
	members := map[client][]client{}
	for c := range clients {
		for _, fleet := range fleetsOf(c) {
			members[fleet] = append(members[fleet], c)
		}
	}
	fleetOf := map[client]client{}
	for _, fleet := range fleets.busiestFirst(p) {
		total := fleet.requests(p)
		if slices.ContainsFunc(members[fleet.client], func(c client) bool {
			return clients[c] == nil || fleet.members >= minFleet && 2*clients[c].requests(p) > total
		}) {
			continue
		}
		for _, c := range members[fleet.client] {
			fleetOf[c] = fleet.client
			delete(clients, c)
		}
		clients[fleet.client] = fleet
	}
	return clients.busiestFirst(p), fleetOf
}

// An auditSummary is the report on a server's log, and what the diagnosis and the timeline need beside it.
type auditSummary struct {
	*Audit
	// level is the priority level with most rejections in an access log, or "".
	level string
	// stretches counts the separate times of trouble.
	stretches int
	// requests is the whole load over time, and busiest the first sender's.
	requests *history
	busiest  *sender
	zone     logs.Zone
}

// summary has a nil Audit if there was no record of a request. date gives a year to times without one.
func (a *auditTally) summary(date logs.Time) auditSummary {
	if a.requests.total == 0 {
		return auditSummary{}
	}
	trouble, stretches := worstPeriod(&a.trouble, a.requests.width())
	if steps := a.requests.steps; stretches > 0 {
		trouble.start = max(trouble.start, steps[0].start)
	}
	all, fleetOf := a.senders(trouble)
	audit := &Audit{
		Requests: a.requests.total, Rejected: a.rejected.total, TimedOut: a.timedOut.total, Queued: a.queued, MaxQueueSeconds: a.maxQueue.Seconds(),
		Senders: []Client{}, RejectedClients: []Client{}, Polling: top(a.polling(fleetOf)),
	}
	calm := 0.0
	if stretches > 0 {
		start := (logs.Time(trouble.start) * second).Near(date)
		audit.Trouble = &Trouble{Start: inZone(start, a.zone), Seconds: trouble.seconds(), Requests: a.requests.in(trouble)}
		for _, s := range a.requests.steps {
			if s.start < trouble.start || s.start >= trouble.end {
				calm += float64(a.requests.width())
			}
		}
		audit.Trouble.Whole = calm == 0
	}
	for _, s := range all {
		whole := s.in(period{})
		if whole.Rejected+whole.TimedOut > 0 {
			audit.RejectedClients = append(audit.RejectedClients, whole)
		}
		if c := s.in(trouble); c.Requests > 0 && len(audit.Senders) < shownRows {
			if calm >= minCalm {
				c.PerSecond, c.UsualPerSecond = float64(c.Requests)/trouble.seconds(), float64(whole.Requests-c.Requests)/calm
			}
			audit.Senders = append(audit.Senders, c)
		}
	}
	slices.SortStableFunc(audit.RejectedClients, func(x, y Client) int { return cmp.Or(y.Rejected-x.Rejected, y.TimedOut-x.TimedOut) })
	audit.RejectedClients = top(audit.RejectedClients)
	summary := auditSummary{Audit: audit, level: a.fullestLevel(), stretches: stretches, requests: &a.requests, zone: a.zone}
	if len(all) > 0 {
		summary.busiest = all[0]
	}
	return summary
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

// polling sums up, for each sender and operation, the paths that it read again and again.
func (a *auditTally) polling(fleetOf map[client]client) []Poll {
	sums := map[clientOperation]Poll{}
	for key, r := range a.reads.rows {
		if r.count < pollRepeats {
			continue
		}
		every := time.Duration(r.last-r.first) / time.Duration(r.count-1)
		if every > pollInterval {
			continue
		}
		by := clientOperation{cmp.Or(fleetOf[key.by.key.client], key.by.key.client), key.by.key.operation}
		p := sums[by]
		if p.Paths == 0 || cmp.Or(cmp.Compare(r.file, p.File), r.line-p.Line) < 0 {
			p.File, p.Line, p.EverySeconds = r.file, r.line, every.Seconds()
		}
		p.Paths++
		p.Requests += r.count
		sums[by] = p
	}
	polls := make([]Poll, 0, len(sums))
	for key, p := range sums {
		p.User, p.Agent, p.Operation = mask.Text(key.user), mask.Text(key.agent), mask.Text(key.operation.String())
		polls = append(polls, p)
	}
	slices.SortFunc(polls, func(x, y Poll) int {
		return cmp.Or(y.Requests-x.Requests, cmp.Compare(x.File, y.File), x.Line-y.Line, cmp.Compare(x.User, y.User))
	})
	return polls
}

func top[T any](rows []T) []T { return rows[:min(len(rows), shownRows)] }
