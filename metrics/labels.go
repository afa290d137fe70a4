package metrics

import (
	"crypto/sha256"
	"encoding/hex"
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

// maxPathPart is longer than the words and short IDs in a gateway's path, and shorter than a token.
const maxPathPart = 24

// hostName hides what may be a credential in a host, which can end in a gateway's path.
// The hash keeps the clusters behind one gateway apart.
func hostName(host string) string {
	parts := strings.Split(host, "/")
	parts[0] = parts[0][strings.LastIndexByte(parts[0], '@')+1:]
	for i, part := range parts[1:] {
		if len(part) > maxPathPart {
			sum := sha256.Sum256([]byte(part))
			parts[i+1] = "#" + hex.EncodeToString(sum[:4])
		}
	}
	return strings.Join(parts, "/")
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
