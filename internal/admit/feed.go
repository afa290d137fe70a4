package admit

import (
	"slices"
	"time"
)

// A Feed holds at most one token from a limiter that can only be waited on. Its
// owner fetches one at a time, so the limiter's own queue never decides who goes next.
type Feed[T any] struct {
	Name  string
	token bool
	owed  int // tokens of requests that didn't wait for theirs
	asked []*Outlet[T]
}

// An Outlet is the Gate through which one flow draws on a Feed.
type Outlet[T any] struct {
	feed  *Feed[T]
	flow  *Flow[T]
	asked bool
}

// Outlet returns a gate for a flow.
func (f *Feed[T]) Outlet(flow *Flow[T]) *Outlet[T] { return &Outlet[T]{feed: f, flow: flow} }

// Fill gives the feed a token, which pays a debt first.
func (f *Feed[T]) Fill() {
	if f.owed > 0 {
		f.owed--
		return
	}
	f.token = true
}

// Owe records a request that didn't wait for its token.
func (f *Feed[T]) Owe() { f.owed++ }

// Owed reports whether a token should be fetched even if nobody waits.
func (f *Feed[T]) Owed() bool { return f.owed > 0 }

// Filled reports whether the feed holds a token.
func (f *Feed[T]) Filled() bool { return f.token }

// Demand returns a waiter that has found the feed empty. If none is left it returns
// nil and drops the token, which after an idle spell would add to the limiter's burst.
func (f *Feed[T]) Demand() *Waiter[T] {
	f.asked = slices.DeleteFunc(f.asked, func(o *Outlet[T]) bool {
		o.asked = o.flow.len > 0
		return !o.asked
	})
	if len(f.asked) == 0 {
		f.token = false
		return nil
	}
	return f.asked[0].flow.Next()
}

func (o *Outlet[T]) ask() {
	if !o.asked {
		o.asked, o.feed.asked = true, append(o.feed.asked, o)
	}
}

// Feed returns the feed that the outlet draws on.
func (o *Outlet[T]) Feed() *Feed[T] { return o.feed }

// Opens implements Gate.
func (o *Outlet[T]) Opens(now time.Time) time.Time {
	if o.feed.token {
		return now
	}
	return Never
}

// Pass implements Gate.
func (o *Outlet[T]) Pass(time.Time) { o.feed.token = false }

func (o *Outlet[T]) String() string { return o.feed.Name }
