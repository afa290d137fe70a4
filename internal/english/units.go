package english

import (
	"fmt"
	"strings"
	"time"
)

// Duration writes d to about three digits: "374 ms", "14.9 s", "5 min".
func Duration(d time.Duration) string {
	tenths := func(v float64, unit string) string {
		return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0") + " " + unit
	}
	switch {
	case d == 0:
		return "0 s"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 2*time.Minute:
		return tenths(d.Seconds(), "s")
	case d < 2*time.Hour:
		return tenths(d.Minutes(), "min")
	}
	return tenths(d.Hours(), "h")
}

// Seconds is [Duration] for a number of seconds.
func Seconds(s float64) string { return Duration(time.Duration(s * float64(time.Second))) }

// Bytes writes n in decimal units: "1.2 GB".
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	v, units := float64(n)/1000, "kMGT"
	for ; v >= 1000 && len(units) > 1; units = units[1:] {
		v /= 1000
	}
	return fmt.Sprintf("%.1f %cB", v, units[0])
}
