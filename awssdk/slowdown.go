package awssdk

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/headway/headway"
)

const (
	// runLength is how many throttles in a row show that nothing gets through.
	runLength = 16
	// A throttled call is then held for half as long as that has lasted, within these bounds.
	shortestHold, longestHold = 100 * time.Millisecond, 2 * time.Second
	// runMemory is how long a run outlives its last throttle. It spans the SDK's longest back-off.
	runMemory = 30 * time.Second
)

// A slowdown backs off for the services of which the Pacer learns no rate. Once the
// SDK's retry quota is spent a throttle returns at once, and callers that loop send
// at full speed. So while an operation gets only throttles, each is returned late.
// A call that is served is never held, and so a hot key slows no other.
type slowdown struct {
	mu   sync.Mutex
	runs map[operation]run
}

type operation struct{ host, verb string }

// A run is an operation's throttles since it was last served.
type run struct {
	count       int
	first, last time.Time
}

// follow notes an answer, and holds its caller if nothing gets through.
func (s *slowdown) follow(ctx context.Context, d *headway.Request, outcome headway.Outcome) {
	hold := s.note(time.Now(), operation{d.Host, d.Verb}, outcome)
	if hold == 0 {
		return
	}
	hold = hold/2 + rand.N(hold/2)
	if deadline, ok := ctx.Deadline(); ok {
		hold = min(hold, time.Until(deadline)/4) // The SDK's retries need the rest.
	}
	select {
	case <-time.After(hold):
	case <-ctx.Done():
	}
}

func (s *slowdown) note(now time.Time, op operation, outcome headway.Outcome) (hold time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if outcome == headway.Served {
		delete(s.runs, op)
	}
	if outcome != headway.Rejected {
		return 0
	}
	r := s.runs[op]
	if now.Sub(r.last) > runMemory {
		r = run{first: now}
	}
	if r.count, r.last = r.count+1, now; s.runs == nil {
		s.runs = map[operation]run{}
	}
	if s.runs[op] = r; r.count < runLength {
		return 0
	}
	return min(max(now.Sub(r.first)/2, shortestHold), longestHold)
}
