package objectstate

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

// dateAndTime matches RFC 3339 with its usual variants, what Go's Time.String
// prints, and the dates of HTTP and of the date command.
var dateAndTime = regexp.MustCompile(`(?:\d{4}[-/]\d\d[-/]\d\d[T ]|\d\d? [A-Z][a-z]{2} \d{4} |[A-Z][a-z]{2} [ \d]?\d )` +
	`\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?(?: [A-Z]{3,5} m=[+-][\d.]+)?`)

const (
	// maxSearched is the longest text that is searched for timestamps. That covers
	// messages, and spares the time that whole files would take.
	maxSearched = 2 << 10
	// A number is taken for the time only if it is this close to it, because a
	// counter may well pass through 1.8 billion.
	maxAge, maxAhead = time.Minute, 2 * time.Second
	// blank stands for any timestamp.
	blank = "\x00time"
)

// withoutTimestamps returns text with a blank in place of each timestamp.
func withoutTimestamps(text string, now time.Time) string {
	switch {
	case len(text) > maxSearched:
		return text
	case strings.Count(text, ":") >= 2:
		return dateAndTime.ReplaceAllLiteralString(text, blank)
	case isUnixTime(text, now):
		return blank
	default:
		return text
	}
}

func isUnixTime(text string, now time.Time) bool {
	const minDigits = 9
	if len(text) < minDigits || text[0] < '1' || text[0] > '9' {
		return false
	}
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false
	}
	for _, unit := range [...]time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond} {
		if age := float64(now.UnixNano()) - n*float64(unit); -float64(maxAhead) <= age && age <= float64(maxAge) {
			return true
		}
	}
	return false
}
