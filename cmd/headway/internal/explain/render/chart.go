package render

import (
	"math"
	"strconv"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/internal/english"
)

// The chart's layout, in the units of its viewBox.
const (
	chartWidth          = 1000
	plotLeft, plotRight = 130, 975
	plotTop, plotHeight = 22, 130
	laneHeight          = 30
	axisHeight          = 26
)

// A chart is a timeline laid out for SVG: a server's load as bars, waits as
// stems, and below them a lane for each other kind of event that occurred.
type chart struct {
	Width, Height, Left, Right int
	// Base is the line that the stems stand on, and Bottom the end of the lanes.
	Base, Bottom int
	Caption      string
	// Busiest names the client whose share of the bars stands out.
	Busiest            string
	Bars, Stems        []mark
	Names, Grid, Ticks []mark
	Lanes              []lane
	Losses             []mark
}

type lane struct {
	Name  string
	Y     int
	Marks []mark
}

type mark struct {
	X, Y, Size, Width float64
	Class, Label      string
}

func newChart(t *explain.Timeline) chart {
	c := chart{Width: chartWidth, Left: plotLeft - 12, Right: plotRight + 12, Base: plotTop}
	day := "2 January"
	if t.HasYear {
		day += " 2006"
	}
	c.Caption = english.Seconds(t.Seconds) + " from " + t.Start.Format("15:04:05 on "+day) + ", by the log's clock"
	c.addBars(t)
	c.addStems(t)
	c.Bottom = c.Base
	c.addLane(t, "Limiter errors", func(p explain.Point) []mark { return dot(p.LimiterErrors, "limiter", "limiter error") })
	c.addLane(t, "Rejections", func(p explain.Point) []mark { return dot(p.Rejections, "rejection", "rejection") })
	c.addLane(t, "Timeouts (504)", func(p explain.Point) []mark { return dot(p.Timeouts, "timeout", "timeout") })
	c.addLane(t, "Lease", func(p explain.Point) []mark {
		marks := append(dot(p.LeaseFailures, "failure", "failed lease call"), dot(p.LeasesAcquired, "acquired", "lease acquisition")...)
		return append(marks, dot(p.LeasesLost, "lost", "lost lease")...)
	})
	c.Height = c.Bottom + axisHeight
	c.addTicks(t)
	for _, p := range t.Points {
		if p.LeasesLost > 0 {
			c.Losses = append(c.Losses, mark{X: position(t, p.Offset)})
		}
	}
	return c
}

func position(t *explain.Timeline, offset float64) float64 {
	if t.Seconds == 0 {
		return (plotLeft + plotRight) / 2
	}
	return math.Round(plotLeft + offset/t.Seconds*(plotRight-plotLeft))
}

func clock(t *explain.Timeline, offset float64) string {
	return t.Start.Add(time.Duration(offset * float64(time.Second))).Format("15:04:05")
}

// addPlot adds a plot of values up to highest below the others, and returns the height of a value in it.
func (c *chart) addPlot(highest float64, label func(float64) string, name ...string) (y func(float64) float64) {
	const lineHeight = 16
	if c.Base > plotTop {
		c.Base += plotTop
	}
	c.Base += plotHeight
	base, step := float64(c.Base), roundUp(highest/4)
	lines := math.Ceil(highest / step)
	y = func(value float64) float64 { return math.Round(base - value/(lines*step)*plotHeight) }
	for i := 0.0; i <= lines; i++ {
		c.Grid = append(c.Grid, mark{Y: y(i * step), Label: label(i * step)})
	}
	for i, line := range name {
		c.Names = append(c.Names, mark{Y: base - plotHeight/2 + float64(i*lineHeight) - lineHeight/3, Label: line})
	}
	return y
}

func (c *chart) addBars(t *explain.Timeline) {
	highest := 0.0
	for _, l := range t.Load {
		highest = max(highest, float64(l.Requests)/l.Seconds)
	}
	if highest == 0 {
		return
	}
	c.Busiest = t.Busiest
	y := c.addPlot(highest, func(rate float64) string { return strconv.FormatFloat(rate, 'f', -1, 32) }, "Requests", "a second")
	for _, l := range t.Load {
		x, split, top := position(t, l.Offset), y(float64(l.Busiest)/l.Seconds), min(y(float64(l.Requests)/l.Seconds), y(0)-1)
		width := max(position(t, l.Offset+l.Seconds)-x-1, 1)
		label := clock(t, l.Offset) + ": " + english.Count(l.Requests, "request") + " in " + english.Seconds(l.Seconds) + ", " + english.Number(l.Busiest) + " from " + t.Busiest
		c.Bars = append(c.Bars, mark{X: x, Y: top, Size: split - top, Width: width, Class: "others", Label: label})
		if l.Busiest > 0 {
			c.Bars = append(c.Bars, mark{X: x, Y: split, Size: y(0) - split, Width: width, Class: "busiest", Label: label})
		}
	}
}

func (c *chart) addStems(t *explain.Timeline) {
	longest := 0.0
	for _, p := range t.Points {
		longest = max(longest, p.MaxWaitSeconds)
	}
	if longest == 0 {
		return
	}
	y := c.addPlot(longest, english.Seconds, "Wait in", "the limiter")
	for _, p := range t.Points {
		if p.Waits > 0 {
			c.Stems = append(c.Stems, mark{
				X: position(t, p.Offset), Y: y(p.MaxWaitSeconds),
				Label: clock(t, p.Offset) + ": " + english.Count(p.Waits, "wait") + ", up to " + english.Seconds(p.MaxWaitSeconds),
			})
		}
	}
}

// roundUp returns the least 1, 2 or 5 times a power of ten that is at least v.
func roundUp(v float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(v)))
	for _, digit := range [...]float64{1, 2, 5} {
		if digit*power >= v {
			return digit * power
		}
	}
	return 10 * power
}

func dot(count int, class, noun string) []mark {
	if count == 0 {
		return nil
	}
	size := math.Round(min(4+1.5*math.Log2(float64(count)), 11))
	return []mark{{Size: size, Class: class, Label: english.Count(count, noun)}}
}

func (c *chart) addLane(t *explain.Timeline, name string, marks func(explain.Point) []mark) {
	l := lane{Name: name, Y: c.Bottom + laneHeight*2/3}
	for _, p := range t.Points {
		for _, m := range marks(p) {
			m.X, m.Label = position(t, p.Offset), clock(t, p.Offset)+": "+m.Label
			l.Marks = append(l.Marks, m)
		}
	}
	if len(l.Marks) > 0 {
		c.Lanes = append(c.Lanes, l)
		c.Bottom += laneHeight
	}
}

// addTicks labels round times, about eight of them.
func (c *chart) addTicks(t *explain.Timeline) {
	const ticks, day = 8, 24 * time.Hour
	length := time.Duration(t.Seconds * float64(time.Second))
	step, layout := (length/ticks).Truncate(day)+day, "2 Jan"
	for _, seconds := range [...]int{1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200} {
		if round := time.Duration(seconds) * time.Second; round >= length/ticks {
			if step, layout = round, "15:04:05"; step >= time.Hour {
				layout = "2 Jan 15:04"
			}
			break
		}
	}
	for at := t.Start.Add(step - 1).Truncate(step); at.Sub(t.Start.Time) <= length; at = at.Add(step) {
		c.Ticks = append(c.Ticks, mark{X: position(t, at.Sub(t.Start.Time).Seconds()), Label: at.Format(layout)})
	}
	if len(c.Ticks) == 0 {
		c.Ticks = []mark{{X: position(t, 0), Label: clock(t, 0)}}
	}
}
