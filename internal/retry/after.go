package retry

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MaxAfter bounds what a server can ask for. Past it, a wrong clock or unit is
// likelier than a real wish.
const MaxAfter = time.Hour

// After reads the Retry-After of a response, as seconds or as a date, bounded to
// [0, MaxAfter]. A date is taken against the response's own Date if it has one,
// so that the two clocks need not agree.
func After(h http.Header, now time.Time) (time.Duration, bool) {
	value := strings.TrimSpace(h.Get("Retry-After"))
	if value == "" {
		return 0, false
	}
	// ParseInt reports an overflow before it has seen the rest of the text.
	n, err := strconv.ParseInt(value, 10, 64)
	if err == nil || errors.Is(err, strconv.ErrRange) && strings.TrimLeft(value[1:], "0123456789") == "" {
		return time.Duration(min(max(n, 0), int64(MaxAfter/time.Second))) * time.Second, true
	}
	at, err := http.ParseTime(value)
	if err != nil {
		return 0, false
	}
	if date, err := http.ParseTime(h.Get("Date")); err == nil {
		now = date
	}
	return min(max(at.Sub(now), 0), MaxAfter), true
}
