package top

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// A Style says how text may be laid out.
type Style struct {
	// Width is where prose wraps. Commands and tables never do.
	Width int
	// Colour allows terminal escape codes.
	Colour bool
}

const bold, faint, red, green, yellow, cyan = "1", "2", "31", "32", "33", "36"

func (s Style) paint(code, text string) string {
	if !s.Colour || code == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

// wrap makes text printable and breaks it into lines, with a hanging indent as wide as lead.
func (s Style) wrap(lead, text string) (lines []string) {
	line, empty := lead, true
	for word := range strings.FieldsSeq(mask.Printable(text)) {
		if !empty && cells(line)+1+cells(word) > s.Width {
			lines = append(lines, line)
			line, empty = strings.Repeat(" ", len(lead)), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	return append(lines, line)
}

// Text writes the verdict, the figures behind it and what to change.
func Text(w io.Writer, r *Report, style Style) error {
	var out []string
	add := func(lines ...string) { out = append(out, lines...) }
	heading := func(title string) { add("", style.paint(bold, title)) }
	label := func(word string, f Finding) string {
		line := style.paint(bold, word+": "+string(f.Cause))
		if list := qualifiers(f); len(list) > 0 {
			line += " (" + strings.Join(list, "; ") + ")"
		}
		return line
	}
	addFix := func(lead string, fix Fix) {
		if fix.NeedsHeadway {
			fix.Text = "With Headway: " + fix.Text
		}
		add(style.wrap(lead, fix.Text)...)
		if fix.Command != "" {
			add(strings.Repeat(" ", len(lead)+2) + style.paint(cyan, mask.Printable(fix.Command)))
		}
	}

	add(label("Verdict", r.Verdict))
	add(style.wrap("", r.Verdict.Title+".")...)
	add("")
	add(style.wrap("", r.Verdict.Explanation)...)
	for _, t := range tables(r) {
		heading(t.Title)
		for _, line := range t.lines(math.MaxInt32) {
			add("  " + line)
		}
	}
	if len(r.Verdict.Fixes) > 0 {
		heading("What to change")
	}
	for i, fix := range r.Verdict.Fixes {
		addFix(fmt.Sprintf("  %d. ", i+1), fix)
	}
	for _, f := range r.Lesser {
		add("", label("Also", f))
		add(style.wrap("  ", f.Title+". "+f.Explanation)...)
		if len(f.Fixes) > 0 {
			addFix("  Fix: ", f.Fixes[0])
		}
	}
	if len(r.Notes) > 0 {
		heading("Notes")
	}
	for _, note := range r.Notes {
		add(style.wrap("  - ", note)...)
	}
	if r.MissingRole != "" {
		heading("The role that you lack")
		add(strings.TrimSpace(r.MissingRole))
	}
	add("")
	for _, line := range style.wrap("", sampleSummary(r.Sample)) {
		add(style.paint(faint, line))
	}
	_, err := io.WriteString(w, strings.Join(out, "\n")+"\n")
	return err
}

// JSON writes r as one indented object. Names keep their exact value, and what a
// terminal would act on is escaped.
func JSON(w io.Writer, r *Report) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	var b strings.Builder
	for _, c := range string(data) + "\n" {
		if c == '\n' || unicode.IsGraphic(c) {
			b.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	_, err = io.WriteString(w, b.String())
	return err
}

// qualifiers says how much a finding matters, and how sure it is.
func qualifiers(f Finding) []string {
	var list []string
	switch f.Impact {
	case Failure:
		list = append(list, "requests are rejected")
	case Delay:
		list = append(list, "requests are delayed")
	case Load:
		list = append(list, "adds load")
	}
	if f.Thin {
		list = append(list, "thin evidence")
	}
	return list
}

func sampleSummary(s Sample) string {
	summary := fmt.Sprintf("Sampled %s for %s.", s.Server, english.Seconds(s.Seconds))
	if s.Requests > 0 {
		summary += fmt.Sprintf(" The ranking of users is a sample: %s in %s.", english.Count(s.Requests, "row"), english.Count(s.Dumps, "dump"))
	}
	return summary
}
