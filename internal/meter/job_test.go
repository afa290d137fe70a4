package meter

import (
	"container/heap"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 10, "how many times to run each job")

func median(sorted []float64) float64 { return sorted[len(sorted)/2] }

// high returns the 95th percentile.
func high(sorted []float64) float64 { return sorted[(len(sorted)*95-1)/100] }

// A job is a simulated program: workers share some calls, and retry each until it is served.
type job struct {
	calls, workers  int
	size, perSecond float64 // of the server's token bucket
	// neighbour is the part of the refill that another client asks for, at random times or evenly.
	neighbour float64
	even      bool
	jitter    time.Duration // added at random to the 50 ms round trip
}

type event struct {
	at time.Time
	do func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at.Before(e[j].at) }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// run returns the job's seconds and rejections. Paced, it has a Rate, a slow start
// and the Pacer's default back-off. Otherwise it backs off as AWS's SDKs do.
func (j job) run(seed uint64, paced bool) (took, rejected float64) {
	var (
		chance, start  = rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
		now, allow     = start, tokenBucket(j.size, j.perSecond)
		agenda         events
		rate           Rate
		slow           = SlowStart{Burst: 8, Patience: 250 * time.Millisecond}
		queue          []int // the attempts that each waiting call has made
		flying, done   int
		begun          = j.workers
		wakeAt         time.Time
		neighbour, ask func()
	)
	after := func(d time.Duration, do func()) { heap.Push(&agenda, event{now.Add(d), do}) }
	neighbour = func() {
		gap := chance.ExpFloat64()
		if allow(now); j.even {
			gap = 0.5 + chance.Float64()
		}
		after(seconds(gap/(j.neighbour*j.perSecond)), neighbour)
	}
	answer := func(sent time.Time, attempts int, ok bool) {
		if flying--; ok {
			rate.Served(now, sent)
			slow.Served(flying + 1)
			if done++; begun < j.calls {
				begun, queue = begun+1, append(queue, 0)
			}
			return
		}
		rejected++
		rate.Rejected(now, sent)
		wait := min(chance.Float64()*math.Exp2(float64(attempts-1)), 20)
		if paced {
			wait = min(math.Exp2(float64(attempts-2)), 5) * (2 + chance.Float64()) / 3
		}
		after(seconds(wait), func() { queue = slices.Insert(queue, 0, attempts) })
	}
	ask = func() {
		for len(queue) > 0 {
			if at := later(rate.Opens(), slow.Opens(flying)); paced && at.After(now) {
				if !at.Equal(wakeAt) {
					wakeAt = at
					after(at.Sub(now), func() {})
				}
				return
			}
			sent, attempts := now, queue[0]+1
			queue, flying = queue[1:], flying+1
			rate.Sent(now)
			slow.Sent(now, flying)
			after(25*time.Millisecond+time.Duration(chance.Float64()*float64(j.jitter)), func() {
				ok := allow(now)
				after(25*time.Millisecond, func() { answer(sent, attempts, ok) })
			})
		}
	}
	if queue = make([]int, j.workers); j.neighbour > 0 {
		neighbour()
	}
	for ask(); done < j.calls && now.Sub(start) < time.Hour; ask() {
		next := heap.Pop(&agenda).(event)
		now = next.at
		next.do()
	}
	return now.Sub(start).Seconds(), rejected
}

// sample returns the job's seconds and rejections for each of many seeds, in order of size.
func (j job) sample(paced bool) (took, rejected []float64) {
	for seed := range *seeds {
		t, r := j.run(seed, paced)
		took, rejected = append(took, t), append(rejected, r)
	}
	slices.Sort(took)
	slices.Sort(rejected)
	return took, rejected
}

func TestAJobAloneIsNearlyAsFastAsPossibleAndRarelyRejected(t *testing.T) {
	for _, j := range []job{
		{calls: 300, workers: 50, size: 5, perSecond: 5}, {calls: 200, workers: 8, size: 5, perSecond: 5},
		{calls: 300, workers: 1, size: 5, perSecond: 2}, {calls: 500, workers: 50, size: 50, perSecond: 10},
		{calls: 1000, workers: 50, size: 100, perSecond: 20}, {calls: 300, workers: 10, size: 50, perSecond: 0.5},
		{calls: 2000, workers: 200, size: 100, perSecond: 100},
	} {
		for _, j.jitter = range []time.Duration{10 * time.Millisecond, 200 * time.Millisecond} {
			took, rejected := j.sample(true)
			least, per100 := (float64(j.calls)-j.size)/j.perSecond, 100/float64(j.calls)
			report := fmt.Sprintf("%+v: %.2f times the least time and %.0f rejections in 100 calls; the 95th percentiles are %.2f and %.0f",
				j, median(took)/least, median(rejected)*per100, high(took)/least, high(rejected)*per100)
			count, most := high(rejected), 15.0
			if j.jitter.Seconds()*j.perSecond > 1 {
				count, most = median(rejected), 22 // Requests overtake each other, and arrive in bunches.
			}
			if t.Log(report); high(took) > 1.1*least || count*per100 > most {
				t.Errorf("want at most 1.1 and %v", most)
			}
		}
	}
}

func TestAJobBesideANeighbourIsAsFastAsAStockOne(t *testing.T) {
	for _, j := range []job{
		{calls: 200, workers: 10, size: 5, perSecond: 5, jitter: 200 * time.Millisecond},
		{calls: 200, workers: 1, size: 5, perSecond: 5, jitter: 10 * time.Millisecond},
		{calls: 300, workers: 50, size: 5, perSecond: 5, jitter: 10 * time.Millisecond},
		{calls: 1000, workers: 50, size: 5, perSecond: 5, jitter: 10 * time.Millisecond, even: true},
		{calls: 1000, workers: 50, size: 100, perSecond: 20, jitter: 10 * time.Millisecond},
		{calls: 1500, workers: 200, size: 100, perSecond: 20, jitter: 10 * time.Millisecond, even: true},
	} {
		for _, j.neighbour = range []float64{0.5, 1, 2} {
			stock, stockRejected := j.sample(false)
			took, rejected := j.sample(true)
			t.Logf("%+v: %.2f times the stock time (95th percentile %.2f), %.1f times its rejections", j, median(took)/median(stock), high(took)/high(stock), median(rejected)/median(stockRejected))
			if median(took) > 1.15*median(stock) {
				t.Error("want a median of at most 1.15")
			}
		}
	}
}
