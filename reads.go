package headway

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// The record can't see a program's refresh, only its requests. So it groups reads
// that follow each other closely into spells, and trusts a spell once it is over.
const (
	// spellGap of silence ends a spell. It covers the step from one page to the
	// next, and a program that stores its listing after the last response.
	spellGap = 2 * time.Second
	// maxSpell cuts the reads of a program that is never silent into spells. Each
	// then waits for the next, into which its refresh may have run.
	maxSpell = 30 * time.Second
	// abandonSpell keeps a stream or a forgotten body from holding a spell open.
	abandonSpell = 10 * time.Minute

	// A failure that is never repeated must not keep every dead Node for ever. The
	// read of one object is often the last, while a failed listing may stay in the
	// program's cache for long. Both count from the end of any pause.
	forgetObject  = 10 * time.Minute
	forgetListing = 2 * time.Hour
	// maxFailedReads bounds the record. Past it, further failures share one entry,
	// which no success clears.
	maxFailedReads = 1000
)

// readRecord remembers whether reads are getting through.
type readRecord struct {
	spells    []spell   // not yet over, oldest first
	lastEnded time.Time // of any read
	resumed   time.Time // when reads last began after a silence
	trusted   time.Time // start of the latest spell that is over and had a success
	mended    time.Time // start of the latest spell that made up for a failure
	failed    map[readKey]failedRead
}

type spell struct {
	start     time.Time
	inFlight  int
	succeeded bool
}

type readKey struct{ host, read string }

type failedRead struct {
	what         string
	at, forgetAt time.Time
	paging       bool // nothing went wrong yet, but the last page hasn't come
}

// A read is what the record needs of a call, and may outlive it.
type read struct {
	key       readKey
	operation string
	object    bool
	arrived   time.Time
}

func readOf(c *call) read {
	return read{readKey{c.req.Host, c.req.Read}, c.op.name, c.req.Name != "", c.arrived}
}

func (r *readRecord) began(c *call) {
	if c.req.Read == "" {
		return
	}
	now := c.arrived
	r.closeSpells(now)
	if len(r.spells) == 0 {
		r.resumed = now
	}
	if len(r.spells) == 0 || now.Sub(r.spells[len(r.spells)-1].start) >= maxSpell {
		r.spells = append(r.spells, spell{start: now})
		r.forget(now)
	}
	r.spells[len(r.spells)-1].inFlight++
}

func (r *readRecord) ended(c *call, now time.Time, bodyErr error) {
	if c.req.Read == "" {
		return
	}
	rd := readOf(c)
	s := r.leave(rd, now)
	switch answer := &c.last; {
	case c.attempts == 0 || answer.Outcome != Served || bodyErr != nil || answer.Partial && answer.Err != nil:
		back := latest(now, c.notBefore)
		if throttle := (*ThrottleError)(nil); errors.As(c.err, &throttle) {
			back = latest(back, throttle.Until)
		}
		r.fail(rd, now, back)
	case answer.Partial:
		r.page(rd, now)
	case s != nil:
		r.succeed(rd, s)
	}
}

// spellOf returns the spell that a read belongs to, or nil if it was abandoned.
func (r *readRecord) spellOf(rd read) *spell {
	for i := len(r.spells) - 1; i >= 0; i-- {
		if !rd.arrived.Before(r.spells[i].start) {
			return &r.spells[i]
		}
	}
	return nil
}

func (r *readRecord) leave(rd read, now time.Time) *spell {
	r.lastEnded = now
	s := r.spellOf(rd)
	if s != nil {
		s.inFlight--
	}
	return s
}

// fail records a failure. back is when the read may be tried again.
func (r *readRecord) fail(rd read, now, back time.Time) {
	r.note(rd, failedRead{at: now}, back)
}

// page records a page that isn't the last.
func (r *readRecord) page(rd read, now time.Time) {
	f := failedRead{at: now, paging: true}
	if old, known := r.failed[rd.key]; known && (!old.paging || r.follows(rd, old)) {
		f = failedRead{at: old.at} // The earlier listing is still to be made up for.
	}
	r.note(rd, f, now)
}

