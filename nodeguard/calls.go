package nodeguard

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
)

// keepLate is how long a late answer waits for the controller to ask again.
const keepLate = 5 * time.Minute

// calls runs the provider's methods in goroutines, so that the controller can move
// on from a slow one. It never cancels a call: providers cache what a broken-off
// refresh left them, and some ignore the context anyway. The late answer goes to
// whoever next asks the same question.
//
// While a call outlives its caller no other is started, as if the controller were still
// waiting. They would race in a provider that has no locks, or pile up behind those that
// it has and each repeat its refresh.
type calls struct {
	timeout time.Duration

	mu   sync.Mutex
	left []*call // by their callers: running, or ended and not yet collected
}

type question struct {
	method  string
	node    key
	changed time.Time // an answer doesn't outlive a change of the Node's readiness
}

func questionOf(method string, node *v1.Node) question {
	return question{method, keyOf(node), readinessChanged(node).UTC()}
}

type call struct {
	question
	began time.Time
	done  chan struct{}
	// cancelled says that its caller's context ended, which may have cut the answer short.
	cancelled bool

	// These are set before done is closed.
	ended    time.Time
	answer   answer
	panicked string
}

// await returns the result of ask, or a refusal if the provider is slow.
func (cs *calls) await(ctx context.Context, q question, ask func() answer) (answer, *refusal) {
	c, running := cs.late(q)
	// A call whose caller was cancelled has the rest of its time to end.
	for running != nil && cs.wait(ctx, running) {
		c, running = cs.late(q)
	}
	if c == nil && running == nil && ctx.Err() == nil {
		c, running = cs.start(ctx, q, ask)
	}
	switch {
	case c != nil && c.panicked != "":
		panic(c.panicked)
	case c != nil:
		return c.answer, nil
	case ctx.Err() != nil:
		return answer{err: ctx.Err()}, nil
	default:
		return answer{}, running.busy()
	}
}

// start asks the provider, and returns the call as answered or as still running.
func (cs *calls) start(ctx context.Context, q question, ask func() answer) (answered, running *call) {
	c := &call{question: q, began: time.Now(), done: make(chan struct{})}
	go c.run(ask)
	if cs.wait(ctx, c) {
		return c, nil
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c.cancelled = ctx.Err() != nil
	cs.left = append(cs.left, c)
	return nil, c
}

// wait reports whether c ends before its timeout and the end of ctx.
func (cs *calls) wait(ctx context.Context, c *call) bool {
	timer := time.NewTimer(cs.timeout - time.Since(c.began))
	defer timer.Stop()
	select {
	case <-c.done:
		return true
	case <-ctx.Done():
	case <-timer.C:
	}
	return false
}

// late returns the call that has answered q since its caller left, or else one that is
// still running. It returns neither if the provider may be asked.
func (cs *calls) late(q question) (answered, running *call) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.left = slices.DeleteFunc(cs.left, func(c *call) bool { return c.over() && (c.cancelled || time.Since(c.ended) > keepLate) })
	for i, c := range cs.left {
		switch over := c.over(); {
		case over && c.question == q && !c.cancelled:
			cs.left = slices.Delete(cs.left, i, i+1)
			return c, nil
		case !over && (q.method != instanceID || c.method == instanceID):
			// New Nodes are initialised through InstanceID, so it waits for no other method.
			running = c
		}
	}
	return nil, running
}

func (c *call) run(ask func() answer) {
	// If ask ends its goroutine without returning, the zero answer would mean "gone".
	c.answer.err = fmt.Errorf("%w: the provider did not return", ErrRefused)
	defer func() {
		// The panic belongs to the caller, who may have a handler for it.
		if value := recover(); value != nil {
			c.panicked = fmt.Sprintf("%v\n\n%s", value, debug.Stack())
		}
		c.ended = time.Now()
		close(c.done)
	}()
	c.answer = ask()
}

func (c *call) over() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) busy() *refusal {
	took := time.Since(c.began)
	r := refuse(slow, "the provider has been busy with %s of %q for %v", c.method, c.node, took.Round(time.Second))
	if took >= stuckAfter {
		r.reason = stuck
	}
	return r
}
