package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// A reading is what one file of metrics counts.
type reading struct {
	// operations holds the 429s that the server sent for load.
	operations map[message.Operation]int
	throttled  int
	// answers counts 429s whose reason isn't given, as a client's metrics do.
	answers int
	// largest is the line with the highest count of 429s.
	largest quote
}

// readMetrics adds each file's metrics to the levels, and returns the file with
// the most 429s. Files aren't summed, since two may be of the same server.
func (s *snapshot) readMetrics() (worst reading) {
	byFile := map[string][]quote{}
	for key, q := range s.series {
		byFile[key.file] = append(byFile[key.file], q)
	}
	for _, file := range slices.Sorted(maps.Keys(byFile)) {
		lines := byFile[file]
		slices.SortFunc(lines, func(a, b quote) int { return cmp.Or(counter(b.text)-counter(a.text), a.line-b.line) })
		if r := s.readFile(lines); r.throttled+r.answers > worst.throttled+worst.answers {
			worst = r
		}
	}
	return worst
}

// readFile takes the lines with the highest counts first.
func (s *snapshot) readFile(lines []quote) reading {
	r := reading{operations: map[message.Operation]int{}}
	sums := map[string]level{}
	for _, q := range lines {
		// Each line is parsed alone, so that it can be cited, and so that a cut one spoils no other.
		m, err := flowcontrol.ParseMetrics([]byte(q.text))
		if err != nil {
			if !flowcontrol.IsMetric([]byte(q.text)) && !strings.Contains(q.text, `subresource="eviction"`) {
				r.answers, r.largest = r.answers+counter(q.text), cmp.Or(r.largest, q)
			}
			continue
		}
		for op, n := range m.Throttled {
			r.throttled, r.largest = r.throttled+whole(n), cmp.Or(r.largest, q)
			if op.Resource != "" {
				r.operations[message.Operation(op)] += whole(n)
			}
		}
		for at, n := range m.Rejected {
			l := sums[at.Level]
			l.rejected, l.rejectedAt = l.rejected+whole(n), cmp.Or(l.rejectedAt, q)
			l.why, l.schema = cmp.Or(l.why, at.Reason), cmp.Or(l.schema, at.Schema)
			sums[at.Level] = l
		}
		for name, o := range m.Levels {
			l := sums[name]
			l.waiting, l.queuedAt = l.waiting+whole(o.Waiting), cmp.Or(l.queuedAt, q)
			sums[name] = l
		}
	}
	for name, sum := range sums {
		l := s.level(name)
		l.noteRejected(sum.rejected, sum.rejectedAt)
		l.noteWaiting(sum.waiting, sum.queuedAt)
		l.why, l.schema = cmp.Or(sum.why, l.why), cmp.Or(sum.schema, l.schema)
	}
	return r
}

// serverLoad diagnoses saved metrics and dumps. Where the logs show 429s too, it adds to their finding.
func (d *diagnosis) serverLoad() {
	s := d.snapshot
	d.metrics = s.readMetrics()
	var worst level
	for _, l := range s.levels.rows {
		d.counted += l.rejected
		if cmp.Or(l.rejected-worst.rejected, l.waiting-worst.waiting, cmp.Compare(worst.name, l.name)) > 0 {
			worst = *l
		}
	}
	byLevel := d.counted
	if d.counted = max(d.counted, d.metrics.throttled); d.counted == 0 {
		d.counted = d.metrics.answers
	}
	if d.counted+worst.waiting == 0 {
		return
	}
	f := Finding{Cause: Server429, Impact: Failure, Title: "The apiserver has rejected requests with 429"}
	name, cited := mask.Text(worst.name), worst.rejectedAt
	switch {
	case worst.rejected > 0:
		f.Title = "The apiserver has rejected requests in the priority level " + name
		f.Explanation = fmt.Sprintf("Priority and fairness has counted %s, %s of them in the level %s",
			english.Count(byLevel, "rejection"), english.Number(worst.rejected), name)
		if worst.why != "" {
			f.Explanation += fmt.Sprintf(" (mostly %s, FlowSchema %s)", mask.Text(worst.why), mask.Text(worst.schema))
		}
		f.Explanation += "."
	case d.counted > 0:
		cited, f.Thin = d.metrics.largest, d.metrics.throttled == 0
		f.Explanation = fmt.Sprintf("The metrics count %s with the status 429.", english.Count(d.counted, "answer"))
		if f.Thin {
			f.Explanation += " They don't say why: overload, a watch cache that was warming up and a blocked eviction all count."
		}
	default:
		f.Title, f.Impact, f.Thin = "Requests are queueing in the priority level "+name, Delay, true
		f.Explanation = "This input shows no 429, and one moment can't tell a burst from a standing queue."
	}
	if d.counted > 0 {
		f.Explanation += " Counters run from the start of the process, so they don't say when."
		f.Evidence = append(f.Evidence, cited.evidence(d.finder, "the highest count"))
	}
	if worst.waiting > 0 {
		f.Explanation += fmt.Sprintf(" When this was saved, the queues of %s held %s.", name, english.Count(worst.waiting, "request"))
		f.Evidence = append(f.Evidence, worst.queuedAt.evidence(d.finder, "requests wait for a seat"))
	}
	f.Explanation += s.heaviestHolder(worst.name)
	f.Fixes = d.rejectionFixes(message.Overload, nil)
	if worst.lease.line != 0 {
		f.Explanation += " A lease call waits there too, so leadership is at risk."
		f.Evidence = append(f.Evidence, worst.lease.evidence(d.finder, "a lease call waits"))
		f.Fixes = append(f.Fixes, rejectedLeaseFix())
	}
	if i := slices.IndexFunc(d.findings, func(f finding) bool { return f.Cause == Server429 }); i >= 0 {
		d.findings[i].Explanation += " From the saved figures: " + f.Explanation
		d.findings[i].Evidence = append(d.findings[i].Evidence, f.Evidence...)
		return
	}
	// A counter has no time, so it doesn't outrank a failure in a log.
	d.findings = append(d.findings, finding{f, rankDelay, group{{count: 1}}})
}

// heaviestHolder says who has the most requests in a level, if a dump names users.
func (s *snapshot) heaviestHolder(level string) string {
	total, byUser := 0, map[string]int{}
	var rows []holder
	for h, n := range s.holders.rows {
		if h.level == level {
			total, rows = total+*n, append(rows, h)
			byUser[h.user] += *n
		}
	}
	if total == 0 {
		return ""
	}
	h := slices.MinFunc(rows, func(a, b holder) int {
		return cmp.Or(byUser[b.user]-byUser[a.user], cmp.Compare(a.user, b.user), *s.holders.rows[b]-*s.holders.rows[a], cmp.Compare(a.operation, b.operation))
	})
	text := fmt.Sprintf(" Of the %s that the dump lists there, %s has %s", english.Count(total, "request"), mask.Text(h.user), english.Number(byUser[h.user]))
	if h.operation != "" {
		text += ", mostly " + mask.Text(h.operation)
	}
	return text + "."
}