func (r *readRecord) note(rd read, f failedRead, from time.Time) {
	key := rd.key
	f.what = rd.operation + " on " + key.host
	if _, known := r.failed[key]; !known && len(r.failed) >= maxFailedReads {
		key, f.what, f.paging = readKey{}, fmt.Sprintf("one of over %d reads", maxFailedReads), false
	}
	keep := forgetListing
	if rd.object {
		keep = forgetObject
	}
	f.forgetAt = latest(from.Add(keep), r.failed[key].forgetAt)
	r.failed = put(r.failed, key, f)
}

func (r *readRecord) succeed(rd read, s *spell) {
	s.succeeded = true
	f, known := r.failed[rd.key]
	switch {
	case !known:
	case r.follows(rd, f):
		delete(r.failed, rd.key)
		r.mended = latest(r.mended, s.start)
	case f.paging:
		delete(r.failed, rd.key)
	}
}

// follows reports whether a read is part of a later refresh than a failure. A
// success within the same one may be of another page, zone or object.
func (r *readRecord) follows(rd read, f failedRead) bool {
	return r.resumed.After(f.at) || rd.arrived.Sub(f.at) >= maxSpell
}

func (r *readRecord) closeSpells(now time.Time) {
	busy := func(s spell) bool { return s.inFlight > 0 }
	for len(r.spells) > 0 {
		first := r.spells[0]
		silent := now.Sub(r.lastEnded) >= spellGap && !slices.ContainsFunc(r.spells, busy)
		overtaken := len(r.spells) > 2 && !busy(first) && !busy(r.spells[1])
		if !silent && !overtaken && now.Sub(first.start) < abandonSpell {
			return
		}
		if first.succeeded {
			r.trusted = first.start
		}
		r.spells = slices.Delete(r.spells, 0, 1)
	}
}

func (r *readRecord) forget(now time.Time) {
	maps.DeleteFunc(r.failed, func(_ readKey, f failedRead) bool {
		if now.Before(f.forgetAt) {
			return false
		}
		// Silence is not evidence: something must still have succeeded since.
		r.mended = latest(r.mended, f.at.Add(time.Nanosecond))
		return true
	})
}

// Follow tells the record of [Pacer.ReadSince] that the body of a read is still
// to come, until done is called with how it ended. Unlike [Attempt.Hold], it
// keeps no seat. It must be called from send.
func (a Attempt) Follow() (done func(error)) {
	if a.call.req.Read == "" {
		return func(error) {}
	}
	p := a.call.pacer
	p.mu.Lock()
	defer p.mu.Unlock()
	rd, open := readOf(a.call), true
	if s := p.reads.spellOf(rd); s != nil {
		s.inFlight++
	}
	return func(err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if !open {
			return
		}
		open = false
		now := time.Now()
		p.reads.leave(rd, now)
		if err != nil {
			p.reads.fail(rd, now, now)
		}
	}
}

// ReadSince returns nil if the Pacer's record shows that the program has read its
// cloud after t: a read that began after t has succeeded, and each read that
// failed or stopped between pages has succeeded in a later refresh. Otherwise the
// error says what is missing. Kubernetes requests are not in the record.
//
// A success counts once its refresh is over: after 2 s without a read, or after
// 60 s in a program that reads without pause. To rely on an answer from the
// program's own cache, call ReadSince both before and after getting it.
//
// A failed read that is never repeated is forgotten: after 10 minutes for one
// object and 2 hours for a listing, counted from the end of any pause.
func (p *Pacer) ReadSince(t time.Time) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	r, now := &p.reads, time.Now()
	r.closeSpells(now)
	r.forget(now)

	var last failedRead
	for _, f := range r.failed {
		if f.at.After(last.at) || f.at.Equal(last.at) && f.what < last.what {
			last = f
		}
	}
	switch {
	case last.paging:
		return fmt.Errorf("%s has not reached its last page", last.what)
	case len(r.failed) > 0:
		return fmt.Errorf("%s failed %v ago, and has not succeeded since", last.what, brief(now.Sub(last.at)))
	case r.trusted.After(t) && !r.trusted.Before(r.mended):
		return nil
	case len(r.spells) > 0:
		return errors.New("the latest reads may be part of a refresh that is still going on")
	case r.trusted.After(t):
		return errors.New("no read has succeeded since the last one that failed")
	default:
		return fmt.Errorf("no refresh has begun and succeeded in the last %v", brief(now.Sub(t)))
	}
}
