package top

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// frame draws r as height lines, none wider than the style allows.
func frame(r *Report, style Style, height int) []string {
	line := func(code, text string) string { return style.paint(code, clip(mask.Printable(text), style.Width)) }
	blank := []string{""}

	tone := map[Impact]string{Failure: red, Delay: yellow, Load: yellow, Harmless: green}[r.Verdict.Impact]
	headline := string(r.Cause) + ": " + r.Verdict.Title + "."
	if r.problem != "" {
		tone, headline = red, r.problem
	} else if r.Verdict.Thin {
		headline += " (thin evidence)"
	}
	clock := fmt.Sprintf("  last %s  %s", english.Seconds(math.Round(r.Sample.Seconds)), r.Sample.End.Local().Format("15:04:05"))
	title := clip(mask.Printable("headway top  "+r.Sample.Server), style.Width-cells(clock))
	head := []string{line(faint, title+strings.Repeat(" ", max(style.Width-cells(title+clock), 0))+clock)}
	wrapped := style.wrap("", headline)
	if len(wrapped) > 2 {
		wrapped = []string{wrapped[0], strings.Join(wrapped[1:], " ")}
	}
	for _, text := range wrapped {
		head = append(head, line(bold+";"+tone, text))
	}
	for _, f := range r.Lesser[:min(len(r.Lesser), 2)] {
		head = append(head, line(yellow, "also "+string(f.Cause)+": "+f.Title+"."))
	}

	var foot []string
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return note == r.problem })
	for _, note := range notes[:min(len(notes), 2)] {
		foot = append(foot, line(yellow, note))
	}
	foot = append(foot, line(faint, "The users are a sample. Press q to quit, with the verdict and what to change."))

	// The tables have no titles here, so the first header must say what each is.
	objects, leases := objectTable(r.Objects, 1), leaseTable(r)
	objects.Columns[0].Name, leases.Columns[0].Name = "Object in a loop", "Lease at risk"
	parts := []table{levelTable(r.Levels), objects, clientTable(r, 1), leases, operationTable(r.Operations)}
	if style.Width >= 70 {
		parts[0] = withBars(parts[0])
	}
	busy := len(busyLevels(r.Levels))
	var body []string
	for i, rows := range share(parts, busy, height-len(head)-len(foot)-1) {
		if t := parts[i]; rows > 0 {
			t.Rows = t.Rows[:rows]
			lines := t.lines(style.Width)
			body = append(body, "", line(bold, lines[0]))
			for n, row := range t.Rows {
				code := ""
				if row.Alarm {
					code = red
				}
				body = append(body, line(code, lines[n+1]))
			}
		}
	}
	padding := slices.Repeat(blank, max(height-len(head)-len(body)-len(foot), 0))
	return slices.Concat(head, body, padding, foot)[:height]
}

// share divides the screen's lines among the tables, a row each in turn. The
// first table is the levels, and its idle ones get only what is left over.
func share(parts []table, busyLevels, lines int) []int {
	rows := make([]int, len(parts))
	deal := func(i, wanted int) bool {
		cost := 1
		if rows[i] == 0 {
			cost = 3 // a blank line and the header too
		}
		if rows[i] >= wanted || cost > lines {
			return false
		}
		rows[i], lines = rows[i]+1, lines-cost
		return true
	}
	for dealt := true; dealt; {
		dealt = deal(0, busyLevels)
		for i := 1; i < len(parts); i++ {
			dealt = deal(i, len(parts[i].Rows)) || dealt
		}
	}
	for deal(0, len(parts[0].Rows)) {
	}
	return rows
}

// withBars adds a column that draws each row's fill.
func withBars(t table) table {
	const length = 10
	t.Columns = slices.Insert(t.Columns, 1, column{Numeric: true})
	for i, row := range t.Rows {
		filled := int(math.Ceil(row.Fill*length - 0.25))
		t.Rows[i].Cells = slices.Insert(row.Cells, 1, strings.Repeat("█", filled)+strings.Repeat("·", length-filled))
	}
	return t
}
