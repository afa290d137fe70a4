package limit

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// The files in testdata are the law's specification. testdata/README.md has their syntax.

func TestScenarios(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("no scenarios")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			// Only differences of time matter.
			a, b := play(t, file, time.Unix(0, 0)), play(t, file, time.Unix(1e9, 123_456_789))
			if a.limits() != b.limits() {
				t.Errorf("the start changed the limits from %v to %v", a.limits(), b.limits())
			}
		})
	}
}

func play(t *testing.T, file string, start time.Time) *world {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(start)
	for i, line := range strings.Split(string(text), "\n") {
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			if err := w.do(words[0], words[1:]); err != nil {
				t.Errorf("%s:%d: %s: %v", file, i+1, line, err)
			}
		}
	}
	return w
}

// A world is a Law between some workers and a server.
type world struct {
	law    Law
	op     Operation
	now    time.Time
	chance *rand.Rand
	trace  []string

	// Settings, by the names in the files.
	numbers map[string]float64
	times   map[string]time.Duration

	flying             []flight
	coreFree           time.Time
	backlog            bool
	accepted           float64 // of those in flight
	served, rejections float64
}

type flight struct {
	ticket   Ticket
	answered time.Time
	kind     Kind
}

func newWorld(start time.Time) *world {
	w := &world{
		law: New(start), op: Operation{Name: "operation"}, now: start, chance: rand.New(rand.NewPCG(1, 2)),
		numbers: map[string]float64{"workers": 0, "capacity": 1e9, "flaky": 0, "burst": 0, "beyond-stock": 0},
		times:   map[string]time.Duration{"trip": time.Millisecond, "work": 0, "delay": 0, "deadline": 0, "late": 0},
	}
	w.law.Configure(Settings{Max: 1000, Target: 150 * time.Millisecond, Trace: func(c Change) {
		w.trace = append(w.trace, c.Part+":"+string(cmp.Or(c.To, "unknown")))
	}})
	return w
}

func (w *world) do(command string, args []string) error {
	switch command {
	case "set":
		return w.set(args)
	case "run":
		length, err := time.ParseDuration(args[0])
		w.run(length)
		return err
	case "renew":
		latency, err := time.ParseDuration(args[0])
		w.step(Event{Kind: Renewed, Ticket: Ticket{Sent: w.now.Add(-latency)}})
		return err
	case "shut-out":
		latency, err := time.ParseDuration(args[0])
		w.step(Event{Kind: LeaseRejected, Again: true, Ticket: Ticket{Sent: w.now.Add(-latency)}})
		return err
	case "want":
		return w.want(args[0], args[1:])
	default:
		return fmt.Errorf("unknown command")
	}
}

func (w *world) set(pairs []string) (err error) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if _, ok := w.times[name]; ok {
			w.times[name], err = time.ParseDuration(value)
		} else if _, ok := w.numbers[name]; ok {
			w.numbers[name], err = strconv.ParseFloat(value, 64)
		} else {
			err = fmt.Errorf("unknown setting %s", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *world) want(what string, args []string) error {
	if what == "changes" {
		rest := w.trace
		for _, change := range args {
			i := slices.Index(rest, change)
			if i < 0 {
				return fmt.Errorf("the changes were %v", w.trace[:min(len(w.trace), 20)])
			}
			rest = rest[i+1:]
		}
		return nil
	}
	limits := w.limits()
	got, known := map[string]float64{
		"seats": float64(limits[0]), "headroom": float64(limits[1]), "served": w.served, "rejected": w.rejections,
	}[what]
	var low, high float64
	if _, err := fmt.Sscanf(strings.Join(args, " "), "%g to %g", &low, &high); err != nil || !known {
		return fmt.Errorf("can't read the line: %v", err)
	}
	if got < low || got > high {
		return fmt.Errorf("got %v", got)
	}
	return nil
}

// limits returns the seats and the headroom that the operation has.
func (w *world) limits() [2]int {
	l := w.law.Limits(&w.op)
	return [2]int{min(l.Seats, l.OwnSeats), min(l.Headroom, l.OwnHeadroom)}
}

func (w *world) step(e Event) {
	e.At, e.InFlight, e.OwnInFlight = w.now, len(w.flying), len(w.flying)
	if w.backlog {
		e.Waiting = max(int(w.numbers["workers"])-len(w.flying), 1)
	}
	w.law.Step(&e)
}

func (w *world) arrive() {
	e := Event{Kind: Arrived, Operation: &w.op, Burst: int(w.numbers["burst"])}
	if w.times["deadline"] > 0 {
		e.Deadline = w.now.Add(w.times["deadline"])
	}
	w.step(e)
}

func (w *world) run(length time.Duration) {
	w.served, w.rejections, w.trace = 0, 0, nil
	if w.numbers["workers"] > 0 {
		w.arrive()
	}
	for end := w.now.Add(length); ; {
		w.send()
		next, answer := end, -1
		for i, f := range w.flying {
			if f.answered.Before(next) {
				next, answer = f.answered, i
			}
		}
		wake := w.law.Limits(nil).Wake
		switch late := w.times["late"]; {
		case !wake.IsZero() && wake.Add(late).Before(next):
			w.now = wake.Add(late)
			w.step(Event{Kind: Timer, Late: late})
		case answer >= 0:
			w.now = next
			w.answer(answer)
		default:
			w.now = end
			return
		}
	}
}

func (w *world) send() {
	workers := int(w.numbers["workers"])
	if w.numbers["beyond-stock"] > 0 {
		workers = min(workers, max(w.limits()[1], int(w.numbers["burst"])/2))
	}
	for len(w.flying) < min(workers, w.limits()[0]) {
		f := flight{w.law.Ticket(w.now, &w.op, len(w.flying)+1), w.now.Add(w.times["trip"]), Rejected}
		if w.accepted < w.numbers["capacity"] && w.chance.Float64() >= w.numbers["flaky"] {
			w.accepted++
			w.coreFree = w.now.Add(max(w.coreFree.Sub(w.now), 0) + w.times["work"])
			f.answered, f.kind = w.coreFree.Add(w.times["trip"]+w.times["delay"]), Served
		}
		w.flying = append(w.flying, f)
	}
	if backlog := len(w.flying) < workers; backlog != w.backlog {
		w.backlog = backlog
		w.step(Event{Kind: Backlog})
	}
}

func (w *world) answer(i int) {
	f := w.flying[i]
	w.step(Event{Kind: f.kind, Operation: &w.op, Ticket: f.ticket, RetryAfter: time.Second})
	w.flying = slices.Delete(w.flying, i, i+1)
	if f.kind == Rejected {
		w.rejections++
		return
	}
	w.served++
	w.accepted--
	w.arrive()
}
