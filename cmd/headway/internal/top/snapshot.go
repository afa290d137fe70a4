package top

import (
	"cmp"
	"slices"
	"strings"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

// stalledAfter is how long a write executes before something must be holding it.
const stalledAfter = 2 * time.Second

// A snapshot sums up one dump of requests.
type snapshot struct {
	at     time.Time
	demand map[traffic]demand
	leases map[leaseCall]delay
	// skipped counts the rows that couldn't be read.
	skipped  int
	hasUsers bool
	// own is the request for this dump.
	own traffic
}

// traffic is the requests that differ only in their object.
type traffic struct {
	level, schema string
	// flow is set only if the dump has no users.
	user, flow     string
	verb, resource string
	lease          bool
	likeTop        likeness
}

func (t traffic) operation() string { return strings.TrimSpace(t.verb + " " + t.resource) }

func inLevel(level string) func(traffic) bool {
	return func(t traffic) bool { return t.level == level }
}

// sentBy matches what a user or group sends through a level.
func sentBy(client, level string) func(traffic) bool {
	return func(t traffic) bool { return t.level == level && belongsTo(t.user, client) }
}

// isWrite reports whether admission webhooks may see t.
func (t traffic) isWrite() bool {
	return slices.Contains([]string{"create", "update", "patch", "delete"}, t.verb)
}

// demand is what some requests take from a level.
type demand struct {
	requests, waiting int
	// seats are in use, stalledSeats among them. wantedSeats are waited for.
	seats, stalledSeats, wantedSeats int
	longest                          delay
}

func (d demand) plus(e demand) demand {
	return demand{
		d.requests + e.requests, d.waiting + e.waiting,
		d.seats + e.seats, d.stalledSeats + e.stalledSeats, d.wantedSeats + e.wantedSeats,
		d.longest.max(e.longest),
	}
}

// weight counts the queue too: fair queuing shares out the seats evenly, so a
// flood shows in who waits more than in who executes.
func (d demand) weight() int { return d.seats + d.wantedSeats }

// A delay is a request's time so far in the queue, and in a seat.
type delay struct{ queued, executing time.Duration }

func (d delay) max(e delay) delay {
	return delay{max(d.queued, e.queued), max(d.executing, e.executing)}
}

type leaseCall struct{ user, namespace, name, level string }

func newSnapshot(d *flowcontrol.Dump, at time.Time) snapshot {
	s := snapshot{
		at: at, demand: map[traffic]demand{}, leases: map[leaseCall]delay{},
		skipped: d.Skipped, hasUsers: d.Has("UserName"),
	}
	// The request for the dump is in the dump, and has only just started. So the
	// latest time there is the present by the server's clock, whatever ours says.
	var now time.Time
	for _, r := range d.Requests {
		now = slices.MaxFunc([]time.Time{now, r.Arrived, r.Started}, time.Time.Compare)
	}
	own, others := cutOwn(d.Requests)
	s.own = traffic{level: own.Level, schema: own.Schema, user: own.User}
	for _, r := range others {
		t := traffic{level: r.Level, schema: r.Schema, user: r.User, verb: r.Verb, resource: r.Resource, lease: r.IsLease(), likeTop: likenessOf(r)}
		if r.Subresource != "" {
			t.resource += "/" + r.Subresource
		}
		t.resource = cmp.Or(t.resource, r.Path)
		if !s.hasUsers {
			t.flow = r.Flow
		}
		if r.Level == flowcontrolv1.PriorityLevelConfigurationNameExempt {
			r.Seats = 1 // the server may estimate a list at 100 seats, but an exempt request uses none
		}
		one := demand{requests: 1, longest: delayOf(r, now)}
		if r.Waiting {
			one.waiting, one.wantedSeats = 1, r.Seats
		} else {
			one.seats = r.Seats
		}
		if t.isWrite() && one.longest.executing >= stalledAfter {
			one.stalledSeats = r.Seats
		}
		s.demand[t] = s.demand[t].plus(one)
		if t.lease {
			call := leaseCall{r.User, r.Namespace, r.Name, r.Level}
			s.leases[call] = s.leases[call].max(one.longest)
		}
	}
	return s
}

func delayOf(r flowcontrol.Request, now time.Time) (d delay) {
	dispatched := now
	if !r.Started.IsZero() {
		dispatched, d.executing = r.Started, now.Sub(r.Started)
	}
	if !r.Arrived.IsZero() && (r.Waiting || !r.Started.IsZero()) {
		d.queued = max(dispatched.Sub(r.Arrived), 0)
	}
	return d
}

// cutOwn takes the request for this dump out of it. Of the requests for a dump,
// it is the one that started last.
func cutOwn(requests []flowcontrol.Request) (own flowcontrol.Request, others []flowcontrol.Request) {
	at := -1
	for i, r := range requests {
		if r.Path == requestsDump.path() && !r.Waiting && !r.Started.Before(own.Started) {
			own, at = r, i
		}
	}
	if at < 0 {
		return own, requests
	}
	return own, slices.Delete(requests, at, at+1)
}
