package headway

import (
	"fmt"
	"time"
)

// maxFailedReads bounds the record. Past it, further failures share one entry.
const maxFailedReads = 1000

type readKey struct{ host, read string }

// readRecord remembers whether reads are getting through.
type readRecord struct {
	succeeded time.Time // when the latest successful read began
	failed    map[readKey]time.Time
	inFlight  int
}

func (r *readRecord) began(c *call) {
	if c.req.Read != "" {
		r.inFlight++
	}
}

func (r *readRecord) ended(c *call, now time.Time, bodyErr error) {
	if c.req.Read == "" {
		return
	}
	r.inFlight--
	key := readKey{c.req.Host, c.req.Read}
	if _, known := r.failed[key]; !known && len(r.failed) >= maxFailedReads {
		key = readKey{read: otherOperations}
	}
	if c.attempts == 0 || c.last.Outcome != Served || c.last.Partial || bodyErr != nil {
		r.failed = put(r.failed, key, now)
		return
	}
	if !c.sent.Before(r.failed[key]) {
		delete(r.failed, key)
	}
	if c.sent.After(r.succeeded) {
		r.succeeded = c.sent
	}
}

// ReadSince returns nil if the Pacer's record shows that the program's view of
// its cloud is no older than t: a read that began after t has succeeded, and each
// read that failed has succeeded since. Otherwise the error says what is missing.
//
// Kubernetes requests are not in the record.
func (p *Pacer) ReadSince(t time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for key, at := range p.reads.failed {
		return fmt.Errorf("%s on %s failed %v ago, and has not succeeded since", key.read, key.host, brief(time.Since(at)))
	}
	if !p.reads.succeeded.After(t) {
		return fmt.Errorf("no read has succeeded in the last %v", brief(time.Since(t)))
	}
	return nil
}
