package message

import (
	"strconv"
	"strings"
	"time"
)

// field returns the value of key, written as logfmt or JSON, or "".
func field(s, key string) string { return value(afterKey(s, key)) }

// value returns the quoted or bare value that s starts with.
func value(s string) string {
	if quoted, ok := strings.CutPrefix(s, `"`); ok {
		if end := strings.IndexByte(quoted, '"'); end >= 0 {
			return quoted[:end]
		}
		return quoted
	}
	s = strings.TrimPrefix(s, "'") // YAML
	return s[:tokenEnd(s)]
}

// afterKey returns s from the value of key on, or "".
func afterKey(s, key string) string {
	for at := 0; ; {
		i := strings.Index(s[at:], key)
		if i < 0 {
			return ""
		}
		start := at + i
		at = start + len(key)
		rest := strings.TrimPrefix(s[at:], `"`)
		if (start == 0 || !isWord(s[start-1])) && rest != "" && (rest[0] == ':' || rest[0] == '=') {
			return strings.TrimPrefix(rest[1:], " ")
		}
	}
}

// A cursor finds keys in one pass if they come in the order asked for, and
// still finds them if they don't.
type cursor struct{ all, rest string }

func (c *cursor) afterKey(key string) string {
	found := afterKey(c.rest, key)
	if found == "" && len(c.rest) < len(c.all) {
		found = afterKey(c.all, key)
	}
	if found != "" {
		c.rest = found
	}
	return found
}

// tokenEnd returns the length of the bare value or URL that s starts with.
func tokenEnd(s string) int {
	// A bit for each byte that ends a token, below 64 and from 64 to 127.
	const low, high = 1<<' ' | 1<<'\t' | 1<<'"' | 1<<'\'' | 1<<',' | 1<<')' | 1<<'>', 1<<('}'-64) | 1<<(']'-64) | 1<<('|'-64) | 1<<('`'-64)
	ends := [4]uint64{low, high}
	for i := range len(s) {
		if c := s[i]; ends[c>>6]>>(c&63)&1 != 0 {
			return i
		}
	}
	return len(s)
}

// after returns what follows the first phrase in s, or "".
func after(s, phrase string) string {
	if i := strings.Index(s, phrase); i >= 0 {
		return s[i+len(phrase):]
	}
	return ""
}

func containsAny(s string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(s, phrase) {
			return true
		}
	}
	return false
}

// parseDelay reads a duration as any logger encodes it: with a unit, as
// seconds (zap), milliseconds (zerolog) or nanoseconds (slog). It returns 0 if
// s is none of those.
func parseDelay(s string) time.Duration {
	if s == "" {
		return 0
	}
	if strings.HasSuffix(s, "s") {
		d, _ := time.ParseDuration(s)
		return max(d, 0)
	}
	// client-go logs no wait under 50 ms, which tells the units apart. It
	// measures in nanoseconds, which leaves milliseconds six decimals at most.
	const least, longest = 50, 1e15
	v, err := strconv.ParseFloat(s, 64)
	decimals := len(after(s, "."))
	switch {
	case err != nil || !(v > 0 && v < longest):
		return 0
	case v >= least*1e6:
		return time.Duration(v)
	case v >= 1000 && decimals <= 6, v >= least && decimals >= 5 && decimals <= 6:
		return time.Duration(v * float64(time.Millisecond))
	}
	return time.Duration(v * float64(time.Second))
}
