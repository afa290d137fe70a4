package headway

import (
	"errors"
	"net/http"
	"reflect"
	"time"
)

// Throttled reports whether err means that a request was turned away for load,
// by the server or by Headway, and the earliest time worth trying again. That
// time is zero if nobody said. It understands the errors of every adapter.
//
// A Kubernetes error carries a delay and not a time, so for one of those until
// is counted from now.
func Throttled(err error) (until time.Time, ok bool) {
	var throttle *ThrottleError
	if errors.As(err, &throttle) {
		return throttle.Until, true
	}
	return throttledStatus(err)
}

// throttledStatus finds a 429 in client-go's StatusError, which client-go builds
// above us and which can wrap nothing. It is read by its shape, so that programs
// that use only a cloud SDK don't link Kubernetes.
func throttledStatus(err error) (time.Time, bool) {
	status := field(reflect.ValueOf(err), "ErrStatus")
	if code := field(status, "Code"); code.CanInt() && code.Int() == http.StatusTooManyRequests {
		details := field(status, "Details")
		if blockedByBudget(field(details, "Causes")) {
			return time.Time{}, false
		}
		if after := field(details, "RetryAfterSeconds"); after.CanInt() && after.Int() > 0 {
			return time.Now().Add(time.Duration(after.Int()) * time.Second), true
		}
		return time.Time{}, true
	}
	switch e := err.(type) { //nolint:errorlint // This is the walk down the chain.
	case interface{ Unwrap() error }:
		return throttledStatus(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			if until, ok := throttledStatus(inner); ok {
				return until, true
			}
		}
	}
	return time.Time{}, false
}

// blockedByBudget spots an eviction that a PodDisruptionBudget forbids: a 429, but no throttle.
func blockedByBudget(causes reflect.Value) bool {
	for i := 0; causes.Kind() == reflect.Slice && i < causes.Len(); i++ {
		if field(causes.Index(i), "Type").String() == "DisruptionBudget" {
			return true
		}
	}
	return false
}

func field(v reflect.Value, name string) reflect.Value {
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return reflect.Value{}
	}
	f, ok := v.Type().FieldByName(name)
	if !ok {
		return reflect.Value{}
	}
	found, _ := v.FieldByIndexErr(f.Index) // A nil embedded pointer gives the zero Value.
	return found
}
