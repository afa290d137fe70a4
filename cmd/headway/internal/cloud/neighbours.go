package cloud

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway"
)

// competeFor is how long a neighbour is remembered after the last sign of it.
const competeFor = 10 * time.Second

// A bucket is one of Resource Manager's own quotas, for one principal.
type bucket struct{ host, scope, name string }

// neighbours notices when someone else spends a bucket. The Pacer slows down as a count
// falls, and so leaves the refill to a neighbour that doesn't. The program would have
// competed for it, so beside a neighbour the Pacer gets only the throttles to go by.
type neighbours struct {
	mu sync.Mutex
	// started and answered count the attempts to Resource Manager.
	started, answered int
	buckets           memory[bucket, *lastCount]
}

type lastCount struct {
	remaining int
	// before is how many attempts had been answered when its own was sent.
	before       int
	competeUntil time.Time
}

// sending counts an attempt, and returns what review needs.
func (n *neighbours) sending() (before int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.started++
	return n.answered
}

// review counts the end of an attempt, and takes a neighbour's buckets out of its answer.
func (n *neighbours) review(d *headway.Request, before int, answer *headway.Answer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.answered++
	now := time.Now()
	answer.Quotas = slices.DeleteFunc(answer.Quotas, func(q headway.Quota) bool {
		if !q.Metered || !strings.HasPrefix(q.Name, "subscription-") && !strings.HasPrefix(q.Name, "tenant-") {
			return false
		}
		last := n.buckets.obtain(bucket{d.Host, d.Scope, q.Name}, func() *lastCount { return &lastCount{} })
		// Beside the attempt that got the last count, these may have been charged since.
		ours := n.started - last.before - 1
		if last.remaining-q.Remaining > ours || answer.Outcome == headway.Rejected && now.Before(last.competeUntil) {
			last.competeUntil = now.Add(competeFor)
		}
		last.remaining, last.before = q.Remaining, before
		// A long pause is kept, since nobody gets anything during it.
		return now.Before(last.competeUntil) && answer.RetryAfter <= time.Second
	})
}
