// Package policy is a Pacer's policy as plain data: its defaults, what makes one
// valid, and its file format. The root's Policy documents the fields.
package policy

// The values of ConfigQPS.
const (
	QPSPerResource = "perResource"
	QPSTotal       = "total"
	QPSIgnore      = "ignore"
)

// The values of a rule's HotLoops.
const (
	CalmLoops  = "calm"
	AllowLoops = "allow"
)

// A Policy is also the file's format, through its tags. Stored files must open in
// every later release: add keys, but never rename or remove one.
type Policy struct {
	Version     Integer  `yaml:"version"`
	MaxQueue    Integer  `yaml:"maxQueue,omitempty"`
	MaxPause    Duration `yaml:"maxPause,omitempty"`
	MaxLimit    Integer  `yaml:"maxLimit,omitempty"`
	DelayTarget Duration `yaml:"delayTarget,omitempty"`
	ConfigQPS   Text     `yaml:"configQPS,omitempty"`
	Rules       []Rule   `yaml:"rules,omitempty"`
}

// A Rule says how the requests that it matches are treated.
type Rule struct {
	Name        Text     `yaml:"name,omitempty"`
	Match       Match    `yaml:"match,omitempty"`
	Class       Text     `yaml:"class,omitempty"`
	Attempts    Integer  `yaml:"attempts,omitempty"`
	Backoff     Backoff  `yaml:"backoff,omitempty"`
	RetryFor    Duration `yaml:"retryFor,omitempty"`
	MaxWait     Duration `yaml:"maxWait,omitempty"`
	MaxInFlight Integer  `yaml:"maxInFlight,omitempty"`
	Rate        Number   `yaml:"rate,omitempty"`
	Burst       Integer  `yaml:"burst,omitempty"`
	HotLoops    Text     `yaml:"hotLoops,omitempty"`
}

// A Match selects requests.
type Match struct {
	Verbs        Names `yaml:"verbs,omitempty"`
	Groups       Names `yaml:"groups,omitempty"`
	Resources    Names `yaml:"resources,omitempty"`
	Subresources Names `yaml:"subresources,omitempty"`
	Namespaces   Names `yaml:"namespaces,omitempty"`
}

// Backoff is the wait before a retry.
type Backoff struct {
	Initial Duration `yaml:"initial,omitempty"`
	Max     Duration `yaml:"max,omitempty"`
}
