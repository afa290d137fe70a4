package render

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode/utf8"

	"github.com/headway/headway/cmd/headway/internal/explain"
	"github.com/headway/headway/internal/english"
)

// A Style says how text may be laid out.
type Style struct {
	// Width is where prose wraps. Log lines never do, so that they can be searched for.
	Width int
	// Colour allows terminal escape codes.
	Colour bool
}

// Text writes the verdict, its evidence and what to change, and then the rest.
func Text(w io.Writer, r *explain.Report, style Style) error {
	p := &page{Style: style}
	v := r.Verdict
	p.line(p.styled(bold, "Verdict: "+string(v.Cause)) + p.qualifiers(v))
	p.prose("", v.Title+".")
	p.line("")
	p.prose("", v.Explanation)
	if len(v.Evidence) > 0 {
		p.heading("Evidence")
		p.evidence("  ", v.Evidence)
	}
	if len(v.Fixes) > 0 {
		p.heading("What to change")
		for i, fix := range v.Fixes {
			p.prose(fmt.Sprintf("  %d. ", i+1), fixText(fix))
		}
	}
	for _, f := range r.Lesser {
		p.line("")
		p.line(p.styled(bold, "Also: "+string(f.Cause)) + p.qualifiers(f))
		p.prose("  ", f.Title+". "+f.Explanation)
		p.evidence("  ", f.Evidence[:min(len(f.Evidence), 2)])
		if len(f.Fixes) > 0 && f.Impact != explain.Harmless {
			p.prose("  Fix: ", fixText(f.Fixes[0]))
		}
	}
	p.operations(r.Operations)
	if r.Audit != nil {
		p.audit(r.Audit)
	}
	if len(r.Notes) > 0 {
		p.heading("Notes")
		for _, note := range r.Notes {
			p.prose("  - ", note)
		}
	}
	p.line("")
	p.line(p.styled(faint, inputSummary(r.Input)))
	_, err := io.WriteString(w, p.out.String())
	return err
}

const bold, faint, cyan = "1", "2", "36"

type page struct {
	Style
	out strings.Builder
}

func fixText(fix explain.Fix) string {
	if needsTag(fix) {
		return "With Headway: " + fix.Text
	}
	return fix.Text
}

func (p *page) styled(code, s string) string {
	if !p.Colour {
		return s
	}
	return "\x1b[" + code + "m" + s + "\x1b[0m"
}

func (p *page) qualifiers(f explain.Finding) string {
	if list := qualifiers(f); len(list) > 0 {
		return " (" + strings.Join(list, "; ") + ")"
	}
	return ""
}

func (p *page) line(s string) { p.out.WriteString(s + "\n") }

func (p *page) heading(s string) { p.line("\n" + p.styled(bold, s)) }

// prose wraps text, with a hanging indent as wide as lead.
func (p *page) prose(lead, text string) {
	line, empty := lead, true
	for word := range strings.FieldsSeq(text) {
		if !empty && utf8.RuneCountInString(line+" "+word) > p.Width {
			p.line(line)
			line, empty = strings.Repeat(" ", len(lead)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.line(line)
}

func (p *page) evidence(indent string, list []explain.Evidence) {
	for _, e := range list {
		why := e.Why
		if e.Source != "" {
			why += " (in " + e.Source + ")"
		}
		p.line(indent + p.styled(cyan, fmt.Sprintf("%s:%d", e.File, e.Line)) + ": " + why)
		p.line(indent + "    " + p.styled(faint, e.Text))
	}
}

// table prints nothing if there is only the header.
func (p *page) table(title string, rows [][]string) {
	if len(rows) == 1 {
		return
	}
	p.heading(title)
	w := tabwriter.NewWriter(&p.out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(w, "  "+strings.Join(row, "\t")) // a Builder can't fail
	}
	_ = w.Flush()
}

func (p *page) operations(operations []explain.Operation) {
	rows := [][]string{{"OPERATION", "WAITS", "LONGEST", "REJECTIONS"}}
	for _, o := range operations {
		rows = append(rows, []string{o.Name, orDash(o.Waits), secondsOrDash(o.MaxWaitSeconds), orDash(o.Rejections)})
	}
	p.table("Busiest operations", rows)
}

func (p *page) audit(a *explain.Audit) {
	clients := func(title string, list []explain.Client) {
		rows := [][]string{{"REQUESTS", "REJECTED", "504", "USER", "AGENT", "MOSTLY"}}
		for _, c := range list {
			rows = append(rows, []string{english.Number(c.Requests), orDash(c.Rejected), orDash(c.TimedOut), user(c), c.Agent, c.Mostly})
		}
		p.table(title, rows)
	}
	clients("Who sent the load"+sendersPeriod(a), a.Senders)
	clients("Who was rejected or timed out", a.RejectedClients)
	rows := [][]string{{"REQUESTS", "EVERY", "OPERATION", "USER", "FIRST AT"}}
	for _, poll := range a.Polling {
		rows = append(rows, []string{
			english.Number(poll.Requests), secondsOrDash(poll.EverySeconds), poll.Operation, poll.User, fmt.Sprintf("%s:%d", poll.File, poll.Line),
		})
	}
	p.table("Polling that a cache would remove", rows)
}
