package top

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"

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
		blamed := belongsTo(c.User, r.Verdict.Culprit) || slices.ContainsFunc(r.Lesser, func(f Finding) bool { return belongsTo(c.User, f.Culprit) })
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

func operationTable(list []Operation) table {
	const rows = 8 // the rest are in the JSON
	t := table{ID: "operations", Title: "Operations", Columns: []column{{"Operation", false}, {"Answer", false}, {"Per second", true}}}
	for _, op := range list[:min(len(list), rows)] {
		t.add(isFailure(op.Code) || op.Code == http.StatusTooManyRequests, op.PerSecond/list[0].PerSecond, op.name(), statusName(op.Code), amount(op.PerSecond))
	}
	return t
}

// objectTable shows up to the given number of each object's fields.
func objectTable(list []Object, fields int) table {
	t := table{ID: "objects", Title: "Objects in a loop", Columns: []column{{"Object", false}, {"Writes/s", true}, {"Fields", false}, {"Managers", false}}}
	for _, o := range list {
		t.add(true, o.PerSecond/list[0].PerSecond, o.Resource+" "+o.id(), amount(o.PerSecond), firstOf(o.Fields, fields), firstOf(o.Managers, mostListed))
	}
	return t
}

// firstOf writes "a, b and 3 more", or "-" for an empty list.
func firstOf(list []string, n int) string {
	if len(list) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:n], ", "), len(list)-n)
	}
	return cmp.Or(strings.Join(list, ", "), "-")
}

// tables returns those of a report that have rows.
func tables(r *Report) []table {
	all := []table{
		objectTable(r.Objects, mostListed), levelTable(busyLevels(r.Levels)), clientTable(r, mostListed),
		leaseTable(r), rejectedTable(r.Rejected), operationTable(r.Operations),
	}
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

// amount writes a mean or a rate: "0.4", "3", "1,250".
func amount(v float64) string {
	if v < 9.95 {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0")
	}
	return english.Number(int(math.Round(v)))
}
