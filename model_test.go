package headway_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"pgregory.net/rapid"

	"github.com/headway/headway"
)

var scenarioSeed = flag.Uint64("scenario-seed", 1, "seed of the scenarios' latencies and jitter")

// A caller is one goroutine of a scenario. It wakes only at instants that are its
// own, so no two race, and a run depends on nothing but its seed.
type caller struct {
	client, resource string
	slot             int64
}

// slots is more than the callers of any scenario, in nanoseconds.
const slots = 8192

func (c caller) sleep(d time.Duration) {
	earliest := time.Now().Add(max(d, 1))
	time.Sleep(time.Until(earliest) + time.Duration((c.slot-earliest.UnixNano()%slots+slots)%slots))
}

// A modelServer is a server in virtual time: a few workers behind a FIFO queue.
type modelServer struct {
	mu       sync.Mutex
	now      modelSettings
	inFlight int
	busy     int
	line     []chan struct{}
	chance   *rand.Rand
	log      []modelEvent
	start    time.Time
	resumes  time.Time
}

type modelSettings struct {
	workers  int
	work     time.Duration            // a worker's time for a request
	workFor  map[string]time.Duration // by resource, in place of work
	hook     map[string]time.Duration // by resource: time that takes no worker
	distance time.Duration            // round trip
	spread   time.Duration            // up to this much more, at random
	wall     int                      // rejects past this many in flight; 0 never does
	flaky    float64                  // part of the requests rejected at random
}

type modelEvent struct {
	at, latency      time.Duration
	client, resource string
	rejected         bool
}

func newModelServer(s modelSettings) *modelServer {
	return &modelServer{now: s, chance: rand.New(rand.NewPCG(*scenarioSeed, 2)), start: time.Now()}
}

// at changes the server d after its start.
func (s *modelServer) at(d time.Duration, change func(*modelSettings)) {
	time.AfterFunc(d-time.Since(s.start), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		change(&s.now)
	})
}

// stop keeps every answer from its client for d.
func (s *modelServer) stop(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resumes = time.Now().Add(d)
}

func (s *modelServer) serve(c caller) headway.Answer {
	sent := time.Now()
	c.sleep(0)
	s.mu.Lock()
	now := s.now
	work := now.work
	if d, ok := now.workFor[c.resource]; ok {
		work = d
	}
	extra := now.hook[c.resource] + time.Duration(s.chance.Float64()*float64(now.spread+2*slots))
	rejected := now.wall > 0 && s.inFlight >= now.wall || s.chance.Float64() < now.flaky
	if !rejected {
		s.inFlight++
	}
	s.mu.Unlock()

	answer := headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: time.Second}
	if rejected {
		c.sleep(500 * time.Microsecond)
	} else {
		answer = headway.Answer{}
		c.sleep(extra)
		s.work(c, work)
	}
	c.sleep(now.distance)
	s.mu.Lock()
	resumes := s.resumes
	s.mu.Unlock()
	if time.Now().Before(resumes) {
		c.sleep(time.Until(resumes))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, modelEvent{time.Since(s.start), time.Since(sent), c.client, c.resource, rejected})
	return answer
}

func (s *modelServer) work(c caller, d time.Duration) {
	turn := make(chan struct{})
	s.mu.Lock()
	if s.busy < s.now.workers {
		s.busy++
		close(turn)
	} else {
		s.line = append(s.line, turn)
	}
	s.mu.Unlock()
	<-turn
	c.sleep(d - slots/2) // A worker loses no time to the slots, on average.

	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	if len(s.line) == 0 {
		s.busy--
		return
	}
	close(s.line[0])
	s.line = s.line[1:]
}

// A modelWindow sums up the answers in a span of time.
type modelWindow struct {
	perSecond float64 // served
	rejected  float64 // part of all answers
	latency   time.Duration
}

// window looks at one client or one resource, or at everything if who is empty.
func (s *modelServer) window(from, to time.Duration, who string) modelWindow {
	s.mu.Lock()
	defer s.mu.Unlock()
	var latencies []time.Duration
	rejected := 0
	for _, e := range s.log {
		switch {
		case e.at < from || e.at >= to || who != "" && who != e.client && who != e.resource:
		case e.rejected:
			rejected++
		default:
			latencies = append(latencies, e.latency)
		}
	}
	w := modelWindow{
		perSecond: float64(len(latencies)) / (to - from).Seconds(),
		rejected:  float64(rejected) / float64(max(rejected+len(latencies), 1)),
	}
	if slices.Sort(latencies); len(latencies) > 0 {
		w.latency = latencies[len(latencies)*9/10]
	}
	return w
}

// A modelRun drives clients against a modelServer inside a synctest bubble.
type modelRun struct {
	*modelServer
	t       *testing.T
	wg      sync.WaitGroup
	callers int64
}

func quietPacer(t rapid.TB, policy headway.Policy) *headway.Pacer {
	t.Helper()
	p, err := headway.New(policy, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func (r *modelRun) pacer() *headway.Pacer {
	p := quietPacer(r.t, headway.Policy{})
	p.DrawJitterFrom(rand.NewPCG(*scenarioSeed, uint64(r.caller("", "").slot)))
	return p
}

func (r *modelRun) caller(client, resource string) caller {
	r.callers++
	return caller{client, resource, r.callers % slots}
}

// send makes one request, unpaced if p is nil.
func (r *modelRun) send(ctx context.Context, p *headway.Pacer, c caller) {
	if p == nil {
		r.serve(c)
		return
	}
	req := headway.Request{Host: "server", Verb: "patch", Resource: c.resource}
	if err := p.Do(ctx, req, func(headway.Attempt) headway.Answer { return r.serve(c) }); err != nil && ctx.Err() == nil {
		r.t.Errorf("a request failed: %v", err)
	}
}

// load keeps n requests outstanding from one time to another.
func (r *modelRun) load(p *headway.Pacer, client, resource string, n int, from, to time.Duration) {
	ctx, cancel := context.WithCancel(r.t.Context())
	time.AfterFunc(to-time.Since(r.start), cancel)
	for range n {
		c := r.caller(client, resource)
		r.wg.Go(func() {
			c.sleep(from - time.Since(r.start))
			for ctx.Err() == nil {
				r.send(ctx, p, c)
			}
		})
	}
}

// job sends n requests at once, and returns how long they took.
func (r *modelRun) job(p *headway.Pacer, n int) time.Duration {
	start := time.Now()
	var wg sync.WaitGroup
	for range n {
		c := r.caller("us", "pods")
		wg.Go(func() {
			c.sleep(0)
			r.send(r.t.Context(), p, c)
		})
	}
	wg.Wait()
	return time.Since(start)
}

func (r *modelRun) atLeast(what string, got, want float64) {
	r.t.Helper()
	if r.t.Logf("%s: %.4g", what, got); got < want {
		r.t.Errorf("%s is %.4g, want at least %.4g", what, got, want)
	}
}

func (r *modelRun) atMost(what string, got, want float64) {
	r.t.Helper()
	if r.t.Logf("%s: %.4g", what, got); got > want {
		r.t.Errorf("%s is %.4g, want at most %.4g", what, got, want)
	}
}

func mainLane(p *headway.Pacer) headway.LaneStats {
	lanes := p.Stats().Lanes
	return lanes[slices.IndexFunc(lanes, func(l headway.LaneStats) bool { return l.Class == headway.Normal })]
}
