package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"time"
)

// refresh is a listing in progress.
type refresh struct {
	listing
	done chan struct{}
	err  error // valid once done is closed
}

// Refresh waits for a listing that begins after the call, and returns its
// error. Concurrent calls share one. Refresh waits for its turn under
// [Options.Interval], but fails at once while the Cache is backing off from a
// failure or a throttle.
func (c *Cache[K, V]) Refresh(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for begun := c.begun; c.last.number <= begun; {
		if c.running == nil && c.pace.failure == nil {
			if wait := time.Until(c.pace.next); wait > 0 {
				if err := c.sleepLocked(ctx, wait); err != nil {
					return err
				}
				continue
			}
		}
		if err := c.awaitLocked(ctx, ReadOption{}); err != nil {
			return err
		}
	}
	return nil
}

// sleepLocked releases the lock while it sleeps.
func (c *Cache[K, V]) sleepLocked(ctx context.Context, d time.Duration) error {
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return gaveUp(ctx)
	}
}

// awaitLocked returns nil once a listing has succeeded: the running one, or one
// that it starts. It releases the lock while it waits.
func (c *Cache[K, V]) awaitLocked(ctx context.Context, opt ReadOption) error {
	if ctx.Err() != nil {
		return gaveUp(ctx)
	}
	c.startLocked(ctx)
	r := c.running
	if r == nil || opt.noWait {
		if c.pace.failure != nil {
			return c.pace.failure
		}
		return ErrPending
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return gaveUp(ctx)
	}
}

func gaveUp(ctx context.Context) error {
	return fmt.Errorf("cache: the caller stopped waiting for a listing: %w", withCause(ctx.Err(), context.Cause(ctx)))
}

// withCause returns an error that matches both of its arguments.
func withCause(err, cause error) error {
	switch {
	case cause == nil:
		return err
	case errors.Is(cause, err):
		return cause
	default:
		return fmt.Errorf("%w: %w", err, cause)
	}
}

// startLocked starts a listing if one is due and none is running.
func (c *Cache[K, V]) startLocked(ctx context.Context) {
	now := time.Now()
	if c.running != nil || !c.pace.take(now) {
		return
	}
	c.begun++
	c.running = &refresh{
		listing: listing{number: c.begun, began: now},
		done:    make(chan struct{}),
	}
	go c.run(context.WithoutCancel(ctx), c.running)
}

func (c *Cache[K, V]) run(ctx context.Context, r *refresh) {
	ctx, cancel := context.WithTimeout(ctx, c.opts.Timeout)
	defer cancel()

	var entries map[K]V
	err := errors.New("the list function exited its goroutine")
	defer func() {
		// No caller's recover can reach this goroutine.
		if p := recover(); p != nil {
			err = fmt.Errorf("the list function panicked: %v\n%s", p, debug.Stack())
		}
		c.finish(r, entries, err)
	}()

	var listed map[K]V
	listed, err = c.list(ctx)
	if ctx.Err() != nil {
		// Even without an error: a pager that stops when its context ends
		// returns what looks like a short, complete listing.
		err = fmt.Errorf("timed out after %v: %w", c.opts.Timeout, withCause(ctx.Err(), err))
	}
	if err == nil {
		entries = make(map[K]V, len(listed))
		maps.Copy(entries, listed)
	}
}

func (c *Cache[K, V]) finish(r *refresh, entries map[K]V, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(r.done)
	c.running = nil
	now := time.Now()
	if err != nil {
		r.err = fmt.Errorf("cache: the last listing failed: %w", err)
		c.pace.failed(now, r.err)
		return
	}
	c.pace.succeeded()

	c.keepWritesLocked(entries, r.listing)
	for key := range c.missed.byKey {
		if _, found := entries[key]; found {
			c.missed.remove(key)
		}
	}
	r.expires = now.Add(c.opts.TTL)
	c.entries, c.last = entries, r.listing
}
