package headway

import (
	"time"

	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/meter"
)

// An Attempt is permission to send a request once.
type Attempt struct {
	// Number counts from 1.
	Number int
	// Waited is how long the request has been held back so far.
	Waited time.Duration
	// Deadline is when [Request.Timeout] ends, or zero.
	Deadline time.Time
	// Ordered says that a newer write must not be sent until this one is over.
	// An adapter that returns before it knows should call Hold.
	Ordered bool
	// Last says that the policy allows no further attempt.
	Last bool

	plain engine.Attempt
}

func attemptOf(a engine.Attempt) Attempt {
	return Attempt{Number: a.Number, Waited: a.Waited, Deadline: a.Deadline, Ordered: a.Ordered, Last: a.Last, plain: a}
}

// Hold keeps the attempt open after send returns, while a body streams: its seat for
// 5 s at most, and its place among ordered writes until release is called. A held
// attempt is not retried. Hold must be called from send, and at most once.
func (a Attempt) Hold() (release func()) { return a.plain.Hold() }

// An Outcome is what an answer says about the server's load.
type Outcome int

const (
	// Served means that the server did the work, or refused it on its merits.
	Served = Outcome(engine.Served)
	// Rejected means that the server has too much to do, or a quota is spent.
	Rejected = Outcome(engine.Rejected)
	// Failed means that no answer came, or that the server broke.
	Failed = Outcome(engine.Failed)
	// Deferred means that the server said "not now" for a reason other than
	// load, such as a PodDisruptionBudget or a shutdown. It lowers no limit.
	Deferred = Outcome(engine.Deferred)
)

// An Answer is an adapter's judgement of one attempt.
type Answer struct {
	Outcome Outcome
	// Retry says that sending the request again is safe and may help.
	Retry bool
	// Unsent says that a failed attempt got no connection, so the server saw nothing of it.
	Unsent bool
	// Isolated says that a rejection was about this request's object alone, such as
	// one VM or one DNS zone. It delays this request, and no other.
	Isolated bool
	// RetryAfter is how long the server asked us to stay away, if it did.
	RetryAfter time.Duration
	// Endurance, if known, is how long the client's own retries would last if every answer
	// were like this one. Unless the policy says otherwise, the call doesn't give up sooner.
	Endurance time.Duration
	// PriorityLevel names the part of the server that rejected the request, if it
	// says. It appears in the log and in statistics.
	PriorityLevel string
	// Quotas are the counted limits that the answer reports on.
	Quotas []Quota
	// Err is what Do returns, or wraps, if this answer is the last.
	Err error
}

// A Quota is what an answer says about one counted limit. From then on the
// request's operation is known to draw on it.
type Quota struct {
	// Name identifies the quota within its host.
	Name string
	// Until, if not zero, is when a spent quota returns. The operations that draw
	// on it are paused until then.
	Until time.Time

	// Metered says that the answer gave a count, and that the fields below apply.
	// The Pacer then slows down before the quota is gone, and leaves a tenth of it
	// to Critical requests.
	Metered bool
	// Remaining is what is left after this request.
	Remaining int
	// Limit is the size of the quota. By default it is the most seen to remain.
	Limit int
	// Charge is what this request cost. The default is 1.
	Charge int
	// Window is the period of a quota that returns all at once. Leave it 0 for one
	// that refills as time passes, or if it is unknown.
	Window time.Duration
	// Resets is when the quota is next full, if the server says. The Pacer then
	// keeps no reserve, and holds nothing back until the count is used up.
	Resets time.Time
}

func (a *Answer) plain() engine.Answer {
	plain := engine.Answer{
		Outcome: engine.Outcome(a.Outcome), Retry: a.Retry, Unsent: a.Unsent, Isolated: a.Isolated,
		RetryAfter: a.RetryAfter, Endurance: a.Endurance, PriorityLevel: a.PriorityLevel, Err: a.Err,
	}
	for _, q := range a.Quotas {
		plain.Quotas = append(plain.Quotas, meter.Report(q))
	}
	return plain
}
