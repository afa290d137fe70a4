package render

import (
	_ "embed"
	"html/template"
	"io"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/theme"
)

//go:embed report.html
var reportHTML string

// HTML writes one page that has no script and loads nothing.
func HTML(w io.Writer, r *explain.Report) error {
	page, err := template.New("report").Funcs(template.FuncMap{
		"qualifiers": qualifiers,
		"input":      inputSummary,
		"number":     english.Number[int],
		"orDash":     orDash,
		"seconds":    secondsOrDash,
		"chart":      newChart,
		"user":       user,
		"period":     sendersPeriod,
		"spans":      spans,
		"add":        func(a, b int) int { return a + b },
		"percent":    func(part, whole int) int { return max(100*part/max(whole, 1), 1) },
	}).Parse(theme.Template + reportHTML)
	if err != nil {
		return err
	}
	return page.Execute(w, r)
}

type span struct {
	Text string
	Code bool
}

// spans splits a fix at its backquotes.
func spans(text string) []span {
	var list []span
	for i, part := range strings.Split(text, "`") {
		list = append(list, span{part, i%2 == 1})
	}
	return list
}
