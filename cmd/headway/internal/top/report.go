package top

import "time"

// A Cause is what holds requests up.
type Cause string

// The causes. docs/top.md says what shows each.
const (
	LevelFull   Cause = "level-full"
	ServerFull  Cause = "server-full"
	SlowWebhook Cause = "slow-webhook"
	SlowEtcd    Cause = "slow-etcd"
	SlowWrites  Cause = "slow-writes"
	None        Cause = "none"
)

// An Impact is what a finding does to clients.
type Impact string

// The impacts, as in the report of "headway explain".
const (
	Failure  Impact = "failure"
	Delay    Impact = "delay"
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
	// RejectedLeaseCalls is all that shows of a lease whose calls never get into a queue.
	RejectedLeaseCalls int `json:"rejectedLeaseCalls"`
	// Rejected is the 429s that the server counted during the sample.
	Rejected []Rejected `json:"rejectedOperations,omitempty"`
	Notes    []string   `json:"notes,omitempty"`
	// MissingRole is a ClusterRole, in YAML, for what the server refused to show.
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
	// Culprit is the user to blame, if there is one.
	Culprit string `json:"culprit,omitempty"`
	Fixes   []Fix  `json:"fixes,omitempty"`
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
	Rejected           int     `json:"rejected"`
	RejectedPerSecond  float64 `json:"rejectedPerSecond"`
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

// Rejected counts the 429s to one verb on one resource.
type Rejected struct {
	Operation string `json:"operation"`
	Count     int    `json:"count"`
}

// Sample says what a report rests on.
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
