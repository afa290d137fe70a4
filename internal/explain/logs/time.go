package logs

import (
	"strconv"
	"strings"
	"time"
)

// A Time is a clock reading as the log wrote it, in nanoseconds since 1970.
// Zone offsets are ignored: klog has none, and one process often mixes klog
// with a logger that has.
type Time int64

const (
	// noYear stands in for the year that klog and syslog leave out. It is a
	// leap year, so every date exists.
	noYear = 1972
	// Anything outside these years is some other number.
	firstYear, lastYear = 2000, 2200
	year2000            = Time(946684800 * time.Second)
)

// HasYear reports whether the log gave a year.
func (t Time) HasYear() bool { return t >= year2000 }

// Std returns t as if it were UTC.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)).UTC() }

// Near gives a time without a year the one that puts it closest to ref.
func (t Time) Near(ref Time) Time {
	if t == 0 || t.HasYear() || !ref.HasYear() {
		return t
	}
	const halfYear = 183 * 24 * time.Hour
	dated := t.Std().AddDate(ref.Std().Year()-noYear, 0, 0)
	if gap := dated.Sub(ref.Std()); gap > halfYear {
		dated = dated.AddDate(-1, 0, 0)
	} else if gap < -halfYear {
		dated = dated.AddDate(1, 0, 0)
	}
	return Time(dated.UnixNano())
}

// findTime returns the time of a line, or 0.
func findTime(s string) Time {
	if s == "" {
		return 0
	}
	if s[0] == '{' {
		// A message may quote another time before the record's own.
		for _, key := range [...]string{`ReceivedTimestamp":`, `ts":`, `time":`, `timestamp":`, `REALTIME_TIMESTAMP":`} {
			if before, value, ok := strings.Cut(s, key); ok && (key[0] == 'R' || strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "@")) {
				value = strings.TrimLeft(value[:min(len(value), 40)], `" `)
				if t := firstClock(value); t != 0 {
					return t
				}
				if t := epoch(value); t != 0 {
					return t
				}
			}
		}
	} else if t := epoch(s); t != 0 {
		return t
	}
	if t := firstClock(s); t != 0 {
		return t
	}
	if i := strings.Index(s, `{"`); i > 0 { // JSON behind a prefix
		return findTime(s[i:])
	}
	return 0
}

// epoch reads a leading count of seconds, or of their thousandths, millionths
// or billionths, since 1970.
func epoch(s string) Time {
	if s == "" || s[0] != '1' {
		return 0
	}
	n := 0
	for n < len(s) && (isDigit(s[n]) || s[n] == '.' || s[n] == 'e' || s[n] == '+') {
		n++
	}
	v, err := strconv.ParseFloat(s[:n], 64)
	for scale := 1e9; err == nil && scale >= 1; scale /= 1000 {
		if ns := v * scale; ns > 1.3e18 && ns < 2e18 {
			return Time(ns)
		}
	}
	return 0
}

// firstClock finds the first hh:mm:ss that has a date before it.
func firstClock(s string) Time {
	// A time far into the line belongs to the message.
	const reach = 200
	s = s[:min(len(s), reach)]
	for at := 0; ; {
		i := strings.IndexByte(s[at:], ':')
		if i < 0 {
			return 0
		}
		start := at + i - len("15")
		at += i + 1
		if start < 1 || start+len("15:04:05") > len(s) || s[start+5] != ':' {
			continue
		}
		hour, minute, second := number(s[start:start+2]), number(s[start+3:start+5]), number(s[start+6:start+8])
		year, month, day := dateBefore(s[:start-1])
		if min(hour, minute, second) < 0 || month < 1 || month > 12 || day < 1 || day > 31 {
			continue
		}
		return Time(time.Date(year, time.Month(month), day, hour, minute, second, fraction(s[start+8:]), time.UTC).UnixNano())
	}
}

// dateBefore reads the date that s ends with: ISO, Go's log package, klog or
// syslog. The month is 0 if there is none.
func dateBefore(s string) (year, month, day int) {
	n := len(s)
	switch {
	case n >= 10 && s[n-3] == s[n-6] && (s[n-3] == '-' || s[n-3] == '/'):
		if year = number(s[n-10 : n-6]); year >= firstYear && year <= lastYear {
			return year, number(s[n-5 : n-3]), number(s[n-2:])
		}
	case n >= 5 && strings.IndexByte("IWEF", s[n-5]) >= 0 && isDigit(s[n-4]):
		return noYear, number(s[n-4 : n-2]), number(s[n-2:])
	case n >= 6:
		return noYear, syslogMonth(s[n-6:]), number(strings.TrimLeft(s[n-2:], " "))
	}
	return 0, 0, 0
}

// syslogMonth returns the month that s starts with, as in "Nov 21", or 0.
func syslogMonth(s string) int {
	if len(s) < len("Jan 02") || s[3] != ' ' || !isDigit(s[5]) {
		return 0
	}
	if i := strings.Index("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ", s[:4]); i%4 == 0 {
		return i/4 + 1
	}
	return 0
}

// fraction returns the nanoseconds of a leading ".123".
func fraction(s string) int {
	if s == "" || s[0] != '.' && s[0] != ',' {
		return 0
	}
	ns := 0
	for i, unit := 1, int(time.Second/10); i < len(s) && isDigit(s[i]); i, unit = i+1, unit/10 {
		ns += int(s[i]-'0') * unit
	}
	return ns
}

// number returns -1 unless s is all digits.
func number(s string) int {
	n := 0
	for i := range len(s) {
		if !isDigit(s[i]) {
			return -1
		}
		n = n*10 + int(s[i]-'0')
	}
	return n
}
