package message

import (
	"bytes"
	"strings"
	"sync"

	ahocorasick "github.com/BobuSumisu/aho-corasick"
)

// A Finder finds the known phrases in a line. It isn't safe for concurrent use.
type Finder struct {
	*table
	// lower and words are reused from line to line.
	lower []byte
	words []word
}

// A table is wordings.go, ready to search.
type table struct {
	phrases *ahocorasick.Trie
	// rows has the row of each phrase of the trie, in order.
	rows  []*wording
	hints []wording
}

// compiled is built on first use, so that other commands don't pay for it.
var compiled = sync.OnceValue(func() *table {
	t, builder := &table{}, ahocorasick.NewTrieBuilder()
	for _, row := range wordings() {
		if row.mark&hints != 0 {
			t.hints = append(t.hints, row)
			continue
		}
		for _, phrase := range row.phrases {
			builder.AddString(strings.ToLower(phrase))
			t.rows = append(t.rows, &row)
		}
	}
	t.phrases = builder.Build()
	return t
})

// NewFinder returns a Finder for the table in wordings.go.
func NewFinder() *Finder { return &Finder{table: compiled()} }

// Find returns the phrases in line, and where the first relevant one starts.
func (f *Finder) Find(line []byte) (marks Marks, first int) {
	f.lower = appendLower(f.lower[:0], line)
	limitRank, firstWord := 0, 0
	f.phrases.Walk(f.lower, func(last, length, rank int64) bool {
		row, start := f.rows[rank], int(last-length+1)
		found := row.mark
		if found == mark429 {
			found = kindOf429(f.lower, start)
		}
		if !marks.has(messages) && found&messages != 0 {
			first = start
		}
		if !marks.has(limitWords) && found&limitWords != 0 {
			firstWord = start
		}
		marks.set |= found
		if row.owner != "" && (marks.limit == nil || int(rank) < limitRank) {
			marks.limit, limitRank = row, int(rank)
		}
		return true
	})
	if marks.has(markLimitNoun) && marks.has(markLimitVerb) {
		marks.set |= markLimitWord
	}
	if !marks.has(messages) {
		first = firstWord
	}
	return marks, first
}

// appendLower changes only ASCII letters, so that positions in text stay valid.
func appendLower(dst, text []byte) []byte {
	dst = append(dst, text...)
	lower := dst[len(dst)-len(text):]
	for i, c := range lower {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	return dst
}

// kindOf429 judges the "429" at start of a line in lower case. It returns
// mark429 for a status code, 0 for a part of a name or number, and otherwise
// markLimitWord, which leaves it to the words around it.
func kindOf429(line []byte, start int) mark {
	end := start + len("429")
	if end < len(line) && (isWord(line[end]) || line[end] == '-' || line[end] == '.' && end+1 < len(line) && isWord(line[end+1])) ||
		start > 0 && (isWord(line[start-1]) || line[start-1] == '.' || line[start-1] == '-') {
		return 0
	}
	before := bytes.TrimRight(line[:start], ` :="'\(`)
	const longestURL = 2048
	token := before[max(len(before)-longestURL, 0):]
	token = token[bytes.LastIndexByte(token, ' ')+1:]
	afterURL := bytes.HasSuffix(line[:start], []byte(": ")) && bytes.Contains(token, []byte("://"))
	if afterURL || len(before) < start && namesStatus(before) {
		return mark429
	}
	if bytes.HasSuffix(line[:start], []byte(".go:")) {
		return 0
	}
	return markLimitWord
}

func namesStatus(before []byte) bool {
	// The apiserver's old access log puts the status after the latency: "(1.2ms) 429".
	if bytes.HasSuffix(before, []byte("s)")) {
		const longestLatency = 30
		return bytes.Contains(before[max(len(before)-longestLatency, 0):], []byte(": ("))
	}
	for _, word := range [...]string{"status", "code", "resp", "response", "returned", "error", "exception", "http", "http/1.0", "http/1.1", "http/2", "http/2.0"} {
		if bytes.HasSuffix(before, []byte(word)) {
			return true
		}
	}
	return false
}

func isWord(c byte) bool { return isDigit(c) || isLower(c) || isUpper(c) || c == '_' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
func isLower(c byte) bool { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }
