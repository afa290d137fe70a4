package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// A Cause is who, or what, held the requests up.
type Cause string

// The causes. docs/explain.md gives the evidence for each.
const (
	ClientThrottle    Cause = "client-throttle"
	LeaseStarved      Cause = "lease-starved"
	LeaseLostOther    Cause = "lease-lost-other"
	CallerCanceled    Cause = "caller-canceled"
	DeadlineInLimiter Cause = "deadline-in-limiter"
	Server429         Cause = "server-429"
	EvictionBlocked   Cause = "eviction-blocked"
	DiscoveryStorm    Cause = "discovery-storm"
	CloudThrottle     Cause = "cloud-throttle"
	APIThrottle       Cause = "api-throttle"
	// Incomplete is the finding for input that was cut, and so can't be called clean.
	Incomplete Cause = "incomplete"
	None       Cause = "none"
)

// Causes returns every cause but [None].
func Causes() []Cause {
	return []Cause{
		ClientThrottle, LeaseStarved, LeaseLostOther, CallerCanceled, DeadlineInLimiter,
		Server429, EvictionBlocked, DiscoveryStorm, CloudThrottle, APIThrottle, Incomplete,
	}
}

// An Impact is what a finding did to the program.
type Impact string

// The impacts.
const (
	Failure  Impact = "failure"
	Delay    Impact = "delay"
	Harmless Impact = "harmless"
	// Unknown is the impact of what wasn't read.
	Unknown Impact = "unknown"
)

// A Report is the diagnosis. All text from the logs in it is masked and printable.
type Report struct {
	Cause Cause `json:"cause"`
	// Waits is the number of client-side throttle messages: client-go's, and Headway's summaries.
	Waits          int     `json:"waits"`
	MaxWaitSeconds float64 `json:"maxWaitSeconds"`
	// Rejections is the number of lines with a 429 or a throttle or, if higher, the count in saved metrics.
	Rejections    int `json:"rejections"`
	LimiterErrors int `json:"limiterErrors"`
	LeasesLost    int `json:"leasesLost"`

	Verdict    Finding     `json:"verdict"`
	Lesser     []Finding   `json:"lesserFindings,omitempty"`
	Notes      []string    `json:"notes,omitempty"`
	Operations []Operation `json:"operations,omitempty"`
	Audit      *Audit      `json:"audit,omitempty"`
	Timeline   *Timeline   `json:"timeline,omitempty"`
	Input      Input       `json:"input"`
}

// A Finding is one thing that the logs show.
type Finding struct {
	Cause  Cause  `json:"cause"`
	Impact Impact `json:"impact"`
	// Thin is set if the evidence points this way but doesn't prove it.
	Thin        bool       `json:"thinEvidence"`
	Title       string     `json:"title"`
	Explanation string     `json:"explanation"`
	Evidence    []Evidence `json:"evidence,omitempty"`
	Fixes       []Fix      `json:"fixes,omitempty"`
}

// Evidence is a line of a log, and why it matters.
type Evidence struct {
	File string `json:"file"`
	Line int    `json:"line"`
	// Source is the pod or unit that wrote the line, if the line says.
	Source string `json:"source,omitempty"`
	Why    string `json:"why"`
	Text   string `json:"text"`
}

// A Fix is something to change. Backquotes in it enclose code.
type Fix struct {
	Text         string `json:"text"`
	NeedsHeadway bool   `json:"needsHeadway"`
}

// An Operation is a verb on a resource that waited or was rejected.
type Operation struct {
	Name           string  `json:"name"`
	Waits          int     `json:"waits"`
	MaxWaitSeconds float64 `json:"maxWaitSeconds"`
	Rejections     int     `json:"rejections"`
}

// Audit sums up an apiserver's audit log or access log.
type Audit struct {
	Requests int `json:"requests"`
	Rejected int `json:"rejected"`
	// TimedOut counts the answers with status 504.
	TimedOut int `json:"timedOut"`
	// Queued counts the requests that the server noted as slow, with time in its queue.
	Queued          int     `json:"queued"`
	MaxQueueSeconds float64 `json:"maxQueueSeconds"`
	// Trouble is nil if there was none, or the log has no times.
	Trouble *Trouble `json:"trouble,omitempty"`
	// Senders covers the time of Trouble, if there is one. The other two cover the whole log.
	Senders         []Client `json:"senders"`
	RejectedClients []Client `json:"rejectedClients"`
	Polling         []Poll   `json:"polling"`
}

