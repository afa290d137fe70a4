//go:build unix

package cloudproxy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/headway/headway/e2e/cloudproxy/simulator"
)

// A load is a script that waits on a quota, and so can run beside another.
type load struct {
	simulator.Options
	programs []string
	script   string
	// prepare and check, if set, run before and after the script.
	prepare, check func(*shell)
}

func on(quota simulator.Quota) simulator.Options {
	return simulator.Options{Quota: quota, Latency: 50 * time.Millisecond}
}

// compare runs the load directly and paced at the same time, each on a cloud of its own.
func (l load) compare(b *testing.B) {
	for b.Loop() {
		var direct, paced result
		first, second := newShell(b, l.Options, l.programs...), newShell(b, l.Options)
		if l.prepare != nil {
			l.prepare(first)
			l.prepare(second)
		}
		var beside sync.WaitGroup
		beside.Go(func() { direct = first.direct(l.script) })
		paced = second.paced(l.script)
		// Beside a busy neighbour, a client's own back-off can last for a quarter of an hour.
		late := time.AfterFunc(2*time.Minute, first.cutOff)
		if beside.Wait(); !late.Stop() {
			b.ReportMetric(1, "direct-cut-off") // Its figures are then lower bounds.
		}
		if l.check != nil {
			l.check(second)
		}
		if paced.Served == 0 {
			b.Fatalf("no call was served:\n%s", paced.output)
		}
		if testing.Verbose() {
			fmt.Print(paced.output[max(len(paced.output)-1500, 0):])
		}

		for name, r := range map[string]result{"direct": direct, "paced": paced} {
			b.ReportMetric(float64(r.failed), name+"-failed")
			b.ReportMetric(float64(r.Throttled), name+"-throttles")
			b.ReportMetric(r.took().Seconds(), name+"-s")
			if r.Doubled > 0 {
				b.ReportMetric(float64(r.Doubled), name+"-doubled")
			}
		}
		if paced.Doubled > 0 {
			b.Errorf("%d writes were done twice", paced.Doubled)
		}
		b.ReportMetric(float64(paced.Served), "calls")
		b.ReportMetric(100*float64(paced.Throttled)/float64(paced.Served), "throttles/100")
		if l.Neighbour == 0 {
			b.ReportMetric(paced.took().Seconds()/l.Quota.Least(paced.Served).Seconds(), "paced/least")
		}
		if direct.failed == 0 {
			b.ReportMetric(paced.took().Seconds()/direct.took().Seconds(), "paced/direct")
		}
	}
}

func boto3Load(quota simulator.Quota, settings, kind string, calls int) load {
	return load{Options: on(quota), programs: []string{"python-boto3"}, script: "export " + settings + "; " + boto3(kind, calls, 50)}
}

// patient is the setting under which boto3 alone fails nothing.
const patient = "AWS_RETRY_MODE=adaptive AWS_MAX_ATTEMPTS=25"

// The target is no failed call, at most 1.1 times the least time, and at most 15
// throttles for 100 calls. BenchmarkEightCLIs has the same.
func BenchmarkBoto3(b *testing.B) {
	for _, mode := range []string{"legacy", "standard", "adaptive"} {
		b.Run(mode, boto3Load(simulator.Route53(), "AWS_RETRY_MODE="+mode, "records", 600).compare)
	}
	b.Run("patient", boto3Load(simulator.Route53(), patient, "records", 600).compare)
	b.Run("ec2", boto3Load(simulator.EC2Reads(), "AWS_RETRY_MODE=standard", "instances", 1000).compare)
	// Route 53's former limit has next to no burst.
	b.Run("five-a-second", boto3Load(simulator.Quota{Size: 5, PerSecond: 5}, "AWS_RETRY_MODE=standard", "records", 300).compare)
}

// together runs n copies of a command at once, and counts those that fail.
func together(n int, command string) string {
	return fmt.Sprintf(`for i in $(seq %d); do %s >/dev/null || echo failed=1 & done; wait`, n, command)
}

func BenchmarkEightCLIs(b *testing.B) {
	l := load{Options: on(simulator.Route53()), programs: []string{"aws"}, script: together(8, "aws route53 list-resource-record-sets --hosted-zone-id Z$i")}
	l.Pages = 75
	l.compare(b)
}

func tenth(q simulator.Quota) simulator.Quota {
	return simulator.Quota{Size: q.Size / 10, PerSecond: q.PerSecond / 10}
}

func BenchmarkAz(b *testing.B) {
	l := load{
		Options: on(tenth(simulator.ARMReads())), programs: []string{"az"},
		script: `az login --service-principal -u "$ARM_CLIENT_ID" -p fake --tenant "$ARM_TENANT_ID" >/dev/null; ` + together(4, "az group list"),
	}
	l.Pages = 40
	l.compare(b)
}

// tofuLoad applies a configuration that makes so many reads. Each error counts as a failure.
func tofuLoad(provider string, quota simulator.Quota, reads int) load {
	program := "terraform-provider-" + provider
	return load{
		Options: on(quota), programs: []string{"tofu", program},
		script: fmt.Sprintf(`cp "$TESTDATA/%s.tf" .
			tofu apply -auto-approve -no-color -parallelism=50 -var reads=%d >log 2>&1 || tail -n 20 log
			echo "failed=$(grep -c '^Error' log)"`, provider, reads),
		prepare: func(s *shell) {
			// An override spares "tofu init", which would hash a provider of a gigabyte.
			path, _ := exec.LookPath(program)
			s.write(".tofurc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"hashicorp/%s\" = %q\n }\n}\n", provider, filepath.Dir(path)))
		},
		check: func(s *shell) {
			state, err := os.ReadFile(filepath.Join(s.home, "terraform.tfstate"))
			if found := regexp.MustCompile(`(?i)headway|127\.0\.0\.1|\.pem|proxy`).Find(state); err != nil || found != nil {
				s.tb.Errorf("the state holds %q, or can't be read: %v", found, err)
			}
		},
	}
}

func BenchmarkTofuAWS(b *testing.B) { tofuLoad("aws", simulator.Route53(), 600).compare(b) }

// The target is no throttle on the published quota, and no failed call on a tenth of it.
func BenchmarkTofuAzure(b *testing.B) {
	b.Run("published", tofuLoad("azurerm", simulator.ARMReads(), 1000).compare)
	b.Run("tenth", tofuLoad("azurerm", tenth(simulator.ARMReads()), 200).compare)
}

// The target is at most 1.15 times the direct time, where the direct run fails nothing.
func BenchmarkNeighbour(b *testing.B) {
	for _, client := range []struct {
		name string
		load
	}{
		{"boto3", boto3Load(simulator.Route53(), patient, "records", 300)},
		{"aws", tofuLoad("aws", simulator.Route53(), 300)},
		{"azurerm", tofuLoad("azurerm", simulator.ARMReads(), 1000)},
	} {
		for _, percent := range []int{50, 100, 200} {
			client.Neighbour = float64(percent) / 100
			b.Run(fmt.Sprintf("%s-%d", client.name, percent), client.compare)
		}
	}
}

// The target is that no write is done twice. The queue is a second long, and boto3
// times out before the proxy's first "100 Continue". The quota is made up.
func BenchmarkWrites(b *testing.B) {
	load{
		Options: on(simulator.Quota{Size: 50, PerSecond: 50}), programs: []string{"python-boto3"},
		script: "export AWS_RETRY_MODE=legacy AWS_MAX_ATTEMPTS=10; " + boto3("gateways", 10_000, 50) + " 0.4",
	}.compare(b)
}
