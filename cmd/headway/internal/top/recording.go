package top

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

// A recording is what the server has answered. It has no clock, lock or I/O.
type recording struct {
	address string
	flags   []string
	from    time.Time

	// answered is when the server first answered, and silence how long that took, if it was long.
	answered time.Time
	silence  time.Duration

	outcomes  [sources]outcome
	readings  []reading
	snapshots []snapshot
	misses    []miss
	// latest is each apiserver's last metrics, from which its next ones are counted.
	latest map[serverID]baseline

	schemas []flowcontrolv1.FlowSchema
	levels  []flowcontrolv1.PriorityLevelConfiguration
	// accounts says whether a service account exists, for those that were looked up.
	accounts  map[string]bool
	lookingUp bool

	// watches holds those that have ended, the oldest first.
	watches []watch
	// nextWatch is when each resource may be watched again. It is zero while a watch runs.
	nextWatch map[resource]time.Time
}

// An outcome is how the requests for one source have gone.
type outcome struct {
	tries, reads int
	err          error // of the last try
}

// A miss is a request of ours that failed, but may succeed the next time.
type miss struct {
	at       time.Time
	rejected bool
	levelUID string
}

// A serverID is when an apiserver started, in Unix milliseconds. It is 0 if unknown.
type serverID int64

type baseline struct {
	at time.Time
	flowcontrol.Counters
}

// A reading is one apiserver's levels, and what it counted since its last reading.
type reading struct {
	at     time.Time
	server serverID
	levels map[string]flowcontrol.Occupancy
	// ownLevelUID is the level in which the request for this reading held a seat.
	ownLevelUID string
	// span is the time that counts covers. It is 0 in a server's first reading.
	span   time.Duration
	counts flowcontrol.Counters
	// fell is set if a count was lower than before.
	fell bool
}

func newRecording(address string, flags []string, now time.Time) recording {
	return recording{
		address: address, flags: flags, from: now, latest: map[serverID]baseline{},
		accounts: map[string]bool{}, nextWatch: map[resource]time.Time{},
	}
}

// add records the answer for src, or the error in its place. It returns that
// error, or the one from reading the answer.
func (rec *recording) add(src source, a answer, err error, now time.Time) error {
	if err == nil {
		err = rec.read(src, a)
	}
	if rec.answered.IsZero() && (err == nil || statusOf(err) == http.StatusTooManyRequests) {
		rec.firstAnswer(now)
	}
	o := &rec.outcomes[src]
	o.tries, o.err = o.tries+1, err
	var r *refusal
	switch {
	case err == nil:
		o.reads++
	case errors.As(err, &r) && r.code == http.StatusTooManyRequests:
		rec.misses = append(rec.misses, miss{at: now, rejected: true, levelUID: r.levelUID})
	case o.reads > 0:
		rec.misses = append(rec.misses, miss{at: now})
	}
	return err
}

// firstAnswer notes a long silence, and forgets the tries that failed during it.
func (rec *recording) firstAnswer(now time.Time) {
	rec.answered = now
	if silence := now.Sub(rec.from); silence >= longSilence {
		rec.silence, rec.outcomes = silence.Round(time.Second), [sources]outcome{}
	}
}

func (rec *recording) read(src source, a answer) error {
	switch src {
	case metrics:
		m, err := flowcontrol.ParseScrape(a.body)
		if err != nil {
			return err
		}
		if rec.outcomes[metrics].reads == 0 {
			// The dump that stood in names no apiserver, and would count as another.
			rec.readings = nil
			clear(rec.latest)
		}
		rec.addReading(m, a)
		return nil
	case flowSchemas:
		var list flowcontrolv1.FlowSchemaList
		err := json.Unmarshal(a.body, &list)
		rec.schemas = list.Items
		return err
	case priorityLevels:
		var list flowcontrolv1.PriorityLevelConfigurationList
		err := json.Unmarshal(a.body, &list)
		rec.levels = list.Items
		return err
	}
	d, err := flowcontrol.ParseDump(string(a.body))
	switch {
	case err != nil:
		return err
	case src == requestsDump && d.Kind == flowcontrol.RequestsDump:
		rec.snapshots = append(rec.snapshots, newSnapshot(d, a.at))
	case src == levelsDump && d.Kind == flowcontrol.LevelsDump:
		if rec.outcomes[metrics].reads == 0 {
			rec.addReading(asMetrics(d.Levels), a)
		}
	default:
		return errors.New("its columns are those of another dump")
	}
	return nil
}

