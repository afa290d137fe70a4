package observe

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/english"
)

// A CauseKind is a short, stable name for a cause.
type CauseKind string

// The kinds. The root's Cause documents them.
const (
	Ceiling      CauseKind = "ceiling"
	Rule         CauseKind = "rule"
	Quota        CauseKind = "quota"
	Rejections   CauseKind = "rejections"
	ServerQueue  CauseKind = "server-queue"
	WarmUp       CauseKind = "warm-up"
	Failure      CauseKind = "failure"
	EarlierWrite CauseKind = "earlier-write"
	HotLoop      CauseKind = "hot-loop"
)

// A Cause is the evidence of what holds an operation's requests. The zero value
// says that nothing does.
type Cause struct {
	Kind      CauseKind
	Operation string
	// Name is that of the ceiling or rule, or says why a quota is paused. A Rule with none is maxLimit.
	Name string
	// Limit is how many of the operation's requests may be in flight, and
	// LimitReason says why that last moved.
	Limit       int
	LimitReason string
	// Rejection is the latest, if it is recent.
	Rejection Rejection
	// Latency is recent, and Unloaded is that at low load, or 0.
	Latency, Unloaded time.Duration
}

// A Rejection is what the server said when it turned a request away.
type Rejection struct {
	At            time.Time
	RetryAfter    time.Duration
	PriorityLevel string
	// Counted says that it was for requests per second, not for requests in flight.
	Counted bool
}

// Recent reports whether the rejection still explains anything.
func (r Rejection) Recent(now time.Time) bool { return now.Sub(r.At) < time.Minute }

// Kind returns the kind of cause that the rejection shows.
func (r Rejection) Kind() CauseKind {
	if r.Counted {
		return Quota
	}
	return Rejections
}

// details returns a parenthesis with a space before it, or nothing.
func (r Rejection) details() string {
	if r.At.IsZero() {
		return ""
	}
	text := "no Retry-After"
	if r.RetryAfter > 0 {
		text = fmt.Sprintf("Retry-After %v", english.Brief(r.RetryAfter))
	}
	if r.PriorityLevel != "" {
		// The server chose this text, so it is cut short and quoted.
		text += fmt.Sprintf(", priority level %.64q", r.PriorityLevel)
	}
	return " (" + text + ")"
}

// What names the cause, as a phrase that can follow "held back by".
func (c *Cause) What() string {
	switch c.Kind {
	case Rule:
		if c.Name == "" {
			return fmt.Sprintf("the policy's maxLimit of %d in flight", c.Limit)
		}
		return c.Name
	case Ceiling, HotLoop:
		return c.Name
	case Quota:
		if c.Name != "" {
			return "a pause, as " + c.Name + c.Rejection.details()
		}
		return "a quota of requests" + c.Rejection.details()
	case Rejections:
		return "the server's rejections" + c.Rejection.details()
	case ServerQueue:
		if c.Unloaded == 0 || c.Latency <= c.Unloaded {
			return "the server's queue"
		}
		return fmt.Sprintf("the server's queue (answers take %v, against %v at low load)", english.Brief(c.Latency), english.Brief(c.Unloaded))
	case WarmUp:
		return fmt.Sprintf("a limit that is still growing (%s in flight)", english.Number(c.Limit))
	case Failure:
		return "the wait to retry, after the server failed or put off a request"
	case EarlierWrite:
		return "an earlier write to the same object"
	default:
		return ""
	}
}

// Next says what a person can do about the cause, in whole sentences.
func (c *Cause) Next() string {
	switch c.Kind {
	case Ceiling:
		return "Raise or remove the client's QPS or RateLimiter, or set configQPS to ignore in the policy. Headway still slows down if the server needs it."
	case Rule:
		return "Raise or remove that setting in the policy, unless the wait is what you want."
	case Quota:
		return "Send fewer requests, by caching reads or batching writes, or get the quota raised. Other clients may be spending it too."
	case Rejections:
		if c.Rejection.PriorityLevel != "" {
			return "Run 'headway top' to see who fills that priority level. Then send fewer requests, or give the level more shares. More workers won't help."
		}
		return "Send fewer requests, or give the server more capacity. Other clients may be filling it. More workers won't help."
	case ServerQueue:
		return "Send fewer requests, or give the server more capacity. More in flight would only wait there, so more workers won't help."
	case WarmUp:
		return "Nothing. The limit grows for as long as the server keeps up."
	case Failure:
		return "Look at the server's health. It may be restarting, or a disruption budget or a webhook may be asking for the wait."
	case HotLoop:
		return "Stop the controller from rewriting the object. The log names the object, its fields and the line."
	case EarlierWrite:
		return "Nothing, unless that write is slow. Latest-wins writes to one object go one at a time."
	default:
		return ""
	}
}
