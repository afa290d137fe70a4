package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/headway/headway/internal/explain/message"
	"github.com/headway/headway/internal/explain/words"
)

const (
	// related is how far apart two events of one process may be and still
	// explain each other. client-go logs a wait only every ten seconds.
	related = time.Minute
	// A failure seen at most strayLines times doesn't outrank a finding with
	// strayRatio times its lines: one 429 in an hour of waits isn't the story.
	strayLines = 2
	strayRatio = 5
)

// A rank orders findings.
type rank int

const (
	rankLeaseLost rank = iota
	rankFailure
	rankDelay
	// rankSymptom is for what is usually the echo of something else.
	rankSymptom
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
	all    group
	groups int
	audit  *Audit
	finder *message.Finder

	findings []finding
	// losses holds one cell for each time that leadership was lost.
	losses group
	// lostTo429 are those losses that the server's rejections caused.
	lostTo429 []episode
	// stepDowns counts the leases that were given up in a shutdown.
	stepDowns int
}

// run leaves the verdict in findings[0].
func (d *diagnosis) run() {
	d.leases()
	d.limiterErrors()
	d.rejections()
	d.evictions()
	d.cloud()
	d.throttling()
	if len(d.findings) == 0 {
		d.nothing()
		return
	}
	d.demoteStrays()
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

func (d *diagnosis) demoteStrays() {
	heaviest := 0
	for _, f := range d.findings {
		if f.rank == rankFailure || f.rank == rankDelay {
			heaviest = max(heaviest, f.cells.count())
		}
	}
	for i := range d.findings {
		f := &d.findings[i]
		// The limiter's refusals are the end of its waits, however few.
		if n := f.cells.count(); f.rank == rankFailure && f.Cause != DeadlineInLimiter && f.Cause != LeaseStarved &&
			(n <= strayLines && n*strayRatio <= heaviest || n*strayRatio*strayRatio <= heaviest) {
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
		if len(e.cells) > 0 && !slices.ContainsFunc(shown, func(o exhibit) bool { return o.cells[0] == e.cells[0] }) {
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
	return exhibit{waits.longest(), "the longest wait, " + words.Duration(waits.maxDelay())}
}

func (d *diagnosis) nothing() {
	f := Finding{
		Cause: None, Impact: Harmless, Title: "No sign of API throttling",
		Explanation: "No line shows a wait in client-go's limiter, a 429 from the apiserver, a throttled cloud call or a lost lease. " +
			"If the program is slow all the same, run it with -v=3: by default client-go logs no wait under a second.",
	}
	if d.audit != nil {
		f.Title = "The apiserver rejected nothing for load"
		f.Explanation = fmt.Sprintf("Of %s, none got a 429 for load. An audit log can't show waits in a client's own limiter: "+
			"those are in that client's log.", words.Count(d.audit.Requests, "request"))
		f.Fixes = d.pollingFixes()
	}
	if foreign := d.all.of(message.Foreign429); len(foreign) > 0 {
		f.Thin = true
		f.Evidence = d.cite(exhibit{foreign.first(), "a 429 that isn't Kubernetes or cloud throttling, as far as the line says"})
	}
	d.findings = []finding{{Finding: f}}
}

func (d *diagnosis) notes(input Input) []string {
	var notes []string
	note := func(n int, format, noun string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf(format, words.Count(n, noun)))
		}
	}
	if len(d.waits()) > 0 || d.has(CallerCanceled) || d.has(DeadlineInLimiter) || d.has(LeaseStarved) {
		notes = append(notes, "client-go logs only a sample of its waits: by default those over a second, and at most one "+
			"in ten seconds. With -v=3 it logs every wait over 50 ms.")
	}
	note(d.all.of(message.Foreign429).count(), "Not counted: a 429 on %s, from something other than the apiserver's or a cloud's "+
		"throttling, such as a registry, a webhook or a locked Azure resource.", "line")
	note(d.all.of(message.Fault).count(), "The network, the apiserver or etcd failed on %s. That isn't throttling.", "line")
	note(d.stepDowns, "A leader stepped down %s because it was shutting down. That isn't a lost lease.", "time")
	if !d.has(LeaseLostOther) && !d.has(LeaseStarved) && len(d.losses) == 0 {
		note(d.all.of(message.LeaseFault, message.LeaseTimeout, message.LeaseConflict).count(),
			"%s failed for other reasons than throttling, and no lease was lost.", "lease call")
	}
	if d.audit != nil {
		note(d.audit.Queued, "%s waited in the server's queue, for up to "+words.Seconds(d.audit.MaxQueueSeconds)+
			". It notes that only for requests over 500 ms.", "request")
	}
	note(input.CutLines, "Cut at 1 MiB: %s.", "line")
	notes = append(notes, input.Warnings...)
	note(input.MoreWarnings, "Also skipped or damaged: %s.", "more file")
	return notes
}
