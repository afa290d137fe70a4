package observe

import (
	"fmt"
	"strings"
	"time"

	"github.com/headway/headway/internal/english"
)

// slowLease is a tenth of leader election's usual 10 s to renew.
const slowLease = time.Second

// Seen is what shadow mode observed of a client that it didn't pace.
type Seen struct {
	Sent, Rejected, CriticalRejected uint64
	SlowestLease                     time.Duration
	// Operation is the one that slowed down most, from Unloaded to Latency.
	Operation         string
	Latency, Unloaded time.Duration
	// Limiter is the client's own, if it was busy.
	Limiter StockLimiter
}

// Slowed reports whether a latency is far enough above the unloaded one, if that is
// known, to suggest a queue in the server.
func Slowed(latency, unloaded time.Duration) bool {
	return unloaded > 0 && latency > 2*unloaded && latency-unloaded > 50*time.Millisecond
}

// Consider takes an operation for the one that slowed down most, if it is.
func (s *Seen) Consider(operation string, latency, unloaded time.Duration) {
	if Slowed(latency, unloaded) && latency-unloaded > s.Latency-s.Unloaded {
		s.Operation, s.Latency, s.Unloaded = operation, latency, unloaded
	}
}

// Gain says what pacing would improve, and what to do next. It states what was
// observed and what Headway does about such a thing. It predicts no figure, since
// shadow mode can't know how the server would have answered a paced client.
func (s *Seen) Gain() (gain, next string) {
	var parts []string
	if s.Rejected > 0 {
		critical := ""
		if s.CriticalRejected > 0 {
			critical = fmt.Sprintf(", %s of them critical, such as leases", english.Number(s.CriticalRejected))
		}
		parts = append(parts, fmt.Sprintf("Fewer rejections, if this client's load causes them: %s of %s got one%s. Headway stays under the load at which they begin.",
			english.Number(s.Rejected), english.Count(max(s.Sent, s.Rejected), "attempt"), critical))
	}
	if s.Operation != "" {
		parts = append(parts, fmt.Sprintf("A shorter queue in the server, if that is why %s took %v against %v at low load. Those requests would wait in Headway instead, where leases go first.",
			s.Operation, english.Brief(s.Latency), english.Brief(s.Unloaded)))
	}
	if s.SlowestLease >= slowLease {
		parts = append(parts, fmt.Sprintf("A safer lease, if it waited behind this client's other requests: the slowest took %v.", english.Brief(s.SlowestLease)))
	}
	if s.Limiter.BusyFor > 0 {
		parts = append(parts, fmt.Sprintf("Less waiting in the client, where %s was used up for %v. With Headway the lease doesn't wait there, and configQPS: ignore lifts it for the rest.",
			s.Limiter.Name, english.Brief(s.Limiter.BusyFor)))
	}
	if len(parts) == 0 {
		return "None seen: no rejection, no slow lease and no sign of a queue in the server.", "Keep watching through a peak of load."
	}
	return strings.Join(parts, " "), "Switch pacing on in one replica or cluster (HEADWAY=on), and compare its rejections and wire latency."
}
