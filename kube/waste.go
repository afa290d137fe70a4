package kube

import (
	"io"
	"net/http"
	"sync"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/kubeapi"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/kubepath"
	"github.com/headway/headway/internal/waste"
	"github.com/headway/headway/kube/internal/objectmeta"
)

// observeWaste returns a RoundTripper that sends one request's attempts through
// next, and tells the Pacer's record of waste how they ended.
//
// It leaves out a leader's lease, whose reads and conflicts are how an election
// works, and a dry run, which is meant to change nothing.
func observeWaste(pacer *headway.Pacer, req *http.Request, d *headway.Request, next http.RoundTripper) http.RoundTripper {
	if d.Limit == headway.Unlimited || d.Role == headway.Leader || d.Resource == kubeapi.Discovery || d.Resource == kubeapi.NonResource || kubeapi.Watches(d) {
		return next
	}
	if _, dryRun := kubepath.Param(req.URL.RawQuery, "dryRun"); dryRun {
		return next
	}
	return &wasteObserver{next, (*engine.Engine)(pacer).Waste(), waste.Target{
		Operation: waste.Operation{Verb: d.Verb, Group: d.Group, Resource: d.Resource, Subresource: d.Subresource},
		Host:      d.Host, Namespace: d.Namespace, Name: d.Name,
	}}
}

type wasteObserver struct {
	next   http.RoundTripper
	record *waste.Record
	target waste.Target
}

func (o *wasteObserver) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := o.record.Begin(o.target)
	resp, err := o.next.RoundTrip(req)
	if err != nil {
		return resp, err
	}
	verb := o.target.Verb
	if resp.StatusCode == http.StatusConflict {
		// To a create, a 409 says that the name is taken, and nothing about versions.
		if verb == "update" || verb == "patch" || verb == "delete" {
			sent.Conflicted(baseVersion(req, verb))
		}
		return resp, nil
	}
	succeeded := resp.StatusCode >= http.StatusOK && resp.StatusCode <= http.StatusAccepted
	// The answer to an eviction or a token request is not the object in the path.
	aboutTarget := verb != "create" || o.target.Subresource == ""
	if !succeeded || !aboutTarget || resp.Body == nil || resp.Body == http.NoBody {
		return resp, nil
	}

	body := &observedBody{ReadCloser: resp.Body, sent: sent, verb: verb}
	// net/http has already unpacked a body that it asked to have compressed.
	body.head = objectmeta.Head{Shape: objectmeta.Object(), Gzip: resp.Header.Get("Content-Encoding") == "gzip"}
	switch {
	case resp.StatusCode == http.StatusCreated:
		body.verb = "create" // An apply or an update can create too.
	case verb == "update" || verb == "patch":
		body.base = baseVersion(req, verb)
	case verb == "list" || verb == "deletecollection":
		body.head.Shape = objectmeta.List()
	}
	resp.Body = body
	return resp, nil
}

// baseVersion returns the resourceVersion that a write requires its object to have,
// or 0. It reads a second copy of the body, which client-go gives without copying.
func baseVersion(req *http.Request, verb string) uint64 {
	if req.GetBody == nil {
		return 0
	}
	body, err := req.GetBody()
	if err != nil {
		return 0
	}
	defer body.Close()
	w := headWriter{objectmeta.Head{Shape: objectmeta.Object()}}
	if verb == "delete" {
		w.Shape = objectmeta.DeleteOptions()
	}
	_, _ = io.Copy(&w, body) // However it ends, the Head has what could be read.
	return w.End().Version
}

// A headWriter ends a copy as soon as its Head is done.
type headWriter struct{ objectmeta.Head }

func (w *headWriter) Write(p []byte) (int, error) {
	if w.Add(p) {
		return len(p), io.EOF
	}
	return len(p), nil
}

// An observedBody looks at the start of a successful response as the caller reads
// it. It never reads ahead, and the caller gets the bytes and errors as they came.
type observedBody struct {
	io.ReadCloser
	sent waste.Request
	verb string
	base uint64

	mu       sync.Mutex // Close may be called during a Read.
	head     objectmeta.Head
	recorded bool
}

func (b *observedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.observe(p[:n], err != nil)
	return n, err
}

func (b *observedBody) Close() error {
	b.observe(nil, true)
	return b.ReadCloser.Close()
}

func (b *observedBody) observe(piece []byte, last bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recorded || !b.head.Add(piece) && !last {
		return
	}
	b.recorded = true
	switch meta := b.head.End(); {
	case meta.Version == 0:
	case b.verb == "get":
		b.sent.Read(meta.Version)
	case b.verb == "create":
		b.sent.Created(meta.Version)
	// The write that removes the last finalizer deletes the object, yet returns it
	// with its old version. So a write to an object that is being deleted isn't judged.
	case (b.verb == "update" || b.verb == "patch") && !meta.Deleting:
		b.sent.Wrote(b.base, meta.Version)
	default:
		b.sent.Saw(meta.Version)
	}
}
