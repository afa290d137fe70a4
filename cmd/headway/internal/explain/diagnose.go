package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

const (
	// related is how far apart two events of one process may be and still
	// explain each other. client-go logs a wait only every ten seconds.
	related = time.Minute
	// A failure on at most rareLines lines doesn't outrank a finding with
	// rareRatio times as many: one 429 in an hour of waits isn't the main problem.
	rareLines = 2
	rareRatio = 5
)

// A rank orders findings.
type rank int

const (
	rankLeaseLost rank = iota
	rankFailure
	rankDelay
	// rankSymptom is for what is usually a side effect of another failure.
	rankSymptom
	rankUnread
	rankHarmless
)

type finding struct {
	Finding
	rank rank
	// cells are the events that are the finding's own, without their context.
	cells group
}

// A diagnosis turns cells into findings.
type diagnosis struct {
	all, witnesses group
	snapshot       *snapshot
	// groups counts the API groups, up to two, among waits whose URL is cut.
	groups int
	audit  auditSummary
	input  Input
	logged bool
	order  logs.DateOrder
	finder *message.Finder

	findings []finding
	// losses holds one cell for each time that leadership was lost.
	losses group
	// lostTo429 are those losses that the server's rejections caused.
	lostTo429 []episode
	// stepDowns counts the leases that were given up in a shutdown.
	stepDowns int
	// unjoined counts the losses whose Lease another log shows rejected at another time.
	unjoined int
	// metrics is the worst file of metrics, and counted the rejections in it or in a dump.
	metrics reading
	counted int
}

// run leaves the verdict in findings[0].
func (d *diagnosis) run() {
	d.nameSenders()
	d.leases()
	d.limiterErrors()
	d.rejections()
	d.evictions()
	d.cloud()
	d.otherServices()
	d.throttling()
	d.pacing()
	d.serverLoad()
	d.timeouts()
	d.unread()
	if len(d.findings) == 0 {
		d.nothing()
		return
	}
	d.demoteRareFailures()
	slices.SortStableFunc(d.findings, compareFindings)
}

// compareFindings puts the first cause first. Of two failures that is the
// earlier one. Delays overlap without causing each other, so there it is the
// one with more lines.
func compareFindings(a, b finding) int {
	byTime := a.cells[0].first.compare(b.cells[0].first)
	if a.rank == rankFailure && b.rank == rankFailure {
		return byTime
	}
	worstFirst := []Impact{Failure, Delay, Harmless}
	return cmp.Or(cmp.Compare(a.rank, b.rank), b.cells.count()-a.cells.count(),
		slices.Index(worstFirst, a.Impact)-slices.Index(worstFirst, b.Impact), byTime)
}

func (d *diagnosis) demoteRareFailures() {
	heaviest := 0
	for _, f := range d.findings {
		if f.rank == rankFailure || f.rank == rankDelay {
			heaviest = max(heaviest, f.cells.count())
		}
	}
	for i := range d.findings {
		f := &d.findings[i]
		// A refusal by the limiter follows from its waits, so even one counts.
		if n := f.cells.count(); f.rank == rankFailure && f.Cause != DeadlineInLimiter && f.Cause != LeaseStarved &&
			(n <= rareLines && n*rareRatio <= heaviest || n*rareRatio*rareRatio <= heaviest) {
			f.rank = rankDelay
		}
	}
}

func (d *diagnosis) has(cause Cause) bool {
	return slices.ContainsFunc(d.findings, func(f finding) bool { return f.Cause == cause })
}

func (d *diagnosis) lesser() []Finding {
	var lesser []Finding
	for _, f := range d.findings[1:] {
		lesser = append(lesser, f.Finding)
	}
	return lesser
}

func (d *diagnosis) waits() group {
	return d.all.where(func(c *cell) bool { return c.kind.IsWait() })
}

// An exhibit is a cell to quote, if there is one, and why.
type exhibit struct {
	cells group
	why   string
}

// cite quotes each line once, in the order in which things happened.
func (d *diagnosis) cite(exhibits ...exhibit) []Evidence {
	var shown []exhibit
	for _, e := range exhibits {
		if len(e.cells) > 0 && !slices.ContainsFunc(shown, func(o exhibit) bool { return o.cells[0].quote == e.cells[0].quote }) {
			shown = append(shown, e)
		}
	}
	slices.SortStableFunc(shown, func(a, b exhibit) int { return a.cells[0].first.compare(b.cells[0].first) })
	evidence := make([]Evidence, len(shown))
	for i, e := range shown {
		evidence[i] = e.cells[0].quote.evidence(d.finder, e.why)
	}
	return evidence
}

func longestWait(waits group) exhibit {
	if waits.maxDelay() == 0 {
		return exhibit{waits.first(), "a wait whose length is cut off"}
	}
	return exhibit{waits.longest(), "the longest wait, " + english.Duration(waits.maxDelay())}
}

