package simulator

import (
	"math/rand/v2"
	"time"
)

// A Quota is a token bucket. The zero value has no limit.
type Quota struct{ Size, PerSecond float64 }

// Route53 is an account's bucket, from "Throttling of API requests" in its developer guide.
func Route53() Quota { return Quota{50, 10} }

// EC2Reads is the bucket of a filtered Describe action, from "Request throttling for
// the Amazon EC2 API".
func EC2Reads() Quota { return Quota{100, 20} }

// ARMReads is a principal's bucket in a subscription, from "Understand how Azure
// Resource Manager throttles requests".
func ARMReads() Quota { return Quota{250, 25} }

// Least returns the least time that the quota allows for so many calls.
func (q Quota) Least(calls int) time.Duration {
	return seconds(max(float64(calls)-q.Size, 0) / q.PerSecond)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

type bucket struct {
	tokens        float64
	at, neighbour time.Time // of the last refill, and of the neighbour's next call
}

func (b *bucket) take(q Quota, now time.Time) bool {
	b.tokens, b.at = min(b.tokens+now.Sub(b.at).Seconds()*q.PerSecond, q.Size), now
	if b.tokens < 1 {
		return false
	}
	b.tokens--
	return true
}

// charge takes a call through the quota, in the middle of its round trip. It returns
// what is left. write names what the call creates, if anything.
func (c *Cloud) charge(write string) (left float64, ok bool) {
	travel := func() { time.Sleep(time.Duration(float64(c.options.Latency) * (0.25 + rand.Float64()/2))) }
	travel()
	defer travel()
	c.mu.Lock()
	defer c.mu.Unlock()
	now, q, b := time.Now(), c.options.Quota, &c.bucket
	if c.counts.First.IsZero() {
		c.counts.First, *b = now, bucket{q.Size, now, now}
	}
	for rate := c.options.Neighbour * q.PerSecond; rate > 0 && b.neighbour.Before(now); {
		b.take(q, b.neighbour)
		b.neighbour = b.neighbour.Add(seconds(rand.ExpFloat64() / rate))
	}
	if c.counts.Last = now; q.Size > 0 && !b.take(q, now) {
		c.counts.Throttled++
		return b.tokens, false
	}
	c.counts.Served++
	if write != "" {
		if c.writes[write]++; c.writes[write] == 2 {
			c.counts.Doubled++
		}
	}
	return b.tokens, true
}
