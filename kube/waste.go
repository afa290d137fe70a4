package kube

import (
	"hash/maphash"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/kubeapi"
	"github.com/headway/headway/internal/engine"
	"github.com/headway/headway/internal/kubepath"
	"github.com/headway/headway/internal/observe"
	"github.com/headway/headway/internal/observe/callsite"
	"github.com/headway/headway/internal/observe/waste"
	"github.com/headway/headway/internal/wire"
	"github.com/headway/headway/kube/internal/hotloop"
	"github.com/headway/headway/kube/internal/objectmeta"
	"github.com/headway/headway/kube/internal/versions"
)

// objectMemory is what all the clients of one Pacer have learned about objects.
type objectMemory struct {
	versions versions.Record
	loops    hotloop.Detector
}

// nameSeed hashes the names of resources and objects.
var nameSeed = maphash.MakeSeed()

// An inspector sends one request's attempts, and tells the Pacer's observers if their
// answers show waste. The caller gets each answer as it came.
type inspector struct {
	next   http.RoundTripper
	engine *engine.Engine
	memory *objectMemory
	d      *headway.Request
	key    hotloop.Key
	caller waste.Caller
}

// observeWaste puts an inspector on the exchange's way to the server, and marks its Request
// if that is a write in a hot loop.
//
// It leaves out a leader's lease, whose reads and conflicts are how an election
// works, and a dry run, which is meant to change nothing.
func observeWaste(exchange *wire.Exchange, req *http.Request) {
	d := &exchange.Request
	if d.Limit == headway.Unlimited && !kubeapi.Watches(d) || d.Role == headway.Leader || d.Resource == kubeapi.Discovery || d.Resource == kubeapi.NonResource {
		return
	}
	if _, dryRun := kubepath.Param(req.URL.RawQuery, "dryRun"); dryRun {
		return
	}
	e := (*engine.Engine)(exchange.Pacer)
	i := &inspector{next: exchange.Next, engine: e, memory: engine.Attached[objectMemory](e), d: d}
	i.key.Resource = maphash.Comparable(nameSeed, [...]string{d.Host, d.Group, d.Resource})
	i.caller.Program, _, _ = strings.Cut(req.UserAgent(), "/")
	exchange.Next = i
	if d.Name == "" {
		return
	}
	i.key, i.caller.Stack = i.keyOf(d.Namespace, d.Name), e.CallStack()
	// Walking the stack is the slowest step of a request's path, so the engine gets this one.
	choices := engine.ChoicesOf(req.Context())
	choices.Stack = i.caller.Stack
	exchange.Context = choices.In(req.Context())
	// A Node's status is reported if it loops, but is never held: it keeps the Node alive.
	if i.rewrites() && d.Class != headway.Critical && i.memory.loops.Holds(time.Now(), i.key, i.caller.Stack) {
		d.Loop = i.key.Object
	}
}

// keyOf returns the key of an object of the request's resource.
func (i *inspector) keyOf(namespace, name string) hotloop.Key {
	if i.d.Group == "" && i.d.Resource == "namespaces" {
		namespace = "" // Its path has its name here, and its metadata has nothing.
	}
	return hotloop.Key{Resource: i.key.Resource, Object: i.key.Resource ^ maphash.Comparable(nameSeed, [...]string{namespace, name})}
}

func (i *inspector) rewrites() bool { return i.d.Verb == "update" || i.d.Verb == "patch" }

// mayLoop leaves out Leases and Events, whose job is to be rewritten with a new time.
func (i *inspector) mayLoop() bool {
	lease := i.d.Group == "coordination.k8s.io" && (i.d.Resource == "leases" || i.d.Resource == "leasecandidates")
	return !lease && i.d.Class != headway.Background
}

func (i *inspector) RoundTrip(req *http.Request) (*http.Response, error) {
	if kubeapi.Watches(i.d) {
		resp, err := i.next.RoundTrip(req)
		if err == nil && resp.StatusCode == http.StatusOK && resp.Body != nil && i.mayLoop() {
			i.followWatch(resp)
		}
		return resp, err
	}
	// To a create, a 409 says that the name is taken, and nothing about versions.
	writes := i.rewrites() || i.d.Verb == "delete"
	builtIn := !strings.Contains(i.d.Group, ".")
	sent := i.memory.versions.Begin(versions.Target{Resource: i.key.Resource, Object: i.key.Object, BuiltIn: builtIn}, writes, i.caller.Stack, i)
	resp, err := i.next.RoundTrip(req)
	switch {
	case err != nil:
		sent.Failed()
	case resp.StatusCode == http.StatusConflict && writes:
		sent.Conflicted(i.baseVersion(req))
	case resp.StatusCode < http.StatusOK || resp.StatusCode > http.StatusAccepted, resp.Body == nil || resp.Body == http.NoBody,
		i.d.Verb == "create" && i.d.Subresource != "": // The answer to an eviction or a token request is not the object in the path.
		sent.Failed()
	default:
		resp.Body = i.newAnswer(req, resp, sent)
	}
	return resp, err
}

// baseVersion returns the resourceVersion that a write requires its object to have,
// or 0. It reads a second copy of the body, which client-go gives without copying.
func (i *inspector) baseVersion(req *http.Request) uint64 {
	shape := objectmeta.Object()
	if i.d.Verb == "delete" {
		shape = objectmeta.DeleteOptions()
	}
	body := bodyAgain(req)
	defer body.Close()
	meta, _ := shape.Read(body)
	return meta.Version
}

// bodyAgain returns a copy of a request's body, which is empty if there is none to be had.
func bodyAgain(req *http.Request) io.ReadCloser {
	if req.GetBody == nil {
		return http.NoBody
	}
	body, err := req.GetBody()
	if err != nil {
		return http.NoBody
	}
	return body
}

// Wasted implements [versions.Reporter].
func (i *inspector) Wasted(kind waste.Kind, winner *callsite.Stack) {
	i.report(&waste.Finding{Kind: kind, Caller: i.caller, Winner: winner}, nil)
}

func (i *inspector) report(finding *waste.Finding, loop *waste.Loop) {
	i.engine.NoteWaste(i.d.Host, observe.Name(i.d.Verb, i.d.Group, i.d.Resource, i.d.Subresource), finding, loop)
}
