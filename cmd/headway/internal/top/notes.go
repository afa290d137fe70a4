package top

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// notes says what the reader should know about the sample.
func (d diagnosis) notes(filledByTops []string) (notes []string) {
	add := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	rec := d.rec
	add(d.report.problem != "", "%s", d.report.problem)
	add(rec.silence > 0, "The server didn't answer for the first %s, and top kept trying.", english.Duration(rec.silence))
	for _, level := range filledByTops {
		add(true, "Copies of top are most of the load in the level %s. Stop some of them.", quote(level))
	}
	add(d.fairnessOff(), "Priority and fairness is off, so the server has no levels and names no users.")
	for _, lack := range []struct {
		src  source
		loss string
	}{
		{requestsDump, "Users and leases are unknown"},
		{metrics, "Seat limits, webhooks and etcd are unknown"},
		{flowSchemas, "A printed FlowSchema has to come before all others"},
	} {
		switch err := rec.outcomes[lack.src].err; {
		case lack.src != metrics && d.fairnessOff():
		case rec.forbidden(lack.src):
			add(true, "%s: you may not read %s.", lack.loss, lack.src.path())
		case rec.outcomes[lack.src].reads == 0 && err != nil:
			add(true, "%s: can't read %s: %s.", lack.loss, lack.src.path(), errorText(err))
		}
	}
	rejected := len(rec.rejections())
	add(rejected > 0, "The server rejected %s of top's own, so the sample is smaller.", english.Count(rejected, "request"))
	add(len(rec.misses) > rejected, "%s of top's own failed, so the sample has gaps.", english.Count(len(rec.misses)-rejected, "request"))

	restarted := false
	for id := range d.servers {
		// The server's clock may be off, so the new process must also be the only one that still answers.
		restarted = restarted || len(d.servers) > 1 && d.replacedTheRest(id)
	}
	add(restarted, "The apiserver restarted during the sample. Rates leave the restart out.")
	add(len(d.servers) > 1 && !restarted, "%d apiservers answered. Each level's figures are from the one where it is worst.", len(d.servers))
	mixed := len(rec.mixedServers()) > 0
	add(mixed, "Counts fell, so the apiserver restarted or several answered. Their rates are left out.")
	add(d.all.readings > 0 && d.all.span == 0 && !mixed, "No apiserver has answered twice, so there are no rates.")

	skipped, hasUsers := 0, true
	for _, s := range rec.snapshots {
		skipped, hasUsers = skipped+s.skipped, hasUsers && s.hasUsers
	}
	add(skipped > 0, "Left out %s that didn't fit the dump's header.", english.Count(skipped, "row"))
	add(!hasUsers, "The dump has no column for users. Only a FlowSchema that tells flows apart by user names them.")
	return notes
}

// errorText hides any credential that a plug-in or a gateway put in an error.
func errorText(err error) string { return mask.Text(err.Error()) }

// replacedTheRest reports whether the server started about when the sample did or
// later, and no other answered after its first answer.
func (d diagnosis) replacedTheRest(id serverID) bool {
	first := slices.IndexFunc(d.rec.readings, func(r reading) bool { return r.server == id })
	return time.UnixMilli(int64(id)).After(d.rec.from.Add(-time.Minute)) && first > 0 &&
		!slices.ContainsFunc(d.rec.readings[first:], func(r reading) bool { return r.server != id }) &&
		!slices.ContainsFunc(d.rec.readings[:first], func(r reading) bool { return r.server > id })
}

// problem says why the server has stopped answering, or is "" while it answers.
func (rec *recording) problem() string {
	var last error
	for _, src := range []source{requestsDump, metrics} {
		switch o := rec.outcomes[src]; {
		case o.reads == 0:
		case o.err == nil, statusOf(o.err) == http.StatusTooManyRequests:
			return ""
		default:
			last = o.err
		}
	}
	if last == nil {
		return ""
	}
	return "The server has stopped answering: " + errorText(last) + "."
}