func (rec *recording) addReading(m *flowcontrol.Metrics, a answer) {
	r := reading{at: a.at, levels: m.Levels, ownLevelUID: a.levelUID}
	if !m.Started.IsZero() {
		r.server = serverID(m.Started.UnixMilli())
	}
	if earlier, ok := rec.latest[r.server]; ok {
		if counts, ok := m.Since(earlier.Counters); ok {
			r.counts, r.span = counts, a.at.Sub(earlier.at)
		} else {
			r.fell = true
		}
	}
	rec.latest[r.server] = baseline{a.at, m.Counters}
	rec.readings = append(rec.readings, r)
}

// asMetrics returns the part of the metrics that the dump of levels also holds.
func asMetrics(levels []flowcontrol.Level) *flowcontrol.Metrics {
	m := &flowcontrol.Metrics{
		Levels:   map[string]flowcontrol.Occupancy{},
		Counters: flowcontrol.Counters{Rejected: map[flowcontrol.Rejection]float64{}, Executions: map[string]flowcontrol.Timing{}},
	}
	for _, l := range levels {
		m.Levels[l.Name] = flowcontrol.Occupancy{Seats: float64(l.Executing), Waiting: float64(l.Waiting)}
		m.Rejected[flowcontrol.Rejection{Level: l.Name}] = float64(l.Rejected)
		m.Executions[l.Name] = flowcontrol.Timing{Count: float64(l.Dispatched)}
	}
	return m
}

// forget drops what came before t. A source that works keeps its last answer,
// since the next may spend longer in a queue than the window lasts.
func (rec *recording) forget(t time.Time) {
	if t.Before(rec.from) {
		return
	}
	rec.from, rec.silence = t, 0
	counted := metrics
	if rec.needsLevelsDump() {
		counted = levelsDump
	}
	rec.readings = dropOld(rec.readings, rec.outcomes[counted].err == nil, func(r reading) bool { return r.at.Before(t) })
	rec.snapshots = dropOld(rec.snapshots, rec.outcomes[requestsDump].err == nil, func(s snapshot) bool { return s.at.Before(t) })
	rec.misses = dropOld(rec.misses, false, func(m miss) bool { return m.at.Before(t) })
	// A watch is kept until the next one of its resource has had time to end.
	rec.watches = slices.DeleteFunc(rec.watches, func(w watch) bool { return w.ended.Add(watchTime).Before(t) })
	for id, b := range rec.latest {
		if b.at.Before(t.Add(-time.Minute)) {
			delete(rec.latest, id)
		}
	}
}

func dropOld[T reading | snapshot | miss](list []T, keepLast bool, old func(T) bool) []T {
	n := 0
	for n < len(list) && old(list[n]) && (!keepLast || n < len(list)-1) {
		n++
	}
	return slices.Delete(list, 0, n)
}

// unavailable reports whether src has been tried, and has never been read for a
// reason other than a full server.
func (rec *recording) unavailable(src source) bool {
	o := rec.outcomes[src]
	return o.tries > 0 && o.reads == 0 && statusOf(o.err) != http.StatusTooManyRequests
}

func (rec *recording) forbidden(src source) bool {
	return rec.unavailable(src) && statusOf(rec.outcomes[src].err) == http.StatusForbidden
}

func (rec *recording) needsLevelsDump() bool {
	return rec.unavailable(metrics) && rec.outcomes[requestsDump].reads > 0
}

// levelName returns "" if the priority levels haven't been read.
func (rec *recording) levelName(uid string) string {
	for _, l := range rec.levels {
		if string(l.UID) == uid {
			return l.Name
		}
	}
	return ""
}

func isExempt(levels []flowcontrolv1.PriorityLevelConfiguration, level string) bool {
	return level == flowcontrolv1.PriorityLevelConfigurationNameExempt ||
		slices.ContainsFunc(levels, func(l flowcontrolv1.PriorityLevelConfiguration) bool {
			return l.Name == level && l.Spec.Type == flowcontrolv1.PriorityLevelEnablementExempt
		})
}

// deleted reports whether l is gone. The metrics keep a level until the server restarts.
func (rec *recording) deleted(l Level) bool {
	return l.idle() && len(rec.levels) > 0 &&
		!slices.ContainsFunc(rec.levels, func(c flowcontrolv1.PriorityLevelConfiguration) bool { return c.Name == l.Name })
}

func (rec *recording) rejections() (list []miss) {
	for _, m := range rec.misses {
		if m.rejected {
			list = append(list, m)
		}
	}
	return list
}

func (rec *recording) empty() bool {
	return len(rec.readings)+len(rec.snapshots)+len(rec.rejections()) == 0
}
