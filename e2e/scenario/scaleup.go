package scenario

import "fmt"

// A ScaleUp is the outcome of one run of Karpenter. Times are in seconds. The
// program in e2e/programs/karpenter prints it as JSON, and e2e/bench reads it.
type ScaleUp struct {
	// Launched and Initialized are the times from the NodePool's creation until
	// all NodeClaims had that condition. Each is 0 if the run ended before.
	Launched    float64 `json:"launched"`
	Initialized float64 `json:"initialized"`
	// Nodes is how many were initialized when the run ended.
	Nodes int `json:"nodes"`
	Traffic
}

func (s ScaleUp) String() string {
	return fmt.Sprintf("launched %s  initialized %s (%d nodes)  %v", after(s.Launched), after(s.Initialized), s.Nodes, s.Traffic)
}

// Admissions is the outcome of one run of Kueue. The program in e2e/programs/kueue
// prints it as JSON, and e2e/bench reads it.
type Admissions struct {
	// Arrived and Seconds are the times from the first Workload's creation until all
	// were created, and admitted. Each is 0 if the run ended before.
	Arrived float64 `json:"arrived"`
	Seconds float64 `json:"seconds"`
	// Admitted is how many were when the run ended.
	Admitted int `json:"admitted"`
	Traffic
}

func (a Admissions) String() string {
	return fmt.Sprintf("arrived %s  admitted %s (%d Workloads)  %v", after(a.Arrived), after(a.Seconds), a.Admitted, a.Traffic)
}

func after(seconds float64) string {
	if seconds == 0 {
		return "unfinished"
	}
	return fmt.Sprintf("%.1f s", seconds)
}

// Traffic is what a leader sent, and how its lease fared.
type Traffic struct {
	Requests  int `json:"requests"`  // on the wire
	Conflicts int `json:"conflicts"` // answered with 409
	Rejected  int `json:"rejected"`  // answered with 429
	// Failed counts the errors and 5xx answers that reached client-go.
	Failed    int  `json:"failed"`
	LeaseLost bool `json:"leaseLost"`
	// LongestGap is the longest time in seconds with no successful renewal.
	LongestGap float64 `json:"longestGap"`

	// Tapped is the waste that a tap on the wire counted, and Reported is Headway's count.
	Tapped   Waste `json:"tappedWaste,omitzero"`
	Reported Waste `json:"reportedWaste,omitzero"`
	// ForetoldByWatch counts those of the tap's other conflicts for which a watch,
	// which Headway doesn't read, had brought a newer version.
	ForetoldByWatch int `json:"foretoldByWatch,omitzero"`
	// Loops counts the hot loops that Headway found, and slowed.
	Loops int `json:"loops,omitzero"`
	// MostWaste has the first entries of Headway's report.
	MostWaste []string `json:"mostWaste,omitempty"`
}

// Waste counts the requests that were of no use.
type Waste struct {
	Unchanged      int `json:"unchanged"`
	Foreseeable    int `json:"foreseeable"`
	OtherConflicts int `json:"otherConflicts"`
	RepeatedReads  int `json:"repeatedReads"`
}

func (w Waste) String() string {
	return fmt.Sprintf("%d no-op writes, %d foreseeable and %d other conflicts, %d repeated reads", w.Unchanged, w.Foreseeable, w.OtherConflicts, w.RepeatedReads)
}

func (t Traffic) String() string {
	lease := "kept"
	if t.LeaseLost {
		lease = "LOST"
	}
	s := fmt.Sprintf("requests %d  409s %d  429s %d  failed %d  lease %s, longest gap %.1f s", t.Requests, t.Conflicts, t.Rejected, t.Failed, lease, t.LongestGap)
	s += fmt.Sprintf("\n  waste on the wire: %v; a watch foretold %d of the other conflicts", t.Tapped, t.ForetoldByWatch)
	if t.Reported != (Waste{}) {
		s += fmt.Sprintf("\n  waste reported:    %v", t.Reported)
	}
	if t.Loops > 0 {
		s += fmt.Sprintf("; %d hot loops", t.Loops)
	}
	for _, entry := range t.MostWaste {
		s += "\n    " + entry
	}
	return s
}

// Finished returns the time for the whole job, or 0.
func (s ScaleUp) Finished() float64 { return s.Initialized }

// Finished returns the time for the whole job, or 0.
func (a Admissions) Finished() float64 { return a.Seconds }

// KeptLease says whether the operator led to the end.
func (t Traffic) KeptLease() bool { return !t.LeaseLost }
