package top

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// A table is a part of a report, ready for any of the views. Its cells are printable.
type table struct {
	ID, Title string
	Columns   []column
	Rows      []tableRow
}

type column struct {
	Name    string
	Numeric bool
}

type tableRow struct {
	Cells []string
	// Alarm marks a row that is in trouble. Fill, from 0 to 1, is the length of its bar.
	Alarm bool
	Fill  float64
}

func (t *table) add(alarm bool, fill float64, cells ...string) {
	for i := range cells {
		cells[i] = mask.Printable(cells[i])
	}
	t.Rows = append(t.Rows, tableRow{cells, alarm, min(fill, 1)})
}

func levelTable(levels []Level) table {
	t := table{ID: "levels", Title: "Priority levels", Columns: []column{
		{"Level", false}, {"Seats", true}, {"Queue", true}, {"Wait", true}, {"Longest", true}, {"Rejected/s", true},
	}}
	for _, l := range levels {
		seats, fill := amount(l.Seats), 0.0
		if l.Limit > 0 {
			seats, fill = seats+"/"+amount(l.Limit), l.Seats/l.Limit
		}
		t.add(l.Full, fill, l.Name, seats, amountOrDash(l.Waiting), secondsOrDash(l.WaitSeconds), secondsOrDash(l.LongestWaitSeconds), amountOrDash(l.RejectedPerSecond))
	}
	return t
}

// busyLevels leaves out the levels that have nothing to show.
func busyLevels(levels []Level) []Level {
	return slices.DeleteFunc(slices.Clone(levels), Level.idle)
}

// clientTable shows up to the given number of each client's operations.
func clientTable(r *Report, operations int) table {
	t := table{ID: "clients", Title: "Users in the sample", Columns: []column{
		{"User", false}, {"Level", false}, {"Seats", true}, {"Queue", true}, {"Mostly", false},
	}}
	for _, c := range r.Clients {
		blamed := c.User == r.Verdict.Culprit || slices.ContainsFunc(r.Lesser, func(f Finding) bool { return f.Culprit == c.User })
		t.add(blamed, c.Share, c.User, c.Level, amountOrDash(c.Seats), amountOrDash(c.Waiting), strings.Join(c.Operations[:min(len(c.Operations), operations)], ", "))
	}
	return t
}

func leaseTable(r *Report) table {
	t := table{ID: "leases", Title: "Leases at risk", Columns: []column{{"Lease", false}, {"User", false}, {"Level", false}, {"Took", true}}}
	for _, l := range r.Leases {
		t.add(true, 0, l.id(), l.User, l.Level, secondsOrDash(l.WaitSeconds+l.ExecutingSeconds))
	}
	if len(r.Leases) == 0 && r.RejectedLeaseCalls > 0 {
		t.add(true, 0, "unknown: "+english.Count(r.RejectedLeaseCalls, "call")+" rejected", "-", "-", "-")
	}
	return t
}

func rejectedTable(list []Rejected) table {
	t := table{ID: "rejected", Title: "Rejected operations", Columns: []column{{"Operation", false}, {"Rejections", true}}}
	for _, r := range list {
		t.add(false, float64(r.Count)/float64(max(list[0].Count, 1)), r.Operation, english.Number(r.Count))
	}
	return t
}

// tables returns those of a report that have rows.
func tables(r *Report) []table {
	all := []table{levelTable(busyLevels(r.Levels)), clientTable(r, mostOperations), leaseTable(r), rejectedTable(r.Rejected)}
	return slices.DeleteFunc(all, func(t table) bool { return len(t.Rows) == 0 })
}

func amountOrDash(v float64) string {
	if v == 0 {
		return "-"
	}
	return amount(v)
}

func secondsOrDash(s float64) string {
	if s < 0.001 {
		return "-"
	}
	return english.Seconds(s)
}

// lines lays t out as a header and then its rows. If they are wider than limit,
// the widest columns of text give way.
func (t table) lines(limit int) []string {
	const gap, narrowest = "  ", 8
	rows, widths := [][]string{nil}, make([]int, len(t.Columns))
	for _, c := range t.Columns {
		rows[0] = append(rows[0], strings.ToUpper(c.Name))
	}
	for _, row := range t.Rows {
		rows = append(rows, row.Cells)
	}
	total := len(gap) * (len(widths) - 1)
	for i := range widths {
		for _, row := range rows {
			widths[i] = max(widths[i], min(cells(row[i]), limit))
		}
		total += widths[i]
	}
	for ; total > limit; total-- {
		widest := 0
		for i, c := range t.Columns {
			if !c.Numeric && widths[i] > widths[widest] {
				widest = i
			}
		}
		if widths[widest] <= narrowest {
			break
		}
		widths[widest]--
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		padded := make([]string, len(row))
		for i, cell := range row {
			cell = elide(cell, widths[i])
			if padding := strings.Repeat(" ", widths[i]-cells(cell)); t.Columns[i].Numeric {
				padded[i] = padding + cell
			} else {
				padded[i] = cell + padding
			}
		}
		lines[n] = strings.TrimRight(strings.Join(padded, gap), " ")
	}
	return lines
}

// cells returns the columns that s takes on a terminal.
func cells(s string) (n int) {
	for _, r := range s {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}

// elide cuts from the middle and keeps more of the end, which is where the
// names of service accounts differ.
func elide(s string, limit int) string {
	if cells(s) <= limit {
		return s
	}
	head := prefix(s, (limit-1)/4)
	return head + "…" + reverse(prefix(reverse(s), limit-1-cells(head)))
}

// clip cuts from the end.
func clip(s string, limit int) string {
	if cells(s) <= limit {
		return s
	}
	return prefix(s, limit-1) + "…"
}

// prefix returns as much of the start of s as fits in limit columns.
func prefix(s string, limit int) string {
	for i, r := range s {
		if limit -= cells(string(r)); limit < 0 {
			return s[:i]
		}
	}
	return s
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}
