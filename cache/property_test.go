package cache

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// The oracle keeps the whole history, and asks of each Absent and Found whether
// something in it justifies that answer.
func TestEveryAnswerHasEvidence(t *testing.T) {
	type evidence struct {
		step  int // when the listing began, or the write was made
		ended time.Time
		vms   map[int]int
	}
	const ttl = 20 * time.Second

	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			var (
				step      int
				vms       = map[int]int{}
				firstMiss = map[int]int{}
				writes    = map[int]evidence{}
				last      evidence
				outcome   = make(chan error)
			)
			c, err := New(func(context.Context) (map[int]int, error) {
				this := evidence{step: step, vms: maps.Clone(vms)}
				if err := <-outcome; err != nil {
					return nil, err
				}
				this.ended = time.Now()
				last = this
				return this.vms, nil
			}, Options{TTL: ttl, Timeout: 1000 * time.Hour, Lag: time.Nanosecond, MaxMissed: 3})
			if err != nil {
				t.Fatal(err)
			}
			defer close(outcome)

			for step = 1; step <= 200; step++ {
				key := rapid.IntRange(0, 4).Draw(t, "key")
				action := rapid.SampledFrom([]string{"get", "get", "get", "succeed", "sleep", "fail", "create", "destroy", "set", "delete"}).Draw(t, "action")
				switch action {
				case "succeed", "fail":
					select {
					case outcome <- map[string]error{"fail": errPage}[action]:
					default:
					}
				case "sleep":
					time.Sleep(6 * time.Second)
				case "create":
					vms[key] = step
				case "destroy":
					delete(vms, key)
				case "set":
					c.Set(key, step)
					writes[key] = evidence{step, time.Now(), map[int]int{key: step}}
					delete(firstMiss, key)
				case "delete":
					c.Delete(key)
					writes[key] = evidence{step, time.Now(), nil}
					firstMiss[key] = step
				case "get":
					newest := last
					if writes[key].step > last.step {
						newest = writes[key]
					}
					value, exists := newest.vms[key]
					fresh := time.Since(newest.ended) < ttl
					res, err := c.Get(context.Background(), key, NoWait())
					if (res.State == Unknown) != (err != nil) {
						t.Fatalf("%v with error %v", res.State, err)
					}
					if (res.State == Found) != (exists && fresh) || res.State == Found && res.Value != value {
						t.Fatalf("got %+v from %+v", res, newest)
					}
					missed := firstMiss[key]
					if res.State == Absent && (exists || !fresh || missed == 0 || last.step < missed) {
						t.Fatalf("absent from %+v, first missed at step %d", newest, missed)
					}
					if res.State == Unknown && missed == 0 {
						firstMiss[key] = step
					}
				}
				synctest.Wait()
				time.Sleep(time.Nanosecond) // This API doesn't lag.
			}
		})
	})
}
