package top

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// A source is one thing that the sampler polls.
type source int

const (
	requestsDump source = iota
	metrics
	flowSchemas
	priorityLevels
	// levelsDump stands in for the metrics, and is polled only while they can't be read.
	levelsDump
	sources
)

const (
	dumps   = "/debug/api_priority_and_fairness/"
	objects = "/apis/flowcontrol.apiserver.k8s.io/v1/"
)

func (s source) url() string {
	return [sources]string{
		dumps + "dump_requests?includeRequestDetails=1", "/metrics",
		objects + "flowschemas", objects + "prioritylevelconfigurations", dumps + "dump_priority_levels",
	}[s]
}

func (s source) path() string {
	path, _, _ := strings.Cut(s.url(), "?")
	return path
}

// pause returns the time from one request for s to the next.
func (s source) pause(size int, err error) time.Duration {
	switch code := statusOf(err); {
	case errors.Is(err, errTooLarge):
		return time.Hour
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code == http.StatusNotFound:
		// Ask again, since a server that has just started refuses for a moment.
		return 5 * time.Second
	case code == http.StatusTooManyRequests && s == requestsDump:
		// Few requests get through a full level, and this one tells the most.
		return requestGap
	case err != nil && (s == flowSchemas || s == priorityLevels):
		return 3 * time.Second
	case err != nil:
		return time.Second
	case s == flowSchemas, s == priorityLevels:
		return 30 * time.Second
	}
	// A large answer costs the server time, so it is asked for less often.
	pause := time.Second + time.Duration(min(size>>22, 4))*time.Second
	if s == requestsDump {
		pause /= 2
	}
	return pause
}

// Options configures a [Sampler].
type Options struct {
	// Flags are the arguments, such as --context, that the commands in a report
	// need in order to reach the same cluster.
	Flags []string
	// WatchObjects allows the short watches that find hot loops.
	WatchObjects bool
	// Client is the user that a manifest will be asked for. If it is a service
	// account, the sampler looks up whether it exists.
	Client string
	// Progress, if set, is told when the server is slow to give its first answer.
	Progress func(message string)
}

// A Sampler polls one cluster until [Sampler.Stop]. It is safe for concurrent use.
type Sampler struct {
	client *client
	opts   Options
	stop   context.CancelFunc
	polls  sync.WaitGroup

	mu  sync.Mutex
	rec recording
}

// Start starts to poll the cluster of cfg. It fails only if cfg is invalid.
func Start(cfg *rest.Config, opts Options) (*Sampler, error) {
	c, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Sampler{client: c, opts: opts, stop: stop, rec: newRecording(c.address, opts.Flags, time.Now())}
	if namespace, name, ok := splitAccount(opts.Client); ok {
		s.rec.lookingUp = true
		s.polls.Go(func() { s.lookUpAccount(ctx, namespace, name) })
	}
	// Each source has its own goroutine, so that one request in a long queue
	// doesn't hold the others up.
	for src := range sources {
		s.polls.Go(func() { s.poll(ctx, src) })
	}
	if opts.WatchObjects {
		s.polls.Go(func() { s.watchBusyResources(ctx) })
	}
	return s, nil
}

// lookUpAccount records nothing if the server won't say.
func (s *Sampler) lookUpAccount(ctx context.Context, namespace, name string) {
	_, err := s.client.get(ctx, "/api/v1/namespaces/"+namespace+"/serviceaccounts/"+name, false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rec.lookingUp = false
	if err == nil || statusOf(err) == http.StatusNotFound {
		s.rec.accounts[s.opts.Client] = err == nil
	}
}

// Stop ends the polling. The sampler still reports what it has read.
func (s *Sampler) Stop() {
	s.stop()
	s.polls.Wait()
	s.client.http.CloseIdleConnections()
}

func (s *Sampler) poll(ctx context.Context, src source) {
	for ctx.Err() == nil {
		s.mu.Lock()
		// Only the metrics tell one apiserver from another. Without them, staying
		// on one connection keeps the counts comparable.
		wanted, reconnect := src != levelsDump || s.rec.needsLevelsDump(), !s.rec.needsLevelsDump()
		s.mu.Unlock()

		next := time.Now().Add(requestGap)
		if wanted {
			sent := time.Now()
			a, err := s.client.get(ctx, src.url(), reconnect)
			if ctx.Err() != nil {
				return
			}
			s.mu.Lock()
			err = s.rec.add(src, a, err, time.Now())
			s.mu.Unlock()
			pause := src.pause(len(a.body), err)
			next = sent.Add(pause)
			// Two readings that are close together give a noisy rate.
			if earliest := a.at.Add(pause * 3 / 4); src == metrics && earliest.After(next) {
				next = earliest
			}
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(next)):
		}
	}
}

// Report diagnoses what has been read so far.
func (s *Sampler) Report() *Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rec.report(time.Now())
}

// recent forgets what is older than window, and diagnoses the rest.
func (s *Sampler) recent(window time.Duration) *Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rec.forget(time.Now().Add(-window))
	return s.rec.report(time.Now())
}
