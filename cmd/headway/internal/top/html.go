package top

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/theme"
)

//go:embed report.html
var reportHTML string

// HTML writes one page that has no script and loads nothing.
func HTML(w io.Writer, r *Report) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"qualifiers": qualifiers,
		"summary":    sampleSummary,
		"tables":     tables,
		"charts":     charts,
		"duration":   english.Seconds,
		"text":       mask.Printable,
		"percent":    func(fill float64) int { return max(int(100*fill), 1) },
	}).Parse(theme.Template + reportHTML)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}

// A chart is one row of the timeline.
type chart struct {
	Name, Colour, Peak string
	Bars               []bar
}

// A bar's position and size are percentages of its chart.
type bar struct {
	Left, Width, Height float64
	Label               string
}

// charts draws each figure on a scale of its own. It leaves out those that stay
// at zero, apart from the first.
func charts(r *Report) (list []chart) {
	if len(r.Timeline) == 0 {
		return nil
	}
	highest := peak(r.Timeline)
	length := max(r.Sample.Seconds, highest.To, 1)
	for i, row := range []struct {
		name, colour string
		of           func(Point) float64
	}{
		{"Requests a second", "blue", func(p Point) float64 { return p.PerSecond }},
		{"Requests in queues", "amber", func(p Point) float64 { return p.Waiting }},
		{"Rejections a second", "red", func(p Point) float64 { return p.RejectedPerSecond }},
		{"Conflicts and 5xx a second", "violet", func(p Point) float64 { return p.FailedPerSecond }},
	} {
		if i > 0 && row.of(highest) == 0 {
			continue
		}
		c := chart{Name: row.name, Colour: row.colour, Peak: amount(row.of(highest))}
		for _, p := range r.Timeline {
			if value := row.of(p); value > 0 {
				c.Bars = append(c.Bars, bar{
					Left: 100 * p.From / length, Width: 100 * (p.To - p.From) / length, Height: max(100*value/row.of(highest), 2),
					Label: amount(value) + " at " + english.Seconds(p.To),
				})
			}
		}
		list = append(list, c)
	}
	return list
}
