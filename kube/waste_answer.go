package kube

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/headway/headway/internal/kubepath"
	"github.com/headway/headway/internal/objectstate"
	"github.com/headway/headway/internal/observe/waste"
	"github.com/headway/headway/kube/internal/hotloop"
	"github.com/headway/headway/kube/internal/objectmeta"
	"github.com/headway/headway/kube/internal/versions"
)

const (
	// maxObject is the most that is kept of an answer while it is being read. The
	// apiserver takes no request over 3 MiB.
	maxObject = 4 << 20
	// maxCreated is the same for a create, whose answer is read only in case it is rewritten.
	maxCreated = 64 << 10
)

// An answer looks at a successful response as the caller reads it. It never reads
// ahead, and the caller gets the bytes and errors as they came.
type answer struct {
	io.ReadCloser
	inspector *inspector
	req       *http.Request
	sent      *versions.Request
	verb      string
	// wanted is the largest body that the loop detector wants whole, or 0.
	wanted int

	mu     sync.Mutex // Close may be called during a Read.
	head   objectmeta.Head
	whole  []byte
	size   int
	length int64 // -1 if unknown
	ended  bool
}

func (i *inspector) newAnswer(req *http.Request, resp *http.Response, sent *versions.Request) *answer {
	a := &answer{ReadCloser: resp.Body, inspector: i, req: req, sent: sent, verb: i.d.Verb, length: resp.ContentLength}
	// net/http has already unpacked a body that it asked to have compressed.
	a.head = objectmeta.Head{Shape: objectmeta.Object(), Gzip: resp.Header.Get("Content-Encoding") == "gzip"}
	if resp.StatusCode == http.StatusCreated {
		a.verb = "create" // An apply or an update can create too.
	}
	switch loops, now := &i.memory.loops, time.Now(); {
	case a.verb == "list" || a.verb == "deletecollection":
		a.head.Shape = objectmeta.List()
	case !i.mayLoop():
	case a.verb == "create":
		if loops.WantsCreate(now) {
			a.wanted = maxCreated
		}
	case i.rewrites() && loops.WantsWrite(now, i.key), a.verb == "get" && slices.Contains(loops.Suspects(now, i.key.Resource), i.d.Name):
		a.wanted = maxObject
	}
	return a
}

func (a *answer) Read(p []byte) (int, error) {
	n, err := a.ReadCloser.Read(p)
	a.observe(p[:n], err != nil)
	return n, err
}

func (a *answer) Close() error {
	a.observe(nil, true)
	return a.ReadCloser.Close()
}

func (a *answer) observe(piece []byte, last bool) {
	if a.add(piece, last) {
		a.judge()
		a.whole = nil
	}
}

// add takes a piece of the body. It reports true once, when there is no more to learn.
func (a *answer) add(piece []byte, last bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ended {
		return false
	}
	a.size += len(piece)
	wantsMore := a.size <= a.wanted
	if wantsMore {
		a.whole = append(a.whole, piece...)
	} else {
		a.whole = nil
	}
	headDone := a.head.Add(piece)
	// A proxy's client has its answer, and may write again, before the proxy reads to the end.
	a.ended = last || a.size > 0 && int64(a.size) == a.length || headDone && !wantsMore
	return a.ended
}

func (a *answer) judge() {
	i, meta := a.inspector, a.head.End()
	now := time.Now()
	switch rewrote := a.verb == "update" || a.verb == "patch"; {
	// The write that removes the last finalizer deletes the object, yet returns it
	// with its old version. So a write to an object that is being deleted isn't judged.
	case rewrote && meta.Deleting:
		a.sent.Saw(meta.Version)
		a.unjudged(now)
	case rewrote:
		a.judgeWrite(now, meta.Version)
	case meta.Version == 0:
		a.sent.Failed()
	case a.verb == "get":
		a.sent.Read(meta.Version)
		if s := a.state(now); s != nil {
			i.memory.loops.Saw(now, i.key, s)
		}
	case a.verb == "create":
		a.sent.Created(meta.Version)
		if s := a.state(now); s != nil {
			i.memory.loops.Created(now, i.keyOf(s.Namespace, s.Name), s, a.size)
		}
	default:
		a.sent.Saw(meta.Version)
	}
}

func (a *answer) judgeWrite(now time.Time, version uint64) {
	i := a.inspector
	base := i.baseVersion(a.req)
	if version == 0 {
		a.sent.Failed()
	}
	if version == 0 || a.sent.Wrote(base, version) {
		a.unjudged(now)
		return
	}
	state := a.state(now)
	if state == nil {
		a.unjudged(now)
		return
	}
	w := hotloop.Write{
		Key: i.key, Caller: i.caller, Manager: i.caller.Program, Subresource: i.d.Subresource,
		State: state, Size: a.size, Conditional: base != 0, Patch: a.verb == "patch",
	}
	if manager, _ := kubepath.Param(a.req.URL.RawQuery, "fieldManager"); manager != "" {
		w.Manager = manager
	}
	if !w.Conditional {
		body := bodyAgain(a.req)
		defer body.Close()
		w.Body, _ = io.ReadAll(io.LimitReader(body, maxObject)) // With less of it, the write is less likely to be blamed.
	}
	if v := i.memory.loops.Wrote(now, &w); v.Waste != "" {
		i.report(&waste.Finding{Kind: v.Waste, Caller: i.caller}, v.Loop)
	}
}

func (a *answer) unjudged(now time.Time) {
	if i := a.inspector; a.wanted > 0 {
		i.memory.loops.Unjudged(now, i.key, i.caller.Stack, a.size)
	}
}

// state returns nil for a body that wasn't kept, or can't be read.
func (a *answer) state(now time.Time) *objectstate.State {
	body := a.whole
	if body == nil {
		return nil
	}
	if a.head.Gzip {
		unpacked, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil
		}
		if body, err = io.ReadAll(io.LimitReader(unpacked, int64(a.wanted))); err != nil {
			return nil
		}
		a.size = len(body)
	}
	s, err := objectstate.Read(body, now)
	if err != nil {
		return nil
	}
	return s
}
