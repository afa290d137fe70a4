package logs

import (
	"strings"
	"time"
)

// A dateLayout is a way that an export or a spreadsheet writes a time.
type dateLayout struct {
	layout string
	// either is set if the day and month could be the other way round.
	either bool
}

// dateLayouts has the forms that [findStamp] doesn't read. time.Parse accepts a
// fraction after the seconds of each.
func dateLayouts() []dateLayout {
	var layouts []dateLayout
	for _, date := range []dateLayout{
		{"1/2/2006", true}, {"2/1/2006", false}, {"1/2/06", true}, {"2/1/06", false}, {"1-2-2006", true}, {"2-1-2006", false},
		{"2.1.2006", false}, {"2.1.06", false}, {"2006-1-2", false}, {"2006/1/2", false},
		{"Jan 2 2006", false}, {"January 2 2006", false}, {"2 Jan 2006", false}, {"2 January 2006", false}, {"2-Jan-2006", false}, {"2-Jan-06", false},
	} {
		for _, clock := range []string{" 15:04:05", " 3:04:05 PM", " 15:04", " 3:04 PM", " 15:04:05Z07:00", " 15:04:05 Z07:00", ""} {
			layouts = append(layouts, dateLayout{date.layout + clock, date.either})
		}
	}
	return layouts
}

// dates reads the time column of one CSV export.
type dates struct {
	layouts []dateLayout
	// last is the layout of the previous row, which the next probably has too.
	last int
	// failures stops the search in a column that holds something else.
	failures int
}

func (d *dates) read(cell string) Stamp {
	const patience = 100
	if s := findStamp(cell); s.HasYear() || d.failures > patience {
		return s
	}
	if d.layouts == nil {
		d.layouts = dateLayouts()
	}
	cell = strings.Join(strings.Fields(strings.NewReplacer(", ", " ", "@", " ", " UTC", "Z").Replace(cell)), " ")
	for i := range d.layouts {
		at := (d.last + i) % len(d.layouts)
		l := d.layouts[at]
		t, err := time.Parse(l.layout, cell)
		if err != nil || t.Year() < firstYear || t.Year() > lastYear {
			continue
		}
		d.last = at
		_, offset := t.Zone()
		s := Stamp{Time: Time(t.UnixNano()) + Time(offset)*Time(time.Second), Whole: t.Nanosecond() == 0}
		if strings.HasSuffix(l.layout, "07:00") {
			s.Zone = Zone{offset, true}
		}
		numeric := l.either || strings.HasPrefix(l.layout, "2/1") || strings.HasPrefix(l.layout, "2-1")
		switch {
		case !numeric || t.Day() == int(t.Month()):
		case t.Day() > 12 && l.either:
			s.Order = MonthFirst
		case t.Day() > 12:
			s.Order = DayFirst
		case l.either:
			s.Order = EitherOrder
		default:
			s.Time, s.Order = s.SwapDayAndMonth(), EitherOrder
		}
		return s
	}
	d.failures++
	return findStamp(cell)
}

// A DateOrder says how to read a date such as 03/04/2025.
type DateOrder uint8

// The orders. The zero value is for a date that leaves no doubt about any other.
const (
	// EitherOrder is a date that was read month first, and may be day first.
	EitherOrder DateOrder = iota + 1
	MonthFirst
	DayFirst
)

// SwapDayAndMonth turns 4 March into 3 April.
func (t Time) SwapDayAndMonth() Time {
	at := t.Std()
	return Time(at.AddDate(0, at.Day()-int(at.Month()), int(at.Month())-at.Day()).UnixNano())
}

// refine combines the time in an export's column with the one in the line, which
// has no year. The line's settles the order of day and month, and is finer than
// a column that a spreadsheet has rounded.
func refine(column, line Stamp) Stamp {
	if line.Time == 0 || !column.HasYear() {
		return column
	}
	within := func(a, b Time, gap time.Duration) bool { return time.Duration(a-b).Abs() < gap }
	if swapped := column.SwapDayAndMonth(); column.Order == EitherOrder {
		// A day's leeway allows for the zones of the two clocks.
		if within(line.Near(swapped), swapped, 24*time.Hour) {
			column.Time, column.Order = swapped, DayFirst
		} else if within(line.Near(column.Time), column.Time, 24*time.Hour) {
			column.Order = MonthFirst
		}
	}
	const day = Time(24 * time.Hour)
	if exact := line.Near(column.Time); column.Whole && (within(exact, column.Time, time.Minute) || column.Time%day == 0 && within(exact, column.Time, 24*time.Hour)) {
		column.Time, column.Whole = exact, line.Whole
	}
	return column
}
