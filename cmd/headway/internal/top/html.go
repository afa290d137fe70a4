package top

import (
	_ "embed"
	"html/template"
	"io"

	"github.com/headway/headway/cmd/headway/internal/mask"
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
		"text":       mask.Printable,
		"percent":    func(fill float64) int { return max(int(100*fill), 1) },
	}).Parse(theme.Template + reportHTML)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}
