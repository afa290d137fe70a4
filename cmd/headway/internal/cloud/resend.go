package cloud

import (
	"bytes"
	"container/list"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// finishAfterHangUp is how long a write that has been sent may take once its client
	// has gone. After that its connection is taken for dead, and a resend is sent.
	finishAfterHangUp = 30 * time.Second
	// An answer is kept for keepAnswers, which is longer than any SDK waits to resend,
	// unless newer ones need its share of maxAnswerBytes.
	keepAnswers    = 5 * time.Minute
	maxAnswerBytes = 64 << 20
)

// invocationID returns what AWS's SDKs send with every attempt at one call, or "".
func invocationID(req *http.Request) string { return req.Header.Get("Amz-Sdk-Invocation-Id") }

// A resendKey is the same for all attempts at a write. It covers the credential and
// the whole request, so an ID that is used again can't get another call's answer.
type resendKey [sha256.Size]byte

func (c *call) resendKey() (key resendKey, ok bool) {
	id := invocationID(c.req)
	if id == "" || c.api.reads || !c.body.whole() {
		return key, false
	}
	// The described host has the account, which stays the same when a key is renewed.
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q", []string{id, c.api.request.Host, c.api.request.Verb, c.req.Method, c.req.URL.String()})
	hash.Write(c.body.kept)
	return resendKey(hash.Sum(nil)), true
}

// paceOnce is pace for a write whose resends can be recognised. A client that times
// out sends it again, though the first may have just been sent, or be about to be.
// So the attempts take turns, and the first success answers the rest.
func (c *call) paceOnce(waiting context.Context, key resendKey) (*http.Response, error) {
	first, done, err := c.proxy.resends.turn(waiting, key)
	switch {
	case err != nil && c.client.Err() != nil:
		return nil, err
	case err != nil:
		return c.giveUp(err), nil
	case first != nil:
		c.proxy.usage.repeated.Add(1)
		return first.response(c.req), nil
	}
	var success *keptAnswer
	defer func() { done(success) }()

	// A hang-up ends the wait, so that nothing is sent for a client that has gone. It
	// doesn't end an attempt, whose answer the resend needs.
	sending, cancel := context.WithCancel(c.proxy.closed)
	stop := context.AfterFunc(c.client, func() { time.AfterFunc(finishAfterHangUp, cancel) })
	c.sending, c.cleanup = sending, func() {
		stop()
		cancel()
	}
	resp, err := c.pace(waiting)
	// A client may resend after an error on purpose, and must then get a new answer.
	if err == nil && resp.StatusCode/100 == 2 && !isEventStream(resp) {
		if body, whole := peek(resp, maxKept); whole {
			success = &keptAnswer{key: key, status: resp.StatusCode, header: resp.Header.Clone(), body: body, at: time.Now()}
		}
	}
	return resp, err
}

func isEventStream(resp *http.Response) bool {
	kind := resp.Header.Get("Content-Type")
	return strings.Contains(kind, "eventstream") || strings.Contains(kind, "event-stream")
}

type keptAnswer struct {
	key    resendKey
	status int
	header http.Header
	body   []byte
	at     time.Time
}

// size counts a typical header too.
func (a *keptAnswer) size() int { return cap(a.body) + 1024 }

func (a *keptAnswer) response(req *http.Request) *http.Response {
	header := a.header.Clone()
	refreshDate(header, time.Since(a.at)) // SDKs correct their clocks by it.
	return &http.Response{
		StatusCode: a.status, Header: header, Request: req,
		Body: io.NopCloser(bytes.NewReader(a.body)), ContentLength: int64(len(a.body)),
	}
}

// resends has the writes in progress, and the answers of those that succeeded. The
// zero value is ready.
type resends struct {
	mu      sync.Mutex
	busy    map[resendKey]chan struct{} // closed when the attempt is over
	answers map[resendKey]*keptAnswer
	byAge   list.List // of *keptAnswer
	bytes   int
}

// turn waits until no other attempt at the write is in progress. It returns the answer
// of one that succeeded. Otherwise the caller makes its attempt, and calls done with
// its success or nil.
func (r *resends) turn(ctx context.Context, key resendKey) (first *keptAnswer, done func(*keptAnswer), err error) {
	for {
		first, busy := r.claim(key)
		switch {
		case first != nil:
			return first, nil, nil
		case busy == nil:
			return nil, func(success *keptAnswer) { r.release(key, success) }, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// claim takes the turn, unless there is an answer or another attempt.
func (r *resends) claim(key resendKey) (first *keptAnswer, busy <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trimLocked()
	if first, busy = r.answers[key], r.busy[key]; first == nil && busy == nil {
		if r.busy == nil {
			r.busy, r.answers = map[resendKey]chan struct{}{}, map[resendKey]*keptAnswer{}
		}
		r.busy[key] = make(chan struct{})
	}
	return first, busy
}

func (r *resends) release(key resendKey, success *keptAnswer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.busy[key])
	delete(r.busy, key)
	if success != nil {
		r.answers[key] = success
		r.byAge.PushBack(success)
		r.bytes += success.size()
		r.trimLocked()
	}
}

func (r *resends) trimLocked() {
	for r.byAge.Len() > 0 {
		oldest := r.byAge.Front().Value.(*keptAnswer)
		if r.bytes <= maxAnswerBytes && time.Since(oldest.at) < keepAnswers {
			return
		}
		r.byAge.Remove(r.byAge.Front())
		delete(r.answers, oldest.key)
		r.bytes -= oldest.size()
	}
}
