package wire_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/wire"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

type body struct {
	io.Reader
	closed bool
}

func (b *body) Close() error { b.closed = true; return nil }

func exchange(t *testing.T, next roundTripper) wire.Exchange {
	pacer, err := headway.New(headway.Policy{Rules: []headway.Rule{{Attempts: 3}}}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return wire.Exchange{Pacer: pacer, Next: next, Judge: func(_ *http.Request, resp *http.Response, _ []byte) headway.Answer {
		if resp.StatusCode == http.StatusTooManyRequests {
			return headway.Answer{Outcome: headway.Rejected, Retry: true}
		}
		return headway.Answer{Outcome: headway.Served}
	}}
}

func put(ctx context.Context, content io.Reader) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPut, "http://server.test/a", content)
	return req
}

func TestBodyOfAnUnsentRequestIsClosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	content, e := &body{}, exchange(t, nil)
	if result := e.Do(put(ctx, content)); !errors.Is(result.Err, context.Canceled) || !content.closed {
		t.Errorf("got %+v, closed: %v", result, content.closed)
	}
}

func TestLastRejectionKeepsItsWholeBody(t *testing.T) {
	for _, size := range []int{0, 10, wire.MaxHead, 3 * wire.MaxHead} {
		for _, ending := range []error{nil, io.ErrUnexpectedEOF} {
			synctest.Test(t, func(t *testing.T) {
				var bodies []*body
				e := exchange(t, func(*http.Request) (*http.Response, error) {
					b := &body{Reader: strings.NewReader(strings.Repeat("x", size))}
					if ending != nil {
						b.Reader = io.MultiReader(b.Reader, iotest.ErrReader(ending))
					}
					bodies = append(bodies, b)
					return &http.Response{StatusCode: http.StatusTooManyRequests, Body: b}, nil
				})
				result := e.Do(put(t.Context(), nil))
				got, err := io.ReadAll(result.Response.Body)
				result.Response.Body.Close()
				if len(got) != size || !errors.Is(err, ending) || len(bodies) != 3 {
					t.Errorf("after %d attempts read %d bytes and %v, want %d and %v", len(bodies), len(got), err, size, ending)
				}
				for i, b := range bodies {
					if !b.closed {
						t.Errorf("body %d, of %d bytes, was left open", i, size)
					}
				}
			})
		}
	}
}

func TestAbandonedWriteHoldsBackTheNext(t *testing.T) {
	for answerAfter, want := range map[time.Duration]time.Duration{10 * time.Second: 10 * time.Second, time.Hour: 61 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			e := exchange(t, func(req *http.Request) (*http.Response, error) {
				if req.Body == nil {
					select {
					case <-time.After(answerAfter):
					case <-req.Context().Done():
						return nil, req.Context().Err()
					}
				}
				return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
			})
			ctx, start := headway.Supersede(t.Context(), "key"), time.Now()
			impatient, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			older := put(impatient, nil)
			e.Request = headway.Request{Verb: "update", Overwrites: older.URL}

			if result := e.Do(older); !errors.Is(result.Err, context.DeadlineExceeded) || time.Since(start) != time.Second {
				t.Errorf("the older write gave %v after %v", result.Err, time.Since(start))
			}
			if result := e.Do(put(ctx, strings.NewReader("newer"))); result.Err != nil || time.Since(start) != want {
				t.Errorf("the newer write gave %v after %v, want success after %v", result.Err, time.Since(start), want)
			}
		})
	}
}
