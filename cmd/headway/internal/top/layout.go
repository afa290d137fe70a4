package top

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// lines lays t out as a header and then its rows. If they are wider than limit,
// the widest columns of text are shortened.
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
