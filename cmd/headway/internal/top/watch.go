package top

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/headway/headway/cmd/headway/internal/flowcontrol"
)

const (
	// A resource is watched for watchTime, and then not for watchPause.
	watchTime, watchPause = 3 * time.Second, 7 * time.Second
	mostWatches           = 5

	// A resource is worth a watch with this many updates in the last rateWindow, at this rate.
	busyUpdates, busyRate = 3, 1.5
	rateWindow            = 5 * time.Second

	// onlyMetadata has no alternative after it, so a server that can't leave the data out refuses.
	onlyMetadata = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
)

type resource struct{ group, version, name string }

func (r resource) String() string { return qualified(r.name, r.group) }

func (r resource) isSecrets() bool { return r.group == "" && r.name == "secrets" }

func (r resource) isLeases() bool { return r.group == "coordination.k8s.io" && r.name == "leases" }

func (r resource) path() string {
	if r.group == "" {
		return "/api/" + r.version + "/" + r.name
	}
	return "/apis/" + r.group + "/" + r.version + "/" + r.name
}

// valid reports whether r, which comes from the labels of a metric, can be put in a URL.
func (r resource) valid() bool {
	return len(validation.IsDNS1123Label(r.name))+len(validation.IsDNS1123Label(r.version)) == 0 &&
		(r.group == "" || len(validation.IsDNS1123Subdomain(r.group)) == 0)
}

// A watch is what one short watch of a resource showed.
type watch struct {
	resource resource
	ended    time.Time
	// updateRate is what the metrics counted before the watch.
	updateRate float64
	err        error
	writes
}

// isUpdate leaves out Events, whose count rises with each update, so that they never loop.
func isUpdate(a flowcontrol.Answer) bool {
	return (a.Verb == "PUT" || a.Verb == "PATCH" || a.Verb == "APPLY") && a.Code == http.StatusOK && !a.DryRun && a.Resource != "events"
}

// busyResources returns the updates a second of the few resources that have most.
func (rec *recording) busyResources() map[resource]float64 {
	first := len(rec.readings)
	spans := map[serverID]time.Duration{}
	for ; first > 0 && rec.readings[len(rec.readings)-1].at.Sub(rec.readings[first-1].at) < rateWindow; first-- {
		spans[rec.readings[first-1].server] += rec.readings[first-1].span
	}
	// The versions of a resource hold the same objects, so any one of them will do.
	versions, counts, rates := map[string]resource{}, map[string]float64{}, map[string]float64{}
	for _, r := range rec.readings[first:] {
		for a, n := range r.counts.Answered {
			if res := (resource{a.Group, a.Version, a.Resource}); isUpdate(a) && r.span > 0 && res.valid() {
				name := res.String()
				counts[name], rates[name] = counts[name]+n, rates[name]+n/spans[r.server].Seconds()
				if res.version > versions[name].version {
					versions[name] = res
				}
			}
		}
	}
	busy := map[resource]float64{}
	for _, name := range largest(rates, mostWatches) {
		if counts[name] >= busyUpdates && rates[name] >= busyRate {
			busy[versions[name]] = rates[name]
		}
	}
	return busy
}

// dueWatches returns the busy resources to watch now, and marks them as being watched.
func (rec *recording) dueWatches(now time.Time) map[resource]float64 {
	running := 0
	for _, next := range rec.nextWatch {
		if next.IsZero() {
			running++
		}
	}
	due := rec.busyResources()
	for res := range due {
		if next, ok := rec.nextWatch[res]; running >= mostWatches || ok && (next.IsZero() || next.After(now)) {
			delete(due, res)
			continue
		}
		rec.nextWatch[res] = time.Time{}
		running++
	}
	return due
}

func (rec *recording) addWatch(w watch) {
	pause := watchPause
	if statusOf(w.err) == http.StatusTooManyRequests {
		pause = time.Second
	}
	rec.watches, rec.nextWatch[w.resource] = append(rec.watches, w), w.ended.Add(pause)
}

// awaitsFirstWatch reports whether a busy resource is yet to be watched.
func (rec *recording) awaitsFirstWatch() bool {
	for res := range rec.busyResources() {
		if !slices.ContainsFunc(rec.watches, func(w watch) bool { return w.resource == res }) {
			return true
		}
	}
	return false
}

// lastWatches returns the last watch of each resource, the most updated first.
func (rec *recording) lastWatches() []watch {
	last := map[string]watch{}
	for _, w := range rec.watches {
		last[w.resource.String()] = w
	}
	return slices.SortedFunc(maps.Values(last), func(a, b watch) int {
		return cmp.Or(cmp.Compare(b.updateRate, a.updateRate), strings.Compare(a.resource.String(), b.resource.String()))
	})
}

func (s *Sampler) watchBusyResources(ctx context.Context) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		s.mu.Lock()
		due := s.rec.dueWatches(time.Now())
		s.mu.Unlock()
		for res, rate := range due {
			s.polls.Go(func() {
				seen, err := s.client.watchFromNow(ctx, res)
				s.mu.Lock()
				defer s.mu.Unlock()
				if ctx.Err() == nil {
					s.rec.addWatch(watch{res, time.Now(), rate, err, seen})
				}
			})
		}
	}
}

// watchFromNow sees only new writes. A plain watch would first send every object,
// which costs the server as much as a list.
func (c *client) watchFromNow(ctx context.Context, res resource) (writes, error) {
	seen, err := c.watch(ctx, res, "sendInitialEvents=false&resourceVersionMatch=NotOlderThan")
	if statusOf(err) != http.StatusUnprocessableEntity {
		return seen, err
	}
	// The server's WatchList feature is off. Resources in one etcd share their
	// versions, so one FlowSchema tells which version is the present.
	a, err := c.get(ctx, flowSchemas.path()+"?limit=1", false)
	if err != nil {
		return writes{}, &noPresentVersion{err.Error()}
	}
	var list metav1.PartialObjectMetadataList
	if err := json.Unmarshal(a.body, &list); err != nil || list.ResourceVersion == "" {
		return writes{}, &noPresentVersion{"the list has no version"}
	}
	return c.watch(ctx, res, "resourceVersion="+url.QueryEscape(list.ResourceVersion))
}

// A noPresentVersion hides the status of its cause, which is about FlowSchemas and not about the watch.
type noPresentVersion struct{ cause string }

func (e *noPresentVersion) Error() string {
	return "this server needs a version to watch from, and listing FlowSchemas gave none: " + e.cause
}

func (c *client) watch(ctx context.Context, res resource, from string) (seen writes, err error) {
	// The timeout ends the watch on the server if our own end of it is lost.
	r := request{path: res.path() + "?watch=true&timeoutSeconds=20&" + from, accept: "application/json"}
	if res.isSecrets() {
		r.accept = onlyMetadata
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = c.send(ctx, r, func(resp *http.Response) (err error) {
		defer time.AfterFunc(watchTime, stop).Stop()
		seen, err = readWrites(ctx, resp.Body, res)
		return err
	})
	return seen, err
}
