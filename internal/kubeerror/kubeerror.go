// Package kubeerror recognises a throttle among client-go's errors.
//
// client-go builds those errors above our transport, and they can wrap none of ours.
// The package imports no Kubernetes, so that a program that uses only a cloud SDK
// links none.
package kubeerror

import (
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"
)

// A statusError is apimachinery's StatusError. Of its methods, only this one has a
// signature without Kubernetes types. Its one argument is the Status as JSON.
type statusError interface {
	error
	DebugError() (format string, args []any)
}

type status struct {
	Code    int `json:"code"`
	Details struct {
		RetryAfterSeconds int     `json:"retryAfterSeconds"`
		Causes            []cause `json:"causes"`
	} `json:"details"`
}

type cause struct {
	Reason string `json:"reason"`
}

// Throttled reports whether err holds a Status for a 429, and the delay that the server
// asked for, or 0. An eviction that a PodDisruptionBudget forbids is a 429, but no throttle.
func Throttled(err error) (after time.Duration, ok bool) {
	if joined, isJoined := err.(interface{ Unwrap() []error }); isJoined { //nolint:errorlint // This is the walk down the chain.
		for _, inner := range joined.Unwrap() {
			if after, ok := Throttled(inner); ok {
				return after, true
			}
		}
		return 0, false
	}
	found, isStatus := err.(statusError) //nolint:errorlint // As above.
	if !isStatus {
		if inner := errors.Unwrap(err); inner != nil {
			return Throttled(inner)
		}
		return 0, false
	}
	s := statusOf(found)
	if s.Code != http.StatusTooManyRequests || slices.Contains(s.Details.Causes, cause{"DisruptionBudget"}) {
		return 0, false
	}
	return time.Duration(max(s.Details.RetryAfterSeconds, 0)) * time.Second, true
}

func statusOf(err statusError) (s status) {
	defer func() { _ = recover() }() // A nil pointer has no Status.
	_, args := err.DebugError()
	for _, arg := range args {
		if text, ok := arg.(string); ok {
			_ = json.Unmarshal([]byte(text), &s) // Anything else has no code.
		}
	}
	return s
}
