package flowcontrol

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is what one answer of /metrics says about load.
type Metrics struct {
	// Started is when the process started. It tells one apiserver from another.
	Started time.Time
	// Levels is empty if priority and fairness is off.
	Levels map[string]Occupancy
	Counters
}

// Occupancy is the state of a priority level at one moment.
type Occupancy struct {
	// Limit is the seats that the level may use now, after lending and
	// borrowing. Nominal is its configured share.
	Limit, Nominal float64
	// Seats is the seats in use, and Waiting the requests in its queues.
	Seats, Waiting float64
}

// Counters count from the server's start, or from an earlier reading after [Counters.Since].
type Counters struct {
	// Rejected counts the requests that priority and fairness rejected.
	Rejected map[Rejection]float64
	// Throttled counts the 429s that the server sent because it was full, with
	// priority and fairness on or off. A blocked eviction is not among them.
	Throttled map[Operation]float64
	// Answered counts every request that has ended. Only [ParseScrape] fills it.
	Answered map[Answer]float64
	// Waits and Executions are the time in the queue and in a seat, by level.
	Waits, Executions map[string]Timing
	// Webhooks is the time in each admission webhook, by name.
	Webhooks map[string]Timing
	// Etcd is the time in calls to etcd, by operation: "get", "update", "list".
	Etcd map[string]Timing
}

// A Rejection says where and why: "queue-full", "concurrency-limit" or "time-out".
type Rejection struct{ Level, Schema, Reason string }

// An Operation is a verb, such as "LIST" or "PUT", on a resource. For a path
// outside the API, Resource is empty and Subresource may hold the path.
type Operation struct{ Verb, Resource, Subresource string }

// A Timing is a number of calls and their total time.
type Timing struct{ Count, Seconds float64 }

// Mean is the seconds that a call took, or 0 without calls.
func (t Timing) Mean() float64 {
	if t.Count == 0 {
		return 0
	}
	return t.Seconds / t.Count
}

// Plus returns the sum of t and u.
func (t Timing) Plus(u Timing) Timing { return Timing{t.Count + u.Count, t.Seconds + u.Seconds} }

const apf = "apiserver_flowcontrol_"

// A reader adds one sample to m.
type reader func(m *Metrics, labels map[string]string, value float64)

// readerFor returns nil for a metric that says nothing about load.
func readerFor(name string) reader {
	switch name {
	case "process_start_time_seconds":
		return func(m *Metrics, _ map[string]string, v float64) { m.Started = time.UnixMilli(int64(v * 1000)) }
	case apf + "rejected_requests_total":
		return func(m *Metrics, l map[string]string, v float64) {
			m.Rejected[Rejection{l["priority_level"], l["flow_schema"], l["reason"]}] += v
		}
	case "apiserver_request_terminations_total":
		return func(m *Metrics, l map[string]string, v float64) {
			if l["code"] == "429" {
				m.Throttled[Operation{l["verb"], l["resource"], l["subresource"]}] += v
			}
		}
	case apf + "current_limit_seats":
		return occupancy(func(o *Occupancy, v float64) { o.Limit = v })
	case apf + "nominal_limit_seats", apf + "request_concurrency_limit":
		return occupancy(func(o *Occupancy, v float64) { o.Nominal = v })
	case apf + "current_executing_seats":
		return occupancy(func(o *Occupancy, v float64) { o.Seats += v })
	case apf + "current_inqueue_requests":
		return occupancy(func(o *Occupancy, v float64) { o.Waiting += v })
	case apf + "request_wait_duration_seconds_sum", apf + "request_wait_duration_seconds_count":
		return timing(name, "priority_level", func(m *Metrics) map[string]Timing { return m.Waits })
	case apf + "request_execution_seconds_sum", apf + "request_execution_seconds_count":
		return timing(name, "priority_level", func(m *Metrics) map[string]Timing { return m.Executions })
	case "apiserver_admission_webhook_admission_duration_seconds_sum", "apiserver_admission_webhook_admission_duration_seconds_count":
		return timing(name, "name", func(m *Metrics) map[string]Timing { return m.Webhooks })
	case "etcd_request_duration_seconds_sum", "etcd_request_duration_seconds_count":
		return timing(name, "operation", func(m *Metrics) map[string]Timing { return m.Etcd })
	}
	return nil
}

func occupancy(set func(*Occupancy, float64)) reader {
	return func(m *Metrics, labels map[string]string, v float64) {
		o := m.Levels[labels["priority_level"]]
		set(&o, v)
		m.Levels[labels["priority_level"]] = o
	}
}

