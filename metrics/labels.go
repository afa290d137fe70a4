package metrics

import (
	"strings"
	"sync"
	"unicode"
)

const (
	maxHosts   = 32
	maxReasons = 16
	// maxLabel is in bytes.
	maxLabel = 128
	// other stands for the values past a bound, as it does in headway.Stats.
	other = "other"
)

// clean returns s as printable UTF-8 of at most limit bytes. Prometheus fails a
// whole scrape for one invalid label. Two values may become one, so callers add up.
func clean(s string, limit int) string {
	const cut = "…"
	s = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, s[:min(len(s), limit+1)])
	if len(s) > limit {
		s = strings.ToValidUTF8(s[:limit-len(cut)], "") + cut
	}
	return s
}

// A vocabulary admits the first values of a label, for good. Freeing the place
// of one that has gone would let the series grow without bound over time.
type vocabulary struct {
	size int

	mu    sync.Mutex
	known map[string]bool
}

func newVocabulary(size int) *vocabulary { return &vocabulary{size: size, known: map[string]bool{}} }

func (v *vocabulary) label(value string) string {
	value = clean(value, maxLabel)
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.known[value] && len(v.known) >= v.size {
		return other
	}
	v.known[value] = true
	return value
}
