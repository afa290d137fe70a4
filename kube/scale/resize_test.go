package scale

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/headway/headway/kube"
)

func TestBoundsLetAnOutsideCountMoveTowardThem(t *testing.T) {
	for _, tc := range []struct {
		from, to int32
		ok       bool
	}{
		{5, 3, true}, {5, 10, true}, {5, 2, false}, {5, 11, false},
		{15, 14, true}, {15, 3, true}, {15, 15, true}, {15, 16, false}, {15, 2, false},
		{1, 2, true}, {1, 10, true}, {1, 0, false}, {1, 11, false}, {0, -1, false},
	} {
		scenario(t, func(t *testing.T, f fixture) {
			f.history = []int32{tc.from}
			change, err := f.client(Options{}).Resize(f.ctx, web, Bounds{Min: 3, Max: 10}, add(tc.to-tc.from))
			applied := err == nil && change == Change{tc.from, tc.to} && f.history[len(f.history)-1] == tc.to
			refused := errors.Is(err, ErrOutOfBounds) && errors.Is(err, ErrNotApplied) && f.puts == 0
			if applied != tc.ok || refused == tc.ok {
				t.Errorf("%+v: got %+v, %v", tc, change, err)
			}
		})
	}
}

func TestConflictsRerunTheFunctionABoundedNumberOfTimes(t *testing.T) {
	for conflicts, want := range map[int][]int32{2: {5, 10, 20, 19}, 3: {5, 10, 20, 40}} {
		scenario(t, func(t *testing.T, f fixture) {
			calls := 0
			_, err := f.client(Options{Attempts: 3}).Resize(f.ctx, web, wide, func(n int32) (int32, error) {
				if calls++; calls <= conflicts {
					f.set(2 * n)
				}
				return n - 1, nil
			})
			if diff := cmp.Diff(want, f.history); diff != "" || calls != 3 {
				t.Errorf("after %d calls: %s", calls, diff)
			}
			if gaveUp := errors.Is(err, ErrNotApplied) && apierrors.IsConflict(err); gaveUp != (conflicts == 3) {
				t.Errorf("%d conflicts: %v", conflicts, err)
			}
		})
	}
}

func TestErrorTellsNotAppliedFromUnknown(t *testing.T) {
	type answer = func(serve func() *http.Response) (*http.Response, error)
	retryAfter := func(code int, apply bool) answer {
		sends := 0
		return func(serve func() *http.Response) (*http.Response, error) {
			if sends++; sends%2 == 0 {
				return serve(), nil
			}
			if apply {
				serve()
			}
			resp := status(code)
			resp.Header.Set("Retry-After", "1")
			return resp, nil
		}
	}
	for _, tc := range []struct {
		name, verb string
		answer     answer
		want       error
		replicas   int32
	}{
		{"read fails", "get", refuse(500), ErrNotApplied, 5},
		{"forbidden", "update", refuse(403), ErrNotApplied, 5},
		{"deleted", "update", refuse(404), ErrNotApplied, 5},
		{"throttled", "update", refuse(429), ErrNotApplied, 5},
		{"connection refused", "update", connectionRefused, ErrNotApplied, 5},
		{"throttled, then resent", "update", retryAfter(429, false), nil, 4},
		{"server error", "update", refuse(500), ErrOutcomeUnknown, 5},
		{"proxy timeout", "update", refuse(408), ErrOutcomeUnknown, 5},
		{"timed out, then resent", "update", retryAfter(504, false), nil, 4},
		{"applied, then resent into a conflict with itself", "update", retryAfter(504, true), ErrOutcomeUnknown, 4},
		{"answer lost", "update", func(serve func() *http.Response) (*http.Response, error) {
			serve()
			return nil, io.ErrUnexpectedEOF
		}, ErrOutcomeUnknown, 4},
		{"answer garbled", "update", func(serve func() *http.Response) (*http.Response, error) {
			serve()
			return respond(200, `{"apiVersion":"v1","kind":"Other"}`), nil
		}, ErrOutcomeUnknown, 4},
		{"no resourceVersion", "get", func(func() *http.Response) (*http.Response, error) {
			return respond(200, `{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"web"},"spec":{"replicas":5}}`), nil
		}, ErrNotApplied, 5},
	} {
		for config, wrap := range map[string]bool{"stock": false, "wrapped": true} {
			t.Run(config+"/"+tc.name, func(t *testing.T) {
				scenario(t, func(t *testing.T, f fixture) {
					if wrap {
						f.cfg = kube.Wrap(f.cfg)
					}
					f.frozen = true
					c := f.synced(Options{})
					f.failVerb(tc.verb, tc.answer)
					_, err := c.Resize(f.ctx, web, wide, add(-1))
					if !errors.Is(err, tc.want) || errors.Is(err, ErrNotApplied) && errors.Is(err, ErrOutcomeUnknown) {
						t.Errorf("got %v, want %v", err, tc.want)
					}
					f.failVerb("", nil)
					read, err := c.Replicas(f.ctx, web)
					if stored := f.history[len(f.history)-1]; stored != tc.replicas || read != stored || err != nil {
						t.Errorf("stored %d and read %d, %v; want %d", stored, read, err, tc.replicas)
					}
				})
			})
		}
	}
}

func TestReplacedTransportStillReportsUnknown(t *testing.T) {
	for code, want := range map[int]error{500: ErrOutcomeUnknown, 403: ErrNotApplied} {
		scenario(t, func(t *testing.T, f fixture) {
			f.cfg.Wrap(func(http.RoundTripper) http.RoundTripper { return f.server })
			f.failVerb("update", refuse(code))
			if _, err := f.client(Options{}).Resize(f.ctx, web, wide, add(1)); !errors.Is(err, want) {
				t.Errorf("%d: got %v, want %v", code, err, want)
			}
		})
	}
}

func TestResizeWritesNothingWithoutCause(t *testing.T) {
	scenario(t, func(t *testing.T, f fixture) {
		c := f.client(Options{})
		if change, err := c.Resize(f.ctx, web, wide, add(0)); err != nil || change != (Change{5, 5}) {
			t.Errorf("no change: %+v, %v", change, err)
		}
		check := func(ctx context.Context, bounds Bounds, next func(int32) (int32, error), cause error) {
			t.Helper()
			if _, err := c.Resize(ctx, web, bounds, next); !errors.Is(err, ErrNotApplied) || !errors.Is(err, cause) {
				t.Errorf("got %v, want not applied because of %v", err, cause)
			}
		}
		check(f.ctx, wide, nil, ErrNotApplied)
		check(f.ctx, Bounds{Min: 9, Max: 1}, add(1), ErrNotApplied)
		check(f.ctx, Bounds{Min: -1, Max: 9}, add(1), ErrNotApplied)
		check(f.ctx, wide, func(int32) (int32, error) { return 1, io.EOF }, io.EOF)
		ctx, cancel := context.WithCancel(f.ctx)
		check(ctx, wide, func(int32) (int32, error) { cancel(); return 1, nil }, context.Canceled)
		if f.puts != 0 {
			t.Errorf("%d writes", f.puts)
		}
	})
}
