//go:build linux

package quota

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

const (
	fleetSize  = 8
	fleetRate  = 80
	fleetBurst = 8
	// A process can be late with one slot, one token and the sends of its two workers.
	lateSends = 4
)

func TestMain(m *testing.M) {
	if url := os.Getenv("QUOTA_TEST_URL"); url != "" {
		if err := member(url); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
}

// skewed lets a Quota live on a clock that is wrong.
type skewed struct {
	*Quota
	by time.Duration
}

func (s skewed) Pause(key headway.PauseKey, until time.Time) { s.Quota.Pause(key, until.Add(s.by)) }
func (s skewed) PausedUntil(key headway.PauseKey) time.Time {
	return s.Quota.PausedUntil(key).Add(-s.by)
}

// member is one process of a fleet. It answers each line of its input with a number.
func member(url string) error {
	skew, err := time.ParseDuration(os.Getenv("QUOTA_TEST_SKEW"))
	if err != nil {
		return err
	}
	q, err := start(Options{URL: url, Name: "q", Rate: fleetRate, Burst: fleetBurst, Timeout: 2 * time.Second, Logger: silent()},
		func() time.Time { return time.Now().Add(skew) })
	if err != nil {
		return err
	}
	pacer, err := headway.New(headway.Policy{}, headway.WithSharedQuota(skewed{q, skew}), headway.WithLogger(logr.Discard()))
	if err != nil {
		return err
	}
	ctx := context.Background()
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		var answer int64
		switch in.Text() {
		case "members":
			q.mu.Lock()
			if q.err == nil {
				answer = int64(q.members)
			}
			q.mu.Unlock()
		case "work":
			for range 2 {
				go func() {
					for pacer.Do(ctx, listVMs, func(headway.Attempt) headway.Answer {
						fmt.Println("sent", time.Now().UnixNano())
						return headway.Answer{}
					}) == nil {
					}
					fmt.Println("failed 0")
				}()
			}
		case "critical":
			answer = -1
			_ = pacer.Do(headway.WithClass(ctx, headway.Critical), listVMs, func(a headway.Attempt) headway.Answer {
				answer = int64(a.Waited)
				return headway.Answer{}
			})
		case "throttle":
			_ = pacer.Do(ctx, listVMs, throttled)
		case "paused":
			if until, ok := headway.Throttled(pacer.Do(ctx, listVMs, served)); ok {
				answer = int64(time.Until(until).Round(time.Minute) / time.Minute)
			}
		}
		fmt.Println("answer", answer)
	}
	return nil
}

type process struct {
	t       testing.TB
	in      io.Writer
	answers chan int64
	kill    func()

	mu   sync.Mutex
	sent []time.Time
}

func spawn(t testing.TB, s *server, skew time.Duration) *process {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), "QUOTA_TEST_URL="+s.url(), "QUOTA_TEST_SKEW="+skew.String(), "GORACE=halt_on_error=1"), os.Stderr
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	p := &process{t: t, in: in, answers: make(chan int64, 1)}
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(p.answers)
		for lines := bufio.NewScanner(out); lines.Scan(); {
			var kind string
			var n int64
			_, _ = fmt.Sscan(lines.Text(), &kind, &n)
			switch kind {
			case "answer":
				p.answers <- n
			case "sent":
				p.mu.Lock()
				p.sent = append(p.sent, time.Unix(0, n))
				p.mu.Unlock()
			default:
				t.Error("a request failed")
			}
		}
	})
	p.kill = func() {
		_ = cmd.Process.Kill()
		reading.Wait()
		_ = cmd.Wait()
	}
	t.Cleanup(p.kill)
	return p
}

func (p *process) ask(what string) int64 {
	_, err := fmt.Fprintln(p.in, what)
	must(p.t, err)
	answer, ok := <-p.answers
	if !ok {
		p.t.Fatal("a process died")
	}
	return answer
}

type fleet []*process

// newFleet starts processes whose clocks are hours apart.
func newFleet(t testing.TB, s *server) (f fleet) {
	for i := range fleetSize {
		f = append(f, spawn(t, s, time.Duration(i-fleetSize/2)*time.Hour))
	}
	f.until("members", fleetSize)
	return f
}

