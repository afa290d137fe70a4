package quota

import (
	"maps"
	"time"

	"github.com/headway/headway"
)

// The script has the same bounds.
const (
	maxPause  = time.Hour
	maxPauses = 1024
)

// maxKey bounds a pause's names, one of which a server chooses.
const maxKey = 1024

// pauses is this process's copy of the stored pauses, on its own clock.
type pauses map[headway.PauseKey]pause

type pause struct {
	until time.Time
	// end is the stored end that until was worked out from. Working it out at every
	// exchange would make it creep.
	end    int64
	unsent bool
}

// A notice is a pause on its way to or from the store. It carries the time left,
// so that no two clocks are ever compared.
type notice struct {
	key   headway.PauseKey
	left  time.Duration
	until time.Time // to the store: what left was worked out from
	end   int64     // from the store: the score
}

// add records a pause of this process, and reports whether it is news.
func (all pauses) add(now time.Time, key headway.PauseKey, until time.Time) bool {
	if until.Sub(now) > maxPause {
		until = now.Add(maxPause)
	}
	known, ok := all[key]
	if !until.After(latest(known.until, now)) || !ok && len(all) >= maxPauses || len(key.Host)+len(key.Quota)+len(key.Operation) > maxKey {
		return false
	}
	all[key] = pause{until: until, unsent: true}
	return true
}

func (all pauses) unsent(now time.Time) []notice {
	var notices []notice
	for key, p := range all {
		if p.unsent && p.until.After(now) {
			notices = append(notices, notice{key: key, left: p.until.Sub(now), until: p.until})
		}
	}
	return notices
}

// merge takes in the store's answer to sent. Our copy of a pause may end up to
// lag later than the store's.
func (all pauses) merge(now time.Time, sent, stored []notice, lag time.Duration) {
	all.expire(now)
	for _, n := range sent {
		if p, ok := all[n.key]; ok && p.until.Equal(n.until) {
			all[n.key] = pause{until: p.until}
		}
	}
	held := make(map[headway.PauseKey]time.Duration, len(stored))
	for _, n := range stored {
		held[n.key] = n.left
		if p := all[n.key]; p.end != n.end {
			all[n.key] = pause{until: latest(p.until, now.Add(n.left)), end: n.end, unsent: p.unsent}
		}
	}
	// A store that restarted or failed over has lost pauses. Put them back, for the
	// next process that starts.
	for key, p := range all {
		if p.until.Sub(now) > held[key]+lag {
			p.unsent = true
			all[key] = p
		}
	}
}

func (all pauses) expire(now time.Time) {
	maps.DeleteFunc(all, func(_ headway.PauseKey, p pause) bool { return !p.until.After(now) })
}
