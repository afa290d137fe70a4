// Package reply reads the parts of an HTTP response that the dialects share: the
// wait that it asks for, the server's clock, and the start of its body.
package reply

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	// MaxWait bounds every wait. Past it, a wrong clock or unit is likelier than a real wish.
	MaxWait = time.Hour
	// maxHead bounds how much of a body is unpacked.
	maxHead = 64 << 10
	// dateLag is how far a Date may be behind a clock that agrees with it: it drops
	// the fraction of a second, and takes time to arrive.
	dateLag = 1250 * time.Millisecond
	// firstUnixTime tells a Unix time from a number of seconds to wait. It is in 1998.
	firstUnixTime = 9e8
)

// Wait returns how long the headers ask the client to stay away, from 0 to [MaxWait].
// It reports false if they name no time that makes sense.
func Wait(h http.Header, now time.Time) (time.Duration, bool) {
	for _, name := range []string{"Retry-After-Ms", "X-Ms-Retry-After-Ms", "X-Amz-Retry-After"} {
		if wait, _ := Span(h.Get(name), time.Millisecond); wait > 0 {
			return wait, true
		}
	}
	for _, name := range []string{"Retry-After", "X-Retry-After", "X-Ratelimit-Retry-After", "X-Rate-Limit-Retry-After"} {
		value := strings.TrimSpace(h.Get(name))
		if value == "" {
			continue
		}
		clock := ServerTime(h, now)
		if at, ok := Instant(value); ok {
			return min(max(at.Sub(clock), 0), MaxWait), true
		}
		// A gateway that adds its own header leaves two values, joined by a comma.
		first, _, _ := strings.Cut(value, ",")
		if wait, ok := Span(first, time.Second); ok {
			return wait, true
		}
	}
	return 0, false
}

// Span reads a length of time, from 0 to [MaxWait]: a number of units such as
// "4.0", or one that names its unit, such as "1m30s".
func Span(text string, unit time.Duration) (time.Duration, bool) {
	text = strings.TrimSpace(text)
	if n, ok := Decimal(text); ok {
		return time.Duration(math.Round(min(max(n*float64(unit), 0), float64(MaxWait)))), true
	}
	span, err := time.ParseDuration(text)
	return min(max(span, 0), MaxWait), err == nil
}

// Decimal reads a number in plain digits, with or without a sign and a fraction.
func Decimal(text string) (float64, bool) {
	if text == "" || strings.Trim(text, "+-.0123456789") != "" || strings.ContainsAny(text, "eExX_") {
		return 0, false
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// Instant reads a point in time: an HTTP date, an ISO 8601 time, or a Unix time in
// seconds or milliseconds.
func Instant(text string) (time.Time, bool) {
	if n, ok := Decimal(text); ok {
		if n < firstUnixTime*1000 {
			n *= 1000
		}
		if n < firstUnixTime*1000 || n >= firstUnixTime*1e6 {
			return time.Time{}, false
		}
		return time.UnixMilli(int64(n)), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at, true
		}
	}
	at, err := http.ParseTime(text)
	return at, err == nil
}

// ServerTime returns now by the server's clock. Ours is finer than the Date
// header, so it stands unless the two differ.
func ServerTime(h http.Header, now time.Time) time.Time {
	date, err := http.ParseTime(h.Get("Date"))
	if lag := now.Sub(date); err != nil || lag >= 0 && lag < dateLag {
		return now
	}
	return date
}

// Unpack returns the start of a body as plain text. net/http unpacks a body only
// if it asked for gzip itself, which it doesn't on behalf of a proxy's client.
func Unpack(h http.Header, head []byte) []byte {
	if !strings.EqualFold(h.Get("Content-Encoding"), "gzip") {
		return head
	}
	r, err := gzip.NewReader(bytes.NewReader(head))
	if err != nil {
		return head
	}
	plain, _ := io.ReadAll(io.LimitReader(r, maxHead)) // The head may end in mid-stream.
	return plain
}

// Throttle builds the response to a request that was held back and never sent.
func Throttle(req *http.Request, status int, wait time.Duration, contentType, body string) *http.Response {
	seconds := max(int(math.Ceil(wait.Seconds())), 1)
	return &http.Response{
		Status: fmt.Sprint(status, " ", http.StatusText(status)), StatusCode: status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:  http.Header{"Content-Type": {contentType}, "Retry-After": {strconv.Itoa(seconds)}},
		Body:    io.NopCloser(strings.NewReader(body)),
		Request: req, ContentLength: int64(len(body)),
	}
}