// Trouble is the worst unbroken stretch of 429s, 504s and long waits in a server's log.
type Trouble struct {
	Start    Clock   `json:"start"`
	Seconds  float64 `json:"seconds"`
	Requests int     `json:"requests"`
	// Whole is set if the log has no request at another time.
	Whole bool `json:"-"`
}

func (t *Trouble) String() string {
	return english.Seconds(t.Seconds) + " from " + t.Start.Format(time.TimeOnly)
}

// A Client is a user and program in an audit log. In an access log its address stands for the user.
type Client struct {
	User  string `json:"user"`
	Agent string `json:"agent"`
	// Members is the number of users in a fleet, whose User has a "*".
	Members  int `json:"members,omitempty"`
	Requests int `json:"requests"`
	Rejected int `json:"rejected"`
	TimedOut int `json:"timedOut"`
	// Mostly is its most frequent operation.
	Mostly string `json:"mostly"`
	// PerSecond is its rate in the trouble, and UsualPerSecond that at other
	// times. They are 0 if the log has too little of other times.
	PerSecond      float64 `json:"perSecond,omitempty"`
	UsualPerSecond float64 `json:"usualPerSecond,omitempty"`
}

// A Poll is a client reading the same paths again and again.
type Poll struct {
	User      string `json:"user"`
	Agent     string `json:"agent"`
	Operation string `json:"operation"`
	Requests  int    `json:"requests"`
	Paths     int    `json:"paths"`
	// EverySeconds, File and Line describe the first of those paths.
	EverySeconds float64 `json:"everySeconds"`
	File         string  `json:"file"`
	Line         int     `json:"line"`
}

// Input says what was read.
type Input struct {
	Files int   `json:"files"`
	Lines int   `json:"lines"`
	Bytes int64 `json:"bytes"`
	// Incomplete is set if any part was cut, or couldn't be read.
	Incomplete bool `json:"incomplete"`
	// CutLines counts the lines over 1 MiB, and CutEvents the audit events that stop before their answer.
	CutLines     int      `json:"cutLines"`
	CutEvents    int      `json:"cutEvents,omitempty"`
	Warnings     []string `json:"warnings,omitempty"`
	MoreWarnings int      `json:"moreWarnings,omitempty"`
}

// Findings returns the verdict and the lesser findings.
func (r *Report) Findings() []Finding { return append([]Finding{r.Verdict}, r.Lesser...) }

func newReport(t *tally, finder *message.Finder, input Input) *Report {
	all, witnesses := t.cells()
	d := diagnosis{
		all: all, witnesses: witnesses, snapshot: &t.snapshot, finder: finder,
		groups: len(t.groups), audit: t.audit.summary(t.date), input: input, logged: t.logged, order: t.order,
	}
	d.run()
	for operation, n := range d.metrics.operations {
		o := t.operations.row(operation)
		o.rejections = max(o.rejections, n)
	}
	waits := all.where(isWait)
	return &Report{
		Cause:          d.findings[0].Cause,
		Waits:          waits.count(),
		MaxWaitSeconds: waits.maxDelay().Seconds(),
		Rejections:     max(all.where(func(c *cell) bool { return isRejection(c.kind) }).count(), d.counted),
		LimiterErrors:  all.where(func(c *cell) bool { return isLimiterError(c.kind) }).events(),
		LeasesLost:     len(d.losses),
		Verdict:        d.findings[0].Finding,
		Lesser:         d.lesser(),
		Notes:          d.notes(),
		Operations:     busiest(t),
		Audit:          d.audit.Audit,
		Timeline:       newTimeline(all, d.losses, &d.audit, t.date),
		Input:          input,
	}
}

func isLimiterError(k message.Kind) bool {
	return k == message.LimiterRefused || k == message.LimiterExpired || k == message.LimiterCanceled ||
		k == message.DiscoveryFailed || k == message.LeaseRefused
}

func busiest(t *tally) []Operation {
	operations := make([]Operation, 0, len(t.operations.rows))
	for key, o := range t.operations.rows {
		operations = append(operations, Operation{key.String(), o.waits, o.longest.Seconds(), o.rejections})
	}
	slices.SortFunc(operations, func(a, b Operation) int {
		return cmp.Or(b.Waits+b.Rejections-a.Waits-a.Rejections, cmp.Compare(b.MaxWaitSeconds, a.MaxWaitSeconds), cmp.Compare(a.Name, b.Name))
	})
	operations = top(operations)
	for i := range operations {
		operations[i].Name = mask.Text(operations[i].Name)
	}
	return operations
}
