package cloud

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayenv"
)

// A call is one request to an opened host, with its attempts.
type call struct {
	proxy *Proxy
	// client ends when the client hangs up.
	client context.Context
	// interim sends the client a "100 Continue".
	interim func()

	req     *http.Request
	body    body
	api     api
	arrived time.Time
	hold    hold
	// sending is the context of the attempts, and lasts until end.
	sending context.Context
	cleanup func()

	// The last attempt.
	resp       *http.Response
	err        error
	head       []byte
	answer     headway.Answer
	waited     time.Duration
	answeredAt time.Time
}

// RoundTrip paces req, and returns what the client is to get.
func (c *call) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	if c.body, err = readBody(req.Body, req.ContentLength); err != nil {
		return nil, err
	}
	c.req, c.sending, c.arrived = req, c.client, time.Now()
	c.api = c.proxy.apiOf(req, c.body.head())
	defer c.proxy.usage.called(&c.api.request, c.proxy.pacer)

	if c.proxy.mode == headwayenv.Shadow {
		c.api.request.Shadow = true
		if err := c.proxy.pacer.Do(c.client, c.api.request, c.send); c.resp == nil {
			return nil, err
		}
		return c.resp, nil
	}
	waiting, stop := c.startHold()
	defer stop()
	if key, ok := c.resendKey(); ok {
		return c.paceOnce(waiting, key)
	}
	return c.pace(waiting)
}

// pace sends the request when the Pacer allows, unless waiting ends first.
func (c *call) pace(waiting context.Context) (*http.Response, error) {
	err := c.proxy.pacer.Do(waiting, c.api.request, c.send)
	switch {
	case c.err != nil:
		return nil, c.err
	case c.resp != nil && c.answer.Outcome != headway.Rejected:
		return c.unlessExpired(c.resp), nil
	case c.client.Err() != nil:
		discard(c.resp)
		return nil, c.client.Err()
	}
	return c.giveUp(err), nil
}

// send makes one attempt.
func (c *call) send(attempt headway.Attempt) (answer headway.Answer) {
	if c.api.counts {
		defer c.proxy.neighbours.review(&c.api.request, c.proxy.neighbours.sending(), &answer)
	}
	c.hold.sending()
	defer c.hold.answered()
	discard(c.resp)
	out := c.req.WithContext(c.sending)
	c.body.attach(out)
	c.waited, c.head = attempt.Waited, nil
	if c.resp, c.err = c.proxy.upstream.transport.RoundTrip(out); c.err != nil {
		return headway.Answer{Outcome: headway.Failed, Err: c.err}
	}
	if c.api.needsBody(c.resp) {
		c.head, _ = peek(c.resp, maxHead)
	}
	c.answer, c.answeredAt = c.api.judge(c.resp, c.head), time.Now()
	// The client has its own retries for everything but a throttle that we can pace.
	c.answer.Retry = c.answer.Retry && c.answer.Outcome == headway.Rejected && c.body.whole() && c.api.request.Limit != headway.Unlimited
	return c.answer
}

// wasHeld reports whether the call waited for the Pacer, before an attempt or in place of one.
func (c *call) wasHeld() bool {
	return c.waited > 0 || c.err == nil && (c.resp == nil || c.answer.Retry)
}

// end runs once the answer has been written.
func (c *call) end() {
	if c.cleanup != nil {
		c.cleanup()
	}
}

func discard(resp *http.Response) {
	if resp != nil {
		_ = resp.Body.Close()
	}
}

// peek reads up to limit bytes of the body, and leaves all of it in resp. It reports
// whether those are the whole body, whose connection is then free again.
func peek(resp *http.Response, limit int64) (start []byte, whole bool) {
	start, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	if err == nil && int64(len(start)) <= limit {
		_ = resp.Body.Close()
		resp.Body = io.NopCloser(bytes.NewReader(start))
		return start, true
	}
	// A body that has failed fails again when it is next read.
	resp.Body = readCloser{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	return start, false
}

type readCloser struct {
	io.Reader
	io.Closer
}
