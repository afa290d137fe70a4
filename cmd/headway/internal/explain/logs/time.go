package logs

import (
	"strconv"
	"strings"
	"time"
)

// A Time is a clock reading as the log wrote it, in nanoseconds since 1970.
// No zone offset is applied: klog has none, and one process often mixes klog
// with a logger that has.
type Time int64

// A Zone is the offset from UTC that a line gives with its time, if it does.
type Zone struct {
	Seconds int
	Known   bool
}

// A Stamp is the time of a line, and how exactly the line gives it.
type Stamp struct {
	// Time is 0 if the line has none.
	Time
	Zone Zone
	// Whole is set for a time without a fraction of a second.
	Whole bool
	Order DateOrder
}

// ReadStamp returns the time that the JSON value at the start of s holds.
func ReadStamp(s string) Stamp {
	s = strings.TrimPrefix(strings.TrimPrefix(s[:min(len(s), 40)], " "), `"`)
	if t := firstClock(s); t.Time != 0 {
		return t
	}
	return epoch(s)
}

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

// findStamp returns the time of a line, or the zero Stamp.
func findStamp(s string) Stamp {
	if s == "" {
		return Stamp{}
	}
	if s[0] == '{' || s[0] == '"' {
		// A message may quote another time before the record's own.
		for _, key := range [...]string{`ReceivedTimestamp":`, `ts":`, `time":`, `timestamp":`, `REALTIME_TIMESTAMP":`} {
			if before, value, ok := strings.Cut(s, key); ok && (key[0] == 'R' || strings.HasSuffix(before, `"`) || strings.HasSuffix(before, "@")) {
				if t := ReadStamp(value); t.Time != 0 {
					return t
				}
			}
		}
	} else if t := epoch(s); t.Time != 0 {
		return t
	}
	if t := firstClock(s); t.Time != 0 {
		return t
	}
	if i := strings.Index(s, `{"`); i > 0 { // JSON behind a prefix
		return findStamp(s[i:])
	}
	// An entry of Cloud Logging that was joined from YAML ends in its time.
	if strings.HasPrefix(s, "insertId: ") {
		return firstClock(s[max(strings.LastIndex(s, "timestamp: "), 0):])
	}
	return Stamp{}
}

// epoch reads a leading count of seconds, or of their thousandths, millionths
// or billionths, since 1970.
func epoch(s string) Stamp {
	if s == "" || s[0] != '1' {
		return Stamp{}
	}
	n := 0
	for n < len(s) && (isDigit(s[n]) || s[n] == '.' || s[n] == 'e' || s[n] == '+') {
		n++
	}
	v, err := strconv.ParseFloat(s[:n], 64)
	for scale := 1e9; err == nil && scale >= 1; scale /= 1000 {
		if ns := v * scale; ns > 1.3e18 && ns < 2e18 {
			return Stamp{Time: Time(ns), Zone: Zone{Known: true}, Whole: n == len("1700000000")}
		}
	}
	return Stamp{}
}

// firstClock finds the first hh:mm:ss that has a date before it.
func firstClock(s string) Stamp {
	// A time far into the line belongs to the message.
	const reach = 200
	s = s[:min(len(s), reach)]
	for at := 0; ; {
		i := strings.IndexByte(s[at:], ':')
		if i < 0 {
			return Stamp{}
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
		ns, rest := fraction(s[start+8:])
		at := time.Date(year, time.Month(month), day, hour, minute, second, ns, time.UTC)
		return Stamp{Time: Time(at.UnixNano()), Zone: zone(rest), Whole: len(rest) == len(s[start+8:])}
	}
}

// zone reads a leading "Z", "+02:00", "+0200", " +0200" or " UTC".
func zone(s string) Zone {
	if strings.HasPrefix(s, "Z") || strings.HasPrefix(s, " UTC") {
		return Zone{Known: true}
	}
	if s = strings.TrimPrefix(s, " "); len(s) < len("+0200") || s[0] != '+' && s[0] != '-' {
		return Zone{}
	}
	rest := strings.TrimPrefix(s[3:], ":")
	hours, minutes := number(s[1:3]), number(rest[:min(len(rest), 2)])
	if hours < 0 || hours > 14 || minutes < 0 || minutes > 59 {
		return Zone{}
	}
	if s[0] == '-' {
		return Zone{-(hours*60 + minutes) * 60, true}
	}
	return Zone{(hours*60 + minutes) * 60, true}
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

// fraction returns the nanoseconds of a leading ".123", and the rest of s.
func fraction(s string) (ns int, rest string) {
	if len(s) < len(".1") || s[0] != '.' && s[0] != ',' || !isDigit(s[1]) {
		return 0, s
	}
	i := 1
	for unit := int(time.Second / 10); i < len(s) && isDigit(s[i]); i, unit = i+1, unit/10 {
		ns += int(s[i]-'0') * unit
	}
	return ns, s[i:]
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