func (f fleet) until(what string, want int64) {
	for _, p := range f {
		eventually(p.t, fmt.Sprint(what, " is ", want), func() bool { return p.ask(what) == want })
	}
}

func (f fleet) since(from time.Time) (sent []time.Time) {
	for _, p := range f {
		p.mu.Lock()
		sent = append(sent, p.sent...)
		p.mu.Unlock()
	}
	slices.SortFunc(sent, time.Time.Compare)
	return slices.DeleteFunc(sent, from.After)
}

// within checks every stretch of time, not only the whole run.
func within(t testing.TB, sent []time.Time, rate float64, extra int) {
	t.Helper()
	for i := range sent {
		for j := i; j < len(sent); j++ {
			if d := sent[j].Sub(sent[i]); float64(j-i+1) > rate*d.Seconds()+float64(extra) {
				t.Fatalf("%d requests in %v, want at most %g a second and %d more", j-i+1, d, rate, extra)
			}
		}
	}
}

// run returns the part of the rate that n requests used, and the least that a
// process got of its fair share.
func (f fleet) run(t testing.TB, n int) (used, least float64) {
	f.until("work", 0)
	from := time.Now()
	eventually(t, "the work is done", func() bool { return len(f.since(from)) >= n })
	for _, p := range f {
		p.kill()
	}
	within(t, f.since(time.Time{}), fleetRate, fleetBurst+lateSends*fleetSize)
	sent, least := f.since(from), 1.0
	for _, p := range f {
		least = min(least, float64(len(fleet{p}.since(from))*fleetSize)/float64(len(sent)))
	}
	return float64(len(sent)-1) / sent[len(sent)-1].Sub(sent[0]).Seconds() / fleetRate, least
}

func TestProcessesShareTheRateFairly(t *testing.T) {
	used, least := newFleet(t, newServer(t)).run(t, 3*fleetRate)
	t.Logf("used %.3f of the rate; the least share was %.3f of a fair one", used, least)
	if least < 0.5 {
		t.Error("want at least half of a fair share")
	}
}

func BenchmarkFleet(b *testing.B) {
	for b.Loop() {
		used, least := newFleet(b, newServer(b)).run(b, 10*fleetRate)
		b.ReportMetric(100*used, "%rate")
		b.ReportMetric(100*least, "%fair-share")
		if used < 0.9 {
			b.Errorf("used %.2f of the rate, want 0.9", used)
		}
	}
}

func TestPauseHoldsEveryProcessAndOneThatRestarts(t *testing.T) {
	s := newServer(t)
	f := newFleet(t, s)
	f.until("paused", 0)
	f[0].ask("throttle")
	f.until("paused", 3)
	f.until("critical", 0)
	for _, p := range f {
		p.kill()
	}
	if minutes := spawn(t, s, 24*time.Hour).ask("paused"); minutes != 3 {
		t.Errorf("the first request after a restart was paused for %d minutes, want 3", minutes)
	}
}

func TestStoreIsKilledRestartedAndFrozen(t *testing.T) {
	s := newServer(t)
	f := newFleet(t, s)
	f.until("work", 0)
	goesOn := func() {
		from := time.Now()
		for _, p := range f {
			if waited := p.ask("critical"); waited != 0 {
				t.Errorf("a Critical request waited %d ns", waited)
			}
		}
		for _, p := range f {
			eventually(t, "every process sends", func() bool { return len(fleet{p}.since(from)) >= 10 })
		}
	}
	outage := func(begin, end func()) {
		begin()
		goesOn()
		f.until("members", 0)
		from := time.Now()
		goesOn()
		for _, p := range f {
			within(t, fleet{p}.since(from), fleetRate/fleetSize, 1+lateSends)
		}
		end()
		f.until("members", fleetSize)
		goesOn()
	}
	goesOn()
	outage(s.kill, s.start)
	outage(func() { s.signal(syscall.SIGSTOP) }, func() { s.signal(syscall.SIGCONT) })
	within(t, f.since(time.Time{}), fleetRate, 2*fleetBurst+lateSends*fleetSize)
}
