package top

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/headway/headway/internal/english"
)

// notableWrites is the rate from which writes that are no loop still get a note.
const notableWrites = 10

// hotObjects returns the objects that any watch found in a loop, each at its highest rate.
func (rec *recording) hotObjects() []Object {
	var all []Object
	for _, w := range rec.watches {
		all = append(all, w.loops...)
	}
	slices.SortFunc(all, compareObjects)
	list := []Object{}
	for _, o := range all {
		same := func(p Object) bool { return p.Group == o.Group && p.Resource == o.Resource && p.id() == o.id() }
		if len(list) < mostRows && !slices.ContainsFunc(list, same) {
			list = append(list, o)
		}
	}
	return list
}

// hotLoop is the finding for the worst of objects.
func hotLoop(objects []Object) Finding {
	o := objects[0]
	secret := resource{group: o.Group, name: o.Resource}.isSecrets()
	f := Finding{
		Cause: HotLoop, Impact: Load, Thin: secret,
		Title: fmt.Sprintf("%s in %s is rewritten without end", quote(o.id()), qualified(o.Resource, o.Group)),
	}
	pace := fmt.Sprintf("It gets %s new versions a second, each with a state that it has just had, apart from timestamps.", amount(o.PerSecond))
	if secret {
		pace = fmt.Sprintf("It gets %s new versions a second. Only a Secret's metadata is read, so its data may be new each time.", amount(o.PerSecond))
	}
	var fields, writers, others string
	if len(o.Fields) > 0 {
		fields = "What keeps changing: " + firstOf(o.Fields, mostListed) + "."
	}
	fix := "Have the controller write only when something has changed, and leave timestamps out of that comparison."
	switch {
	case len(o.Managers) > 1:
		writers = "Several field managers write it: " + firstOf(o.Managers, mostListed) + "."
		fix = "Give these fields one owner: remove them from what the other manager applies, or stop that manager."
	case len(o.Managers) == 1:
		writers = "The field manager " + quote(o.Managers[0]) + " writes it."
	default:
		writers = "Its managedFields don't show who writes it."
	}
	if n := len(objects) - 1; n > 0 {
		others = "The table lists " + english.Count(n, "other object") + " in a loop."
	}
	f.Explanation = sentences(pace, fields, writers, others)
	f.Fixes = []Fix{
		{Text: fix},
		{Text: "Keep the controller's own writes from waking it, as controller-runtime's GenerationChangedPredicate does for writes to status."},
		{NeedsHeadway: true, Text: "In a Go program, kube.Wrap logs the line that writes the object, and slows the loop."},
	}
	return f
}

// watchNotes says which busy resources couldn't be watched, and what else the watches showed.
func (rec *recording) watchNotes() (notes []string) {
	var forbidden []string
	for _, w := range rec.lastWatches() {
		switch {
		case statusOf(w.err) == http.StatusForbidden && w.resource.isSecrets():
			notes = append(notes, "Hot loops in secrets are unknown: you may not watch them. No role is printed for that, since it would let you read every Secret.")
		case statusOf(w.err) == http.StatusForbidden:
			forbidden = append(forbidden, w.resource.String())
		case w.err != nil:
			notes = append(notes, fmt.Sprintf("Hot loops in %s are unknown: the watch failed: %s.", w.resource, errorText(w.err)))
		case w.cut:
			notes = append(notes, fmt.Sprintf("The watch of %s sent so much that top ended it after %s. A slow loop there may be missed.", w.resource, english.Duration(w.span)))
		case w.busiest.PerSecond >= notableWrites:
			notes = append(notes, fmt.Sprintf("%s in %s is written %s times a second. Each write gives it a new state, so it isn't counted as a loop.",
				quote(w.busiest.id()), w.resource, amount(w.busiest.PerSecond)))
		case min(w.updateRate, rec.busyResources()[w.resource]) >= notableWrites && 10*float64(w.events) < w.updateRate*w.span.Seconds():
			notes = append(notes, fmt.Sprintf("%s gets %s updates a second, and most of them change nothing: they make no new version.", w.resource, amount(w.updateRate)))
		}
	}
	if len(forbidden) > 0 {
		notes = slices.Insert(notes, 0, "Hot loops are unknown: you may not watch "+firstOf(forbidden, mostWatches)+" in all namespaces.")
	}
	return notes
}