// unread keeps input that was cut from getting a clean verdict.
func (d *diagnosis) unread() {
	if !d.input.Incomplete || slices.ContainsFunc(d.findings, func(f finding) bool { return f.Impact != Harmless }) {
		return
	}
	d.findings = append(d.findings, finding{rank: rankUnread, cells: group{{count: 1}}, Finding: Finding{
		Cause: Incomplete, Impact: Unknown, Thin: true, Title: "Part of the input is cut off or wasn't read",
		Explanation: "What was read shows no harmful throttling, but that says nothing about the rest. The notes say what is missing.",
		Fixes:       []Fix{fix("Save or export the log again, whole, with one record on each line.")},
	}})
}

func (d *diagnosis) nothing() {
	f := Finding{
		Cause: None, Impact: Harmless, Title: "No sign of API throttling",
		Explanation: "No line shows a wait in client-go's limiter, a 429 from the apiserver, a throttled call to another service or a lost lease. " +
			"If a client-go program is slow all the same, run it with -v=3: by default it logs no wait under a second.",
	}
	foreign := d.all.of(message.Foreign429)
	switch {
	case len(foreign) > 0:
		d.otherReason(&f, foreign)
	case d.audit.Audit != nil:
		f.Title, f.Fixes = "The apiserver rejected nothing for load", d.pollingFixes()
		f.Explanation = fmt.Sprintf("Of %s, none got a 429 for load. The server's log can't show waits in a client's own limiter: "+
			"those are in that client's log.", english.Count(d.audit.Requests, "request"))
	case d.snapshot.found:
		f.Title = "These figures show no rejection and no queue"
		f.Explanation = "They cover one process, and its queues at one moment. headway top watches for longer. Waits in a client's own limiter are in that client's log."
	case !d.logged && len(d.all) == 0:
		f.Title, f.Thin = "The input has no log lines", true
		f.Explanation = "No line has a time, a level or an error, so the input says nothing about throttling, either way."
		f.Fixes = []Fix{fix("Give it the program's log: `kubectl logs POD | headway explain`, with `--previous` after a restart.")}
	}
	d.findings = []finding{{Finding: f}}
}

func (d *diagnosis) notes() []string {
	var notes []string
	note := func(n int, format, noun string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf(format, english.Count(n, noun)))
		}
	}
	if len(d.waits()) > 0 || d.has(CallerCanceled) || d.has(DeadlineInLimiter) || d.has(LeaseStarved) {
		notes = append(notes, "client-go logs only a sample of its waits: by default those over a second, and at most one "+
			"in ten seconds. With -v=3 it logs every wait over 50 ms.")
	}
	if foreign := d.all.of(message.Foreign429); len(foreign) > 0 && d.findings[0].Cause != None {
		about := strings.TrimSpace(foreign[0].detail + " " + statedReason(foreign[0]))
		notes = append(notes, fmt.Sprintf("Not counted: a 429 on %s that is about %s.", english.Count(foreign.count(), "line"), strings.Replace(about, ` "`, `: "`, 1)))
	}
	note(d.all.of(message.WouldHold).count(), "Headway is in shadow mode, and says on %s that it would have held requests back. It changed nothing.", "line")
	note(d.unjoined, "For %s, another log shows 429s for the same Lease, but at other times. If its clock is in another zone, they may be the cause.", "lost lease")
	if d.order == logs.EitherOrder {
		notes = append(notes, "Dates such as 03/04/2025 were read month first: nothing in the input says which comes first. "+
			"If that is wrong, export the times in ISO 8601.")
	}
	note(d.all.of(message.Fault).count(), "The network, the apiserver or etcd failed on %s. That isn't throttling.", "line")
	note(d.stepDowns, "A leader stepped down %s because it was shutting down. That isn't a lost lease.", "time")
	if !d.has(LeaseLostOther) && !d.has(LeaseStarved) && len(d.losses) == 0 {
		note(d.all.of(message.LeaseFault, message.LeaseTimeout, message.LeaseConflict).count(),
			"%s failed without a 429, and no lease was lost.", "lease call")
	}
	if d.audit.Audit != nil {
		if !d.has(Server429) {
			note(d.audit.TimedOut, "The apiserver answered %s with 504, a timeout.", "request")
		}
		note(d.audit.stretches-1, "The server's log has %s of trouble. The senders are ranked in the worst.", "more time")
		note(d.audit.Queued, "%s waited in the server's queue, for up to "+english.Seconds(d.audit.MaxQueueSeconds)+
			". It notes that only for requests over 500 ms.", "request")
	}
	note(d.snapshot.damaged, "Not read: %s of a dump that didn't fit its header.", "row")
	note(d.input.CutEvents, "Cut before the server's answer: %s.", "audit event")
	note(d.input.CutLines, "Cut at 1 MiB: %s.", "line")
	notes = append(notes, d.input.Warnings...)
	note(d.input.MoreWarnings, "Also skipped or damaged: %s.", "more file")
	return notes
}
