package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/logs"
)

const second = logs.Time(time.Second)

// noteDate keeps a time with a year, to date those without.
func (t *tally) noteDate(at logs.Time) {
	if t.date == 0 && at.HasYear() {
		t.date = at
	}
}

func (t *tally) noteOrder(order logs.DateOrder) {
	if order != 0 && t.order != logs.MonthFirst && t.order != logs.DayFirst {
		t.order = order
	}
}

// settleTimes applies what only the whole input shows: the year, the order of
// day and month, and where a time in whole seconds belongs.
func (t *tally) settleTimes(all group) {
	for _, c := range all {
		for _, at := range [...]*logs.Time{&c.first.time, &c.last.time, &c.at} {
			if c.eitherOrder && t.order == logs.DayFirst && at.Std().Day() <= 12 {
				*at = at.SwapDayAndMonth()
			}
			*at = at.Near(t.date)
		}
	}
	turnNewestFirst(all)
	placeWholeSeconds(all)
}

// turnNewestFirst reverses the places of the lines of a file that runs backwards
// in time, as exports often do, so that places order equal times correctly.
func turnNewestFirst(all group) {
	files := map[string]group{}
	for _, c := range all {
		if c.first.time != 0 {
			files[c.quote.file] = append(files[c.quote.file], c)
		}
	}
	for _, cells := range files {
		slices.SortFunc(cells, func(a, b *cell) int { return a.first.seq - b.first.seq })
		trend := 0
		for i := 1; i < len(cells); i++ {
			trend += cmp.Compare(cells[i].first.time/second, cells[i-1].first.time/second)
		}
		if trend >= -1 { // one step back is two logs in one file
			continue
		}
		ends := cells[0].first.seq + cells[len(cells)-1].first.seq
		for _, c := range cells {
			c.first.seq, c.last.seq = ends-c.first.seq, ends-c.last.seq
		}
	}
}

// placeWholeSeconds moves an event whose time has no fraction after the other
// events of its second, apart from those that follow it in its own file.
func placeWholeSeconds(all group) {
	exact := map[logs.Time]group{}
	for _, c := range all {
		if !c.whole {
			exact[c.first.time/second] = append(exact[c.first.time/second], c)
		}
	}
	for _, c := range all {
		if !c.whole || c.count > 1 {
			continue
		}
		for _, o := range exact[c.first.time/second] {
			if o.quote.file != c.quote.file || o.first.seq < c.first.seq {
				c.first.time = max(c.first.time, o.first.time+1)
			}
		}
		c.last, c.at = c.first, c.first.time
	}
}
