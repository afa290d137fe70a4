package program

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/headway/headway/e2e/scenario"
)

// A tap counts waste on the wire, to check Headway's report, with which it shares
// no code. It takes the expensive way: it decodes whole bodies with apimachinery,
// follows every watch, and forgets nothing.
type tap struct {
	paths request.RequestInfoFactory

	mu      sync.Mutex
	objects map[objectID]*history
	counts  scenario.Waste
	// watched counts the other conflicts that only a watch event had foretold.
	watched int
}

type objectID struct{ group, resource, namespace, name string }

// A history is what the process was told of one object.
type history struct {
	answered, watched int64 // the newest version in an answer, and in a watch event
	read, written     sets.Set[int64]
}

func newTap() *tap {
	return &tap{
		paths:   request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")},
		objects: map[objectID]*history{},
	}
}

func (t *tap) historyLocked(info *request.RequestInfo, namespace, name string) *history {
	id := objectID{info.APIGroup, info.Resource, namespace, name}
	if t.objects[id] == nil {
		t.objects[id] = &history{read: sets.New[int64](), written: sets.New[int64]()}
	}
	return t.objects[id]
}

func (t *tap) totals() (counts scenario.Waste, foretoldByWatch int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts, t.watched
}

func (t *tap) wrap(next http.RoundTripper) http.RoundTripper { return tapped{t, next} }

type tapped struct {
	*tap
	next http.RoundTripper
}

func (t tapped) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t tapped) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := t.paths.NewRequestInfo(req)
	if err != nil || !info.IsResourceRequest || info.Verb == "list" || info.Resource == "leases" {
		return t.next.RoundTrip(req)
	}
	t.mu.Lock()
	before := *t.historyLocked(info, info.Namespace, info.Name)
	t.mu.Unlock()
	resp, err := t.next.RoundTrip(req)
	switch {
	case err != nil:
	case resp.StatusCode == http.StatusConflict && info.Verb != "create":
		t.conflicted(precondition(req), before)
	case resp.StatusCode >= http.StatusMultipleChoices:
	case info.Verb == "watch":
		resp.Body = &tappedWatch{ReadCloser: resp.Body, tap: t.tap, info: info, protobuf: strings.Contains(resp.Header.Get("Content-Type"), "protobuf")}
	default:
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if err != nil {
			return nil, err
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
		t.answered(info, precondition(req), decodeMeta(body), before)
	}
	return resp, err
}

func (t *tap) conflicted(sent int64, before history) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sent > 0 && sent < before.answered {
		t.counts.Foreseeable++
		return
	}
	t.counts.OtherConflicts++
	if sent > 0 && sent < before.watched {
		t.watched++
	}
}

func (t *tap) answered(info *request.RequestInfo, sent int64, object metav1.ObjectMeta, before history) {
	got := number(object.ResourceVersion)
	if got == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.historyLocked(info, object.Namespace, object.Name)
	h.answered = max(h.answered, got)
	switch info.Verb {
	case "get":
		if h.read.Has(got) {
			t.counts.RepeatedReads++
		}
		h.read.Insert(got)
	case "update", "patch":
		deleted := object.DeletionTimestamp != nil && len(object.Finalizers) == 0
		if !deleted && (got <= max(sent, before.answered, before.watched) || h.written.Has(got)) {
			t.counts.Unchanged++
		}
		h.written.Insert(got)
	}
}

// A tappedWatch notes each event's version before its reader gets the event.
type tappedWatch struct {
	io.ReadCloser
	tap      *tap
	info     *request.RequestInfo
	protobuf bool
	pending  []byte
}

func (w *tappedWatch) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	w.pending = append(w.pending, p[:n]...)
	for object, ok := w.nextEvent(); ok; object, ok = w.nextEvent() {
		w.tap.mu.Lock()
		h := w.tap.historyLocked(w.info, object.Namespace, object.Name)
		h.watched = max(h.watched, number(object.ResourceVersion))
		w.tap.mu.Unlock()
	}
	return n, err
}

// nextEvent takes one frame: a line of JSON, or protobuf after its length.
func (w *tappedWatch) nextEvent() (metav1.ObjectMeta, bool) {
	if !w.protobuf {
		line, rest, ok := bytes.Cut(w.pending, []byte("\n"))
		var event struct{ Object metaOnly }
		if ok {
			w.pending = rest
			_ = json.Unmarshal(line, &event) // What can't be decoded has no version.
		}
		return event.Object.Metadata, ok
	}
	if len(w.pending) < 4 || len(w.pending)-4 < int(binary.BigEndian.Uint32(w.pending)) {
		return metav1.ObjectMeta{}, false
	}
	end := 4 + binary.BigEndian.Uint32(w.pending)
	var event metav1.WatchEvent
	_ = event.Unmarshal(w.pending[4:end])
	w.pending = w.pending[end:]
	return decodeMeta(event.Object.Raw), true
}

type metaOnly struct{ Metadata metav1.ObjectMeta }

// decodeMeta returns an empty ObjectMeta for a body that is no object.
func decodeMeta(body []byte) metav1.ObjectMeta {
	if raw, ok := protobufObject(body); ok {
		var object metav1.PartialObjectMetadata
		_ = object.Unmarshal(raw)
		return object.ObjectMeta
	}
	var object metaOnly
	_ = json.Unmarshal(body, &object)
	return object.Metadata
}

func protobufObject(body []byte) ([]byte, bool) {
	var envelope runtime.Unknown
	body, ok := bytes.CutPrefix(body, []byte("k8s\x00"))
	ok = ok && envelope.Unmarshal(body) == nil
	return envelope.Raw, ok
}

// precondition returns the resourceVersion in a request's body, or 0.
func precondition(req *http.Request) int64 {
	if req.GetBody == nil {
		return 0
	}
	r, err := req.GetBody()
	if err != nil {
		return 0
	}
	body, _ := io.ReadAll(r) // It is in memory.
	if req.Method != http.MethodDelete {
		return number(decodeMeta(body).ResourceVersion)
	}
	var options metav1.DeleteOptions
	if raw, ok := protobufObject(body); ok {
		_ = options.Unmarshal(raw)
	} else {
		_ = json.Unmarshal(body, &options)
	}
	if options.Preconditions == nil || options.Preconditions.ResourceVersion == nil {
		return 0
	}
	return number(*options.Preconditions.ResourceVersion)
}

func number(version string) int64 {
	n, _ := strconv.ParseInt(version, 10, 64)
	return n
}
