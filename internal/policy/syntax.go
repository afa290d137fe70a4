package policy

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// yamlError matches the line, which the parser may leave out, and the problem.
var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)

// syntaxHints name the usual causes of a syntax error, which the parser's words don't.
var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^ *```"), "remove the Markdown fence"},
	{regexp.MustCompile(`\*\s*([],]|$)`), `write "*" in quotes`},
}

// syntaxFault words an error of the YAML parser. The parser's line is that of the
// fault, or an earlier one where the enclosing block began.
func syntaxFault(text []byte, err error) fault {
	m := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(m[1])
	at, problem := place{line: max(line, 1)}, "invalid YAML: "+m[2]
	if strings.Contains(problem, "UTF-8") || strings.Contains(problem, "control characters") {
		return fault{at, problem + "; save the file as UTF-8"}
	}
	lines := strings.Split(string(text), "\n")
	for _, h := range syntaxHints {
		if at.line <= len(lines) && h.line.MatchString(lines[at.line-1]) {
			return fault{at, problem + "; " + h.hint}
		}
	}
	// Text copied from a web page has these. The parser stumbles only on a later line.
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "\u00a0") }); i >= 0 {
		return fault{at, fmt.Sprintf("%s; line %d has a non-breaking space", problem, i+1)}
	}
	return fault{at, problem + ", at or after this line"}
}
