package headway

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"reflect"
	"time"
)

const (
	// pollEvery is how often a watched file is read. Reading it by name follows a
	// ConfigMap's symlink swap and an editor's rename, on any file system.
	pollEvery = 500 * time.Millisecond
	// settleFor is how long a change must stand, so that a write in progress isn't applied.
	settleFor = time.Second
	// doubtFor replaces settleFor for a file that looks cut short or can't be read.
	// "generate > policy.yaml" leaves it so for as long as the generator takes.
	doubtFor = 5 * time.Second
)

// WatchPolicy loads a policy file as [LoadPolicy] does, and applies it. If that
// fails it returns the error and watches nothing. Otherwise it returns nil, and
// follows the file in the background until ctx ends.
//
// A change applies once it has stood for a second, or for five if the file looks
// cut short, so a write in progress doesn't reset the policy. If the file turns
// bad or goes away, the last good policy stays and the Pacer logs why.
func (p *Pacer) WatchPolicy(ctx context.Context, path string) error {
	first := takeSnapshot(path)
	w := &policyWatch{pacer: p, path: path, seen: first, handled: first}
	if err := w.apply(first); err != nil {
		return err
	}
	go func() {
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				w.poll(time.Now())
			}
		}
	}()
	return nil
}

// A snapshot is what one look at a file found.
type snapshot struct {
	data []byte
	err  error
}

func takeSnapshot(path string) snapshot {
	// A pipe would block the reader, or be empty the second time.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return snapshot{err: fmt.Errorf("%s: only a regular file can be watched", path)}
	}
	data, err := readPolicyFile(path)
	return snapshot{data, err}
}

func (s snapshot) equal(other snapshot) bool {
	return bytes.Equal(s.data, other.data) && fmt.Sprint(s.err) == fmt.Sprint(other.err)
}

type policyWatch struct {
	pacer *Pacer
	path  string

	seen    snapshot  // by the last poll
	dueAt   time.Time // when seen has stood for long enough
	handled snapshot  // last applied or complained of
	good    []byte    // last applied
}

func (w *policyWatch) poll(now time.Time) {
	s := takeSnapshot(w.path)
	if !s.equal(w.seen) {
		w.seen, w.dueAt = s, now.Add(settleFor)
		if w.doubts(s) {
			w.dueAt = now.Add(doubtFor)
		}
	}
	if s.equal(w.handled) || now.Before(w.dueAt) {
		return
	}
	w.handled = s
	if err := w.apply(s); err != nil {
		w.pacer.log.Error(err, "Headway can't use the policy file, and keeps the last good policy", "path", w.path)
		return
	}
	w.pacer.log.Info("Headway applied the changed policy file", "path", w.path)
}

// doubts reports whether s may be the start of a file that is still being written:
// it ends within a line, is the start of the last good file, or sets nothing.
func (w *policyWatch) doubts(s snapshot) bool {
	if s.err != nil || !bytes.HasSuffix(s.data, []byte("\n")) || bytes.HasPrefix(w.good, s.data) {
		return true
	}
	policy, err := parsePolicy(w.path, s.data)
	return err == nil && reflect.ValueOf(policy).IsZero()
}

func (w *policyWatch) apply(s snapshot) error {
	if s.err != nil {
		return s.err
	}
	policy, err := parsePolicy(w.path, s.data)
	if err != nil {
		return err
	}
	w.good = s.data
	return w.pacer.SetPolicy(policy)
}
