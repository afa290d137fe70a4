package scale

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// trust is how far an informer's counts can be believed.
type trust int

const (
	broken trust = iota // not at all
	silent              // for objects that the server confirmed lately
	current
)

// A pathState is what is known of ReplicasPath. The zero value allows only counts that
// the server gave for that version of an object.
type pathState int

const (
	// pathProven allows the informer's counts.
	pathProven pathState = iota + 1
	// pathWrong sends every read to the server, for good.
	pathWrong
)

// builtIn reports whether Kubernetes itself defines resource, with its count at path.
func builtIn(resource schema.GroupResource, path []string) bool {
	switch resource.String() {
	case "deployments.apps", "replicasets.apps", "statefulsets.apps", "replicationcontrollers":
		return slices.Equal(path, []string{"spec", "replicas"})
	default:
		return false
	}
}

// A view merges what an informer has delivered with what the server has
// answered directly, and decides whether a read needs a request.
type view struct {
	path     []string
	maxStale time.Duration
	log      logr.Logger

	mu   sync.RWMutex
	seen map[types.NamespacedName]count
	// answers are the floor under reads. One stays until the informer passes it.
	answers map[types.NamespacedName]*answer
	// swept is the newest version among answers that were dropped early.
	swept string
	// pathState says whether the informer's counts are the scale subresource's.
	pathState pathState
}

// An answer comes from a live read or a write. If its count is not known, the
// object may have changed after that version.
type answer struct {
	count
	at time.Time
}

// A request remembers the state in which a live read or a write began.
type request struct {
	key   types.NamespacedName
	prior *answer
	at    time.Time
}

func newView(resource schema.GroupResource, path []string, maxStale time.Duration, log logr.Logger) *view {
	v := &view{
		path:     path,
		maxStale: maxStale,
		log:      log,
		seen:     map[types.NamespacedName]count{},
		answers:  map[types.NamespacedName]*answer{},
	}
	if builtIn(resource, path) {
		v.pathState = pathProven
	}
	return v
}

// read returns false if the server has to be asked.
func (v *view) read(key types.NamespacedName, now time.Time, informer trust) (int32, bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	seen := v.seen[key]
	// Without a version, as from a fake, nothing says which of two counts is later.
	if !seen.known || seen.version == "" || informer == broken || v.pathState == pathWrong {
		return 0, false
	}
	a := v.answers[key]
	if a == nil {
		return seen.replicas, informer == current && v.pathState == pathProven
	}
	recent := now.Sub(a.at) < v.maxStale
	if a.version == seen.version {
		return a.replicas, a.known && (informer == current || recent)
	}
	return a.replicas, a.known && recent && newer(a.version, seen.version)
}

// observe records an object from the informer.
func (v *view) observe(key types.NamespacedName, n count) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.observeLocked(key, n)
}

func (v *view) observeLocked(key types.NamespacedName, n count) {
	_, had := v.seen[key]
	v.seen[key] = n
	if !had && v.swept != "" && !newer(n.version, v.swept) {
		// This may predate a write whose answer was swept.
		v.invalidateLocked(key, v.swept)
	}
	v.settleLocked(key)
}

// forget records that the informer has dropped an object. Its answer stays: that
// may be about a replacement which the informer has yet to see.
func (v *view) forget(key types.NamespacedName) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.seen, key)
}

// replace records a complete listing from the informer.
func (v *view) replace(all map[types.NamespacedName]count) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key := range v.seen {
		if _, ok := all[key]; !ok {
			delete(v.seen, key)
		}
	}
	for key, n := range all {
		v.observeLocked(key, n)
	}
}

func (v *view) begin(key types.NamespacedName) request {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return request{key: key, prior: v.answers[key], at: time.Now()}
}

// confirm records the server's answer to req.
func (v *view) confirm(req request, n count) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if other := v.answers[req.key]; other != nil && other != req.prior && !newer(n.version, other.version) {
		// Another request ended meanwhile, and may have seen a later state.
		if n.version == other.version || newer(other.version, n.version) {
			return
		}
		n.known = false
	}
	v.answers[req.key] = &answer{count: n, at: req.at}
	v.settleLocked(req.key)
}

// invalidate sends reads to the server until it answers, or the informer delivers
// something later than version and all else that is known.
func (v *view) invalidate(key types.NamespacedName, version string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.invalidateLocked(key, version)
}

func (v *view) invalidateLocked(key types.NamespacedName, version string) {
	version = latest(version, v.seen[key].version)
	if a := v.answers[key]; a != nil {
		version = latest(version, a.version)
	}
	if version != "" {
		v.answers[key] = &answer{count: count{version: version}}
	}
}

func latest(a, b string) string {
	if a == "" || newer(b, a) {
		return b
	}
	return a
}

// settleLocked compares the two sources after either has changed.
func (v *view) settleLocked(key types.NamespacedName) {
	seen, a := v.seen[key], v.answers[key]
	switch {
	case a == nil || seen.version == "":
	case newer(seen.version, a.version):
		delete(v.answers, key)
	case seen.version == a.version && seen.known && a.known:
		v.checkPathLocked(key, seen, a.replicas)
	}
}

// checkPathLocked compares an object with the count that the scale subresource gave
// for the same version.
//
// Equal counts may be chance. But the true field is somewhere in the spec, so the path
// is proven if no other field there has that value. Zero proves nothing, since a
// field that holds it may have been left out.
func (v *view) checkPathLocked(key types.NamespacedName, seen count, inScale int32) {
	switch {
	case v.pathState == pathWrong:
	case seen.replicas != inScale:
		v.pathState = pathWrong
		v.log.Error(nil, "ReplicasPath disagrees with the scale subresource; all reads now go to the server",
			"path", "."+strings.Join(v.path, "."), "object", key.String(), "atPath", seen.replicas, "inScale", inScale)
	case inScale != 0 && !seen.ambiguous:
		v.pathState = pathProven
	}
}

// sweep drops the answers about objects that the informer doesn't hold, which it
// might never pass.
func (v *view) sweep() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for key, a := range v.answers {
		if _, ok := v.seen[key]; !ok {
			v.swept = latest(v.swept, a.version)
			delete(v.answers, key)
		}
	}
}
