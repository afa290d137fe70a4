package metrics

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
)

// maxText bounds one name or explanation in a report, in bytes.
const maxText = 512

// seconds is a duration that is a number in JSON, and has a unit on the page.
type seconds float64

func inSeconds(d time.Duration) seconds { return seconds(d.Seconds()) }

func (s seconds) duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

func (s seconds) String() string {
	if d := s.duration(); d <= 0 || d >= time.Millisecond {
		return english.Duration(d.Round(time.Millisecond))
	}
	return "<1 ms"
}

// A report is the debug page's content, and its JSON form.
type report struct {
	Time    time.Time `json:"time"`
	Verdict verdict   `json:"verdict"`
	Shadow  bool      `json:"shadow"`
	// Gain is what pacing would improve. It is set only in shadow mode.
	Gain string `json:"gain,omitempty"`
	// Waiting has the longest wait first.
	Waiting    []waiting         `json:"waiting"`
	Lanes      []lane            `json:"lanes"`
	Total      counts            `json:"total"`
	Classes    []counts          `json:"classes"`
	Operations []counts          `json:"operations"`
	Waste      wasteReport       `json:"waste"`
	Loops      []loop            `json:"loops"`
	History    []interval        `json:"history"`
	Caches     []cacheAge        `json:"caches"`
	Refusals   map[string]uint64 `json:"guardRefusals"`
	Policy     string            `json:"policy"`
}

// waiting describes an operation that has waiters, or is paused.
type waiting struct {
	Host        string  `json:"host"`
	Lane        string  `json:"lane"`
	Operation   string  `json:"operation"`
	Requests    int     `json:"requests"`
	LongestWait seconds `json:"longestWaitSeconds"`
	Why         string  `json:"why"`
	PausedFor   seconds `json:"pausedForSeconds"`
	PauseCause  string  `json:"pausedBecause"`
	heldBy
}

// heldBy is the cause of an operation's waits or rejections.
type heldBy struct {
	Cause string `json:"cause,omitempty"`
	What  string `json:"heldBy,omitempty"`
	Next  string `json:"next,omitempty"`
}

type load struct {
	Limit    int `json:"limit"`
	InFlight int `json:"inFlight"`
	Waiting  int `json:"waiting"`
}

type lane struct {
	Host string `json:"host"`
	Name string `json:"lane"`
	load
	LimitReason string      `json:"limitReason"`
	Operations  []operation `json:"operations"`
}

type operation struct {
	Name string `json:"name"`
	load
	Latency  seconds `json:"latencySeconds"`
	Unloaded seconds `json:"unloadedSeconds"`
	heldBy
}

type counts struct {
	Name       string  `json:"name,omitempty"`
	Requests   uint64  `json:"requests"`
	Served     uint64  `json:"served"`
	Failed     uint64  `json:"failed"`
	Throttled  uint64  `json:"throttled"`
	Shed       uint64  `json:"shed"`
	Canceled   uint64  `json:"canceled"`
	Superseded uint64  `json:"superseded"`
	Sent       uint64  `json:"sent"`
	Retries    uint64  `json:"retries"`
	Rejected   uint64  `json:"rejected"`
	Pauses     uint64  `json:"pauses"`
	Waited     seconds `json:"waitedSeconds"`
	WouldQueue uint64  `json:"wouldQueue"`
	WouldRetry uint64  `json:"wouldRetry"`
	// MeanWire is of one attempt. Only operations have it.
	MeanWire seconds `json:"meanWireSeconds,omitempty"`
}

type interval struct {
	Start time.Time `json:"start"`
	load
	Sent         int     `json:"sent"`
	Rejected     int     `json:"rejected"`
	SlowestLease seconds `json:"slowestLeaseSeconds"`
}

type cacheAge struct {
	Name   string  `json:"name"`
	Listed bool    `json:"listed"`
	Age    seconds `json:"ageSeconds"`
}

