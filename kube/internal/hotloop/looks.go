package hotloop

import "time"

const (
	// often is the time within which a second write makes an object worth reading.
	often = time.Second
	// Other objects are read within a budget, which costs well under 1% of a core. It
	// finds slow writers of timestamps, and misses little in a test suite.
	budgetPerSecond, budgetBurst = 64 << 10, 1 << 20
	// An object that makes progress has one more answer skipped for each skipStep bytes
	// that were read of it in vain, up to maxSkip in a row.
	skipStep, maxSkip = 32 << 10, 16
)

// A budget counts the bytes that were read lately.
type budget struct{ debt }

func (b *budget) spend(now time.Time, size int) {
	b.drain(now, budgetPerSecond)
	b.add(float64(size), 2*budgetBurst)
}

func (b *budget) allows(now time.Time) bool {
	b.drain(now, budgetPerSecond)
	return b.level < budgetBurst
}

// WantsWrite is called for each successful update or patch, and reports whether
// its answer should be read. If so, call [Detector.Wrote] or [Detector.Unjudged].
func (d *Detector) WantsWrite(now time.Time, key Key) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.follow(now, key)
	busy := now.Sub(o.writtenAt) < often
	o.writtenAt = now
	if o.streak > 0 || o.skip == 0 && (busy || d.budget.allows(now)) {
		return true
	}
	o.skip, o.missed = max(o.skip-1, 0), true
	return false
}

// WantsCreate reports whether the answer to a create should be read for [Detector.Created].
func (d *Detector) WantsCreate(now time.Time) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.budget.allows(now)
}

func (o *object) lookedInVain(size int) {
	o.readInVain = min(o.readInVain+size, maxSkip*skipStep)
	o.skip = o.readInVain / skipStep
}