func timing(name, label string, table func(*Metrics) map[string]Timing) reader {
	isSum := strings.HasSuffix(name, "_sum")
	return func(m *Metrics, labels map[string]string, v float64) {
		if labels["execute"] == "false" {
			return // a rejection at the door would count as a short wait
		}
		t := Timing{Count: v}
		if isSum {
			t = Timing{Seconds: v}
		}
		table(m)[labels[label]] = table(m)[labels[label]].Plus(t)
	}
}

// IsMetric reports whether line is a sample that [ParseMetrics] reads. A caller
// that streams a file need keep only these lines.
func IsMetric(line []byte) bool { return readerFor(metricName(line)) != nil }

// metricName returns "" for a line that is no sample.
func metricName(line []byte) string { return string(line[:max(bytes.IndexAny(line, "{ "), 0)]) }

// ErrNoMetrics is the error for text that has no sample about load.
var ErrNoMetrics = errors.New("found none of an apiserver's metrics")

// ParseMetrics reads Prometheus's text format, whole or filtered by grep. If a
// series appears twice, as in two answers saved to one file, the later one counts.
func ParseMetrics(text []byte) (*Metrics, error) { return parseMetrics(text, readerFor) }

func parseMetrics(text []byte, readerFor func(name string) reader) (*Metrics, error) {
	// An apiserver's answer is megabytes of histogram buckets. Only the few
	// lines that matter go to the parser, which takes each as an untyped sample.
	var kept bytes.Buffer
	for line := range bytes.Lines(bytes.TrimPrefix(text, []byte("\ufeff"))) {
		line = bytes.TrimSpace(line)
		if readerFor(metricName(line)) != nil {
			kept.Write(line)
			kept.WriteByte('\n')
		}
	}
	if kept.Len() == 0 {
		return nil, ErrNoMetrics
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&kept)
	if parse := (expfmt.ParseError{}); errors.As(err, &parse) {
		// Its line number counts only the lines that were kept.
		return nil, fmt.Errorf("not Prometheus's text format: %s", parse.Msg)
	} else if err != nil {
		return nil, err
	}

	m := &Metrics{Levels: map[string]Occupancy{}, Counters: newCounters()}
	for name, family := range families {
		read, seen := readerFor(name), map[uint64]bool{}
		for i := len(family.GetMetric()) - 1; i >= 0 && read != nil; i-- {
			sample, labels := family.GetMetric()[i], map[string]string{}
			for _, pair := range sample.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			series, v := model.LabelsToSignature(labels), sample.GetUntyped().GetValue()
			if !seen[series] && v >= 0 && v < math.MaxInt64 { // not NaN or infinite
				read(m, labels, v)
			}
			seen[series] = true
		}
	}
	if families[apf+"current_limit_seats"] == nil { // a server from before levels could borrow
		for name, o := range m.Levels {
			o.Limit = o.Nominal
			m.Levels[name] = o
		}
	}
	return m, nil
}

func newCounters() Counters {
	return Counters{
		Rejected: map[Rejection]float64{}, Throttled: map[Operation]float64{}, Answered: map[Answer]float64{},
		Waits: map[string]Timing{}, Executions: map[string]Timing{},
		Webhooks: map[string]Timing{}, Etcd: map[string]Timing{},
	}
}

// Since returns what was counted after the earlier reading, without the series
// that didn't move. It returns false if a count fell: the two readings are then
// not of one process.
func (c Counters) Since(earlier Counters) (Counters, bool) {
	d := newCounters()
	ok := countsSince(d.Rejected, c.Rejected, earlier.Rejected) &&
		countsSince(d.Throttled, c.Throttled, earlier.Throttled) &&
		countsSince(d.Answered, c.Answered, earlier.Answered) &&
		timingsSince(d.Waits, c.Waits, earlier.Waits) &&
		timingsSince(d.Executions, c.Executions, earlier.Executions) &&
		timingsSince(d.Webhooks, c.Webhooks, earlier.Webhooks) &&
		timingsSince(d.Etcd, c.Etcd, earlier.Etcd)
	return d, ok
}

func countsSince[K comparable](into, now, earlier map[K]float64) bool {
	for key, n := range now {
		if n < earlier[key] {
			return false
		} else if n > earlier[key] {
			into[key] = n - earlier[key]
		}
	}
	return true
}

func timingsSince(into, now, earlier map[string]Timing) bool {
	for key, t := range now {
		if was := earlier[key]; t.Count < was.Count {
			return false
		} else if t.Count > was.Count {
			into[key] = Timing{t.Count - was.Count, max(t.Seconds-was.Seconds, 0)}
		}
	}
	return true
}