func newReport(pacer *headway.Pacer, from *sources) *report {
	s := pacer.Stats()
	r := &report{
		Time: time.Now().UTC(), Shadow: s.Shadow, Total: newCounts("", s.Total),
		Refusals: from.refusals(), Policy: pacer.Policy().String(),
		// Lists are never null in the JSON.
		Waiting: []waiting{}, Lanes: []lane{}, Operations: []counts{}, History: []interval{}, Caches: []cacheAge{},
	}
	for _, l := range s.Lanes {
		r.addLane(l)
	}
	slices.SortStableFunc(r.Waiting, func(a, b waiting) int { return cmp.Compare(b.LongestWait, a.LongestWait) })
	slices.SortStableFunc(r.Lanes, func(a, b lane) int { return busierFirst(a.load, b.load) })
	for _, class := range []headway.Class{headway.Critical, headway.Normal, headway.Background} {
		r.Classes = append(r.Classes, newCounts(string(class), s.Classes[class]))
	}
	for name, n := range s.Operations {
		row, wire := newCounts(name, n), s.Wire[name]
		row.MeanWire = seconds(wire.Seconds / float64(max(wire.Count, 1)))
		r.Operations = append(r.Operations, row)
	}
	slices.SortFunc(r.Operations, func(a, b counts) int {
		return cmp.Or(cmp.Compare(b.Requests, a.Requests), cmp.Compare(a.Name, b.Name))
	})
	for _, i := range s.History {
		r.History = append(r.History, interval{i.Start.UTC(), load{i.Limit, i.InFlight, i.Waiting}, i.Sent, i.Rejected, inSeconds(i.SlowestLease)})
	}
	for _, name := range slices.Sorted(maps.Keys(from.caches)) {
		age, listed := from.caches[name]()
		r.Caches = append(r.Caches, cacheAge{name, listed, inSeconds(age)})
	}
	r.Waste, r.Loops = newWasteReport(&s), newLoops(s.Loops)
	r.Verdict = r.judge()
	if r.Shadow {
		r.Gain, r.Verdict.Next = gain(&s)
	}
	return r
}

func (r *report) addLane(s headway.LaneStats) {
	l := lane{Host: clean(hostName(s.Host), maxText), Name: laneName(s.Class), load: load{s.Limit, s.InFlight, s.Waiting}, LimitReason: s.LimitReason, Operations: []operation{}}
	for _, op := range s.Operations {
		name, held := clean(op.Name, maxText), heldBy{op.Cause.Kind, clean(op.Cause.What, maxText), op.Cause.Next}
		l.Operations = append(l.Operations, operation{name, load{op.Limit, op.InFlight, op.Waiting}, inSeconds(op.Latency), inSeconds(op.Unloaded), held})
		if op.Waiting == 0 && op.PausedUntil.IsZero() {
			continue
		}
		w := waiting{
			Host: l.Host, Lane: l.Name, Operation: name, heldBy: held,
			Requests: op.Waiting, LongestWait: inSeconds(op.LongestWait),
			PausedFor: inSeconds(max(op.PausedUntil.Sub(r.Time), 0)),
		}
		if op.Waiting > 0 {
			w.Why = fmt.Sprintf("held back for %v by %s", w.LongestWait, clean(op.Cause.What, maxText))
		}
		if w.PausedFor > 0 {
			w.PauseCause = clean(op.Cause.What, maxText)
		}
		r.Waiting = append(r.Waiting, w)
	}
	slices.SortStableFunc(l.Operations, func(a, b operation) int { return busierFirst(a.load, b.load) })
	r.Lanes = append(r.Lanes, l)
}

func busierFirst(a, b load) int {
	return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.InFlight, a.InFlight))
}

func newCounts(name string, n headway.Counts) counts {
	return counts{
		Name: clean(name, maxText), Requests: n.Requests,
		Served: n.Served, Failed: n.Failed, Throttled: n.Throttled, Shed: n.Shed, Canceled: n.Canceled, Superseded: n.Superseded,
		Sent: n.Sent, Retries: n.Retries, Rejected: n.Rejected, Pauses: n.Pauses,
		Waited: inSeconds(n.Waited), WouldQueue: n.WouldQueue, WouldRetry: n.WouldRetry,
	}
}

// MeanWait is of the requests that have ended.
func (n counts) MeanWait() seconds {
	return n.Waited / seconds(max(n.Served+n.Failed+n.Throttled+n.Shed+n.Canceled+n.Superseded, 1))
}
