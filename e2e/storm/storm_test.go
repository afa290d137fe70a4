package storm

import (
	"flag"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
)

var clients = flag.Int("clients", 400, "the size of the simulated fleet, a multiple of 50")

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func TestFleetRidesOutAnOutageWithoutAStorm(t *testing.T) {
	const outage = 5 * time.Minute
	// Neither client-go nor the model tells a Node from a Pod, so one stock run stands for both.
	storms := []storm{{resource: "nodes"}, {resource: "nodes", paced: true}, {resource: "pods", paced: true}}
	results := make([]result, len(storms))
	t.Run("run", func(t *testing.T) {
		for i, s := range storms {
			s.clients, s.before, s.outage, s.after = *clients, 2*period, outage, 4*period
			t.Run(s.String(), func(t *testing.T) {
				t.Parallel()
				results[i] = s.simulate(t)
			})
		}
	})
	if slices.Contains(results, result{}) {
		t.Skip("the comparison needs every run")
	}

	stock, demand := results[0], 2**clients*int(outage/period)
	if stock.rejected < 5*demand || stock.expiries == 0 || stock.recovery < 0 {
		t.Fatalf("the stock clients made no storm of %d writes, or never recovered", demand)
	}
	if served := stock.renewals + stock.reports; !within(served, demand/5, 0.05) {
		t.Fatalf("the server took %d of %d writes, want a fifth", served, demand)
	}
	for i, paced := range results[1:] {
		s := storms[i+1]
		if 10*paced.rejected > 7*stock.rejected {
			t.Errorf("%v: more than 70%% of the stock clients' rejections", s)
		}
		// Both fleets keep the server full, so they store as many renewals, and chance decides whose.
		if !within(max(paced.expiries, stock.expiries), stock.expiries, 0.15) || paced.expired > stock.expired+expiredNoise {
			t.Errorf("%v: more expired leases than the stock clients", s)
		}
		if paced.recovery < 0 || paced.recovery > stock.recovery+20*time.Second {
			t.Errorf("%v: recovered more than 20 s after the stock clients", s)
		}
	}
}

func within(got, want int, tolerance float64) bool {
	return float64(max(got-want, want-got)) <= tolerance*float64(want)
}

func BenchmarkFleetOf4000(b *testing.B) {
	rerun(b, "TestFleetRidesOutAnOutageWithoutAStorm", "-clients", "4000")
}

// rerun runs a test at another size, and prints its figures. It takes a process
// of its own, because only a test can have virtual time.
func rerun(b *testing.B, test string, flags ...string) {
	self, err := os.Executable()
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		cmd := exec.CommandContext(b.Context(), self, append([]string{"-test.v", "-test.run", "^" + test + "$"}, flags...)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		if err := cmd.Run(); err != nil {
			b.Fatal(err)
		}
	}
}
