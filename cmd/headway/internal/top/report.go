package top

import (
	"strings"
	"time"
)

// A Cause is what holds requests up.
type Cause string

// The causes. docs/top.md says what shows each.
const (
	LevelFull   Cause = "level-full"
	ExemptFlood Cause = "exempt-flood"
	HotLoop     Cause = "hot-loop"
	ServerFull  Cause = "server-full"
	SlowWebhook Cause = "slow-webhook"
	SlowEtcd    Cause = "slow-etcd"
	SlowWrites  Cause = "slow-writes"
	None        Cause = "none"
)

// An Impact is what a finding does to clients.
type Impact string

// The impacts. Load is work for the server that may not have delayed anyone yet.
const (
	Failure  Impact = "failure"
	Delay    Impact = "delay"
	Load     Impact = "load"
	Harmless Impact = "harmless"
)

// A Report is a diagnosis of one cluster. Names in it are as the server gave
// them, and whatever shows a report must make them printable.
type Report struct {
	Cause   Cause     `json:"cause"`
	Verdict Finding   `json:"verdict"`
	Lesser  []Finding `json:"lesserFindings,omitempty"`
	// Levels has the most troubled first, and Clients the heaviest.
	Levels  []Level  `json:"levels"`
	Clients []Client `json:"clients"`
	Leases  []Lease  `json:"leasesAtRisk"`
	// RejectedLeaseCalls counts 429s to lease calls. The dumps never show those, so their users are unknown.
	RejectedLeaseCalls int `json:"rejectedLeaseCalls"`
	// Rejected is the 429s that the server counted during the sample.
	Rejected []Rejected `json:"rejectedOperations,omitempty"`
	// Operations has the most frequent first, and Objects the one that is rewritten most.
	Operations []Operation `json:"operations"`
	Objects    []Object    `json:"objects"`
	Timeline   []Point     `json:"timeline"`
	Notes      []string    `json:"notes,omitempty"`
	// MissingRole is one or more ClusterRoles, in YAML, for what the server refused to show.
	MissingRole string `json:"missingRole,omitempty"`
	Sample      Sample `json:"sample"`

	// problem says why the server has stopped answering, if it has.
	problem string
	planner planner
}

// A Finding is one thing that the sample shows.
type Finding struct {
	Cause  Cause  `json:"cause"`
	Impact Impact `json:"impact"`
	// Thin is set if the evidence points this way but doesn't prove it.
	Thin        bool   `json:"thinEvidence"`
	Title       string `json:"title"`
	Explanation string `json:"explanation"`
	// Culprit is the user or group to blame, if there is one.
	Culprit        string `json:"culprit,omitempty"`
	CulpritIsGroup bool   `json:"culpritIsGroup,omitempty"`
	Fixes          []Fix  `json:"fixes,omitempty"`
}

// A Fix is something to change.
type Fix struct {
	Text         string `json:"text"`
	NeedsHeadway bool   `json:"needsHeadway"`
	// Command is a line for a POSIX shell, and Manifest the YAML that it prints.
	Command  string `json:"command,omitempty"`
	Manifest string `json:"manifest,omitempty"`
}

// A Level is a priority level, on the apiserver where it is most troubled.
type Level struct {
	Name string `json:"name"`
	Full bool   `json:"full"`
	// Limit is 0 if the level has none, or it is unknown.
	Limit float64 `json:"seatLimit"`
	// Seats and Waiting are means over the sample.
	Seats   float64 `json:"seats"`
	Waiting float64 `json:"waiting"`
	// WaitSeconds is the mean time in the queue of the requests that left it for a seat.
	WaitSeconds        float64 `json:"waitSeconds"`
	LongestWaitSeconds float64 `json:"longestWaitSeconds"`
	// PerSecond is the requests that it serves.
	PerSecond         float64 `json:"perSecond"`
	Rejected          int     `json:"rejected"`
	RejectedPerSecond float64 `json:"rejectedPerSecond"`
}

func (l Level) idle() bool { return !l.Full && l.Seats+l.Waiting == 0 && l.Rejected == 0 }

// A Client is a user who was seen in the dumps.
type Client struct {
	User string `json:"user"`
	// Level and Schema are where most of the user's requests went.
	Level  string `json:"level"`
	Schema string `json:"flowSchema"`
	// Seats and Waiting are means over the dumps.
	Seats   float64 `json:"seats"`
	Waiting float64 `json:"waiting"`
	// Share is the user's part, from 0 to 1, of all the seats in use or waited for.
	Share float64 `json:"share"`
	// Operations are verbs and resources, the heaviest first.
	Operations []string `json:"operations"`
}

// A Lease is one whose calls were slow, or were seen in a full level.
type Lease struct {
	Namespace string `json:"namespace"`
	// Name is empty for a Lease that is being created.
	Name  string `json:"name"`
	User  string `json:"user"`
	Level string `json:"level"`
	// These are the longest times seen. The call may have gone on for longer.
	WaitSeconds      float64 `json:"waitSeconds"`
	ExecutingSeconds float64 `json:"executingSeconds"`
}

func (l Lease) id() string {
	if l.Name == "" {
		return l.Namespace + "/(new)"
	}
	return l.Namespace + "/" + l.Name
}

// Rejected counts the 429s to one verb on one resource.
type Rejected struct {
	Operation string `json:"operation"`
	Count     int    `json:"count"`
}

// An Operation is the requests with one verb, resource and status, on all apiservers.
type Operation struct {
	// Verb is as in the metrics: "GET", "LIST", "PUT", "APPLY".
	Verb  string `json:"verb"`
	Group string `json:"group,omitempty"`
	// Resource is empty for a path outside the API, which Subresource then holds.
	Resource    string  `json:"resource"`
	Subresource string  `json:"subresource,omitempty"`
	Code        int     `json:"code"`
	PerSecond   float64 `json:"perSecond"`
}

// An Object is one that is in a hot loop.
type Object struct {
	Name      string  `json:"name"`
	Namespace string  `json:"namespace"`
	Group     string  `json:"group,omitempty"`
	Resource  string  `json:"resource"`
	PerSecond float64 `json:"perSecond"`
	// Fields are the paths that keep changing, and Managers the field managers that write them.
	Fields   []string `json:"fields"`
	Managers []string `json:"managers"`
}

func (o Object) id() string { return strings.TrimPrefix(o.Namespace+"/"+o.Name, "/") }

// A Point is the load of all apiservers during a part of the sample.
type Point struct {
	// From and To are seconds since the start of the sample.
	From      float64 `json:"fromSeconds"`
	To        float64 `json:"toSeconds"`
	PerSecond float64 `json:"perSecond"`
	// FailedPerSecond counts conflicts and server errors.
	FailedPerSecond   float64 `json:"failedPerSecond"`
	RejectedPerSecond float64 `json:"rejectedPerSecond"`
	Waiting           float64 `json:"waiting"`
}

// Sample says how much was read for a report.
type Sample struct {
	Server  string    `json:"server"`
	End     time.Time `json:"end"`
	Seconds float64   `json:"seconds"`
	// APIServers counts the processes that answered. A restart adds one.
	APIServers int `json:"apiservers"`
	// Readings counts the answers that held counters.
	Readings int `json:"readings"`
	Dumps    int `json:"dumps"`
	// Requests counts the rows of the dumps. A slow request is in several.
	Requests int `json:"requests"`
}
