package top

import (
	"slices"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

// During an incident several people run top, often under one login. The dumps
// have no user agent, so their requests are recognised by what they ask for.

// A likeness says how a request resembles those of top.
type likeness int

const (
	unlikeTop likeness = iota
	// readsDump marks its user as one who runs top.
	readsDump
	// pollsLikeTop reads the metrics or the flow-control objects, as monitoring also does.
	pollsLikeTop
	// watchesLikeTop starts a watch on all namespaces, as controllers also do.
	watchesLikeTop
)

// pollFlood is the number of polls in flight from which a user who doesn't run top counts as load.
const pollFlood = 5

func likenessOf(r flowcontrol.Request) likeness {
	switch {
	case r.Path == requestsDump.path(), r.Path == levelsDump.path():
		return readsDump
	case r.Path == metrics.path(), r.Verb == "list" && (r.Path == flowSchemas.path() || r.Path == priorityLevels.path()):
		return pollsLikeTop
	case r.Verb == "watch" && r.Namespace == "" && r.Name == "":
		return watchesLikeTop
	}
	return unlikeTop
}

// isLikeTops reports whether op, from the metrics, is of a kind that top sends.
func isLikeTops(op flowcontrol.Operation) bool {
	if op.Resource == "" {
		return slices.Contains([]string{metrics.path(), requestsDump.path(), levelsDump.path()}, op.Subresource)
	}
	return op.Verb == "WATCH" || op.Verb == "LIST" && (op.Resource == "flowschemas" || op.Resource == "prioritylevelconfigurations")
}

// setTopsAside moves what copies of top send from m.demand to m.tops. Whatever
// else their users send still counts.
func (m *measures) setTopsAside(snapshots []snapshot) {
	m.tops, m.logins = map[string]demand{}, map[string]traffic{}
	for _, s := range snapshots {
		if s.own.user != "" {
			m.logins[s.own.user] = s.own
		}
	}
	for t := range m.demand {
		if t.likeTop == readsDump {
			m.logins[t.user] = t
		}
	}
	byUser := func(like likeness) map[string]demand {
		return m.group(func(t traffic) (string, bool) { return t.user, t.likeTop == like })
	}
	dumps, polls, watches := byUser(readsDump), byUser(pollsLikeTop), byUser(watchesLikeTop)
	for t, d := range m.demand {
		_, ours := m.logins[t.user]
		switch t.likeTop {
		case unlikeTop:
			ours = false
		case pollsLikeTop:
			ours = ours || m.mean(polls[t.user].requests) < pollFlood
		case watchesLikeTop:
			copies := 1 + m.mean(dumps[t.user].requests)
			ours = ours && m.mean(watches[t.user].requests) <= copies*mostWatches
		}
		if ours {
			m.tops[t.level] = m.tops[t.level].plus(d)
			delete(m.demand, t)
		}
	}
}

// clearLevelsOfTops returns the full levels whose load is mostly copies of top.
// Such a level stays full only if it holds up another client.
func (d diagnosis) clearLevelsOfTops() (names []string) {
	levels := d.report.Levels
	for i, l := range levels {
		others := d.total(inLevel(l.Name))
		// A level without a queue may be so small that each dump shows only its own request.
		rejectsOnlyTops := l.Rejected > 0 && len(d.all.throttled) > 0 && d.all.loadRejections == 0 && others.requests == 0
		if !l.Full || d.dumps == 0 || !rejectsOnlyTops && d.tops[l.Name].weight() <= 2*others.weight() {
			continue
		}
		if l.Rejected > 0 && (d.all.span == 0 || d.rec.needsLevelsDump() || d.all.loadRejections >= fullRejections) {
			continue // the dumps can't show a client that is only rejected
		}
		names = append(names, l.Name)
		levels[i].Full = others.longest.queued >= fullWait
	}
	slices.SortFunc(levels, compareTrouble)
	return names
}
