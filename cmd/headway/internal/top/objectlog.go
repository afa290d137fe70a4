package top

import (
	"time"

	"github.com/headway/headway/internal/objectstate"
)

const (
	// fewestRepeats tells a loop from a change that was undone once.
	fewestRepeats = 3
	// sureRepeats is a loop however short the time in which they arrived.
	sureRepeats = 50

	// A heartbeat changes only timestamps, so such writes are a loop only above
	// these rates. They are a little over 2 and 5 a second, which allows for jitter.
	heartbeatRate, leaseRate = 2.25, 5.5

	// mostNames bounds the fields, and the managers, that are kept for one object.
	mostNames = 20
)

// An objectLog sums up the versions of one object that a watch sent.
type objectLog struct {
	history     objectstate.History
	versions    int
	first, last time.Duration
	// repeats counts versions with a state that the object had just had, and
	// returns those of them in which a field went back to an earlier value.
	repeats, returns int
	// fields and managers count the repeats in which each had a part.
	fields, managers map[string]float64
}

// add takes the next version, and when it came. It skips one that can't be read.
func (o *objectLog) add(object []byte, at time.Duration) {
	state, err := objectstate.Read(object, time.Now())
	if err != nil {
		return
	}
	change := o.history.Add(state)
	switch change.Kind {
	case objectstate.Unchanged:
		return
	case objectstate.First:
		o.versions, o.first, o.repeats, o.returns = 0, at, 0, 0
		o.fields, o.managers = map[string]float64{}, map[string]float64{}
	case objectstate.Progress:
	case objectstate.Returned, objectstate.Timestamps, objectstate.Rewritten:
		o.repeats++
		if change.Kind == objectstate.Returned {
			o.returns++
		}
		countNames(o.fields, change.Paths)
		countNames(o.managers, change.Managers)
	}
	o.versions, o.last = o.versions+1, at
}

func countNames(counts map[string]float64, names []string) {
	for _, name := range names {
		if counts[name] > 0 || len(counts) < mostNames {
			counts[name]++
		}
	}
}

// mostFrequent never returns nil, so that the JSON has a list.
func mostFrequent(counts map[string]float64) []string {
	return append([]string{}, largest(counts, mostNames)...)
}

// rate is the versions a second.
func (o *objectLog) rate() float64 {
	return float64(max(o.versions-1, 0)) / max(o.last-o.first, time.Millisecond).Seconds()
}

// lasts tells steady writes from a burst, such as the few that start a Pod.
func (o *objectLog) lasts(watched time.Duration) bool {
	return o.versions > fewestRepeats && 2*(o.last-o.first) >= watched || o.repeats >= sureRepeats
}

// loops reports whether at least two writes in three repeat a state, and too often for a heartbeat.
func (o *objectLog) loops(res resource) bool {
	switch {
	case o.repeats < fewestRepeats, 3*o.repeats < 2*(o.versions-1):
		return false
	case o.returns >= fewestRepeats:
		return true
	case res.isLeases():
		return o.rate() > leaseRate
	}
	return o.rate() > heartbeatRate
}
