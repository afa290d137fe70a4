package top

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These bound the memory and CPU that a watch may take, however much it sends.
const (
	// A watch ends early after this much.
	mostEvents, mostEventBytes = 20_000, 64 << 20
	// largestEvent leaves room for the largest object that etcd stores by default, 1.5 MiB, as JSON.
	largestEvent = 4 << 20
	// mostCompared is the number of objects whose versions are compared. Those written most are kept.
	mostCompared = 256
)

// writes sums up the events of one watch.
type writes struct {
	span   time.Duration
	events int
	// cut is set if the watch sent so much that it was ended early.
	cut bool
	// loops has the worst first.
	loops []Object
	// busiest is the object written most of those that aren't in a loop.
	busiest Object
}

type objectKey struct{ namespace, name string }

type watchEvent struct {
	Type   string          `json:"type"`
	Object json.RawMessage `json:"object"`
}

// readWrites reads a watch in JSON, which has an event on each line, until it or ctx ends.
func readWrites(ctx context.Context, body io.Reader, res resource) (writes, error) {
	began := time.Now()
	var w writes
	log := writeLog{counts: map[objectKey]int{}, objects: map[objectKey]*objectLog{}}
	lines, size := bufio.NewScanner(body), 0
	lines.Buffer(nil, largestEvent)
	var err error
	for err == nil && !w.cut && ctx.Err() == nil && lines.Scan() && lines.Err() == nil {
		err = log.addEvent(lines.Bytes(), res, time.Since(began))
		w.events, size = w.events+1, size+len(lines.Bytes())
		w.cut = w.events >= mostEvents || size >= mostEventBytes
	}
	if ctx.Err() == nil { // or else the error is that of ending the watch
		err = cmp.Or(err, lines.Err())
	}
	if errors.Is(err, bufio.ErrTooLong) {
		err = errors.New("an event is over 4 MiB")
	}
	w.span = time.Since(began)
	w.loops, w.busiest = log.judge(res, w.span)
	return w, err
}

// A writeLog counts the writes to each object, and compares those of the busiest.
type writeLog struct {
	counts  map[objectKey]int
	objects map[objectKey]*objectLog
}

func (l writeLog) addEvent(line []byte, res resource, at time.Duration) error {
	// These errors leave out the decoder's, which may quote an object's content.
	var event watchEvent
	if json.Unmarshal(line, &event) != nil {
		return errors.New("it sent something other than events in JSON")
	}
	if event.Type == "ERROR" {
		var status metav1.Status
		_ = json.Unmarshal(event.Object, &status) // without a Status, the error has no message
		return fmt.Errorf("the server ended it: %.200s", status.Message)
	}
	if event.Type != "MODIFIED" {
		return nil
	}
	var object struct {
		Metadata struct{ Namespace, Name string }
	}
	if json.Unmarshal(event.Object, &object) != nil {
		return errors.New("it sent an event without an object")
	}
	key := objectKey{shorten(object.Metadata.Namespace), shorten(object.Metadata.Name)}
	l.counts[key]++
	if l.objects[key] == nil && l.makeRoom(l.counts[key]) {
		l.objects[key] = &objectLog{}
	}
	if o := l.objects[key]; o != nil {
		o.add(event.Object, at)
	}
	return nil
}

// makeRoom reports whether an object with that many writes may be compared. It
// must have over twice the writes of the one that it replaces, or objects that
// are written equally often would keep replacing each other.
func (l writeLog) makeRoom(count int) bool {
	if len(l.objects) < mostCompared {
		return true
	}
	if count <= 2 {
		return false
	}
	for key := range l.objects {
		if 2*l.counts[key] < count {
			delete(l.objects, key)
			return true
		}
	}
	return false
}

// judge returns the objects in a loop, and the busiest of the others.
func (l writeLog) judge(res resource, span time.Duration) (loops []Object, busiest Object) {
	for key, log := range l.objects {
		o := Object{
			Name: key.name, Namespace: key.namespace, Group: res.group, Resource: res.name,
			PerSecond: log.rate(), Fields: mostFrequent(log.fields), Managers: mostFrequent(log.managers),
		}
		switch {
		case !log.lasts(span):
		case log.loops(res):
			loops = append(loops, o)
		case compareObjects(o, busiest) < 0:
			busiest = o
		}
	}
	slices.SortFunc(loops, compareObjects)
	return slices.Clone(loops[:min(len(loops), mostRows)]), busiest
}

// compareObjects sorts the one that is written more first.
func compareObjects(a, b Object) int {
	return cmp.Or(cmp.Compare(b.PerSecond, a.PerSecond), strings.Compare(a.Resource, b.Resource), strings.Compare(a.id(), b.id()))
}

// shorten bounds a name or path from the cluster. No valid name is as long.
func shorten(s string) string {
	const longest = 300
	if len(s) <= longest {
		return s
	}
	return strings.ToValidUTF8(s[:longest], "") + "…"
}
