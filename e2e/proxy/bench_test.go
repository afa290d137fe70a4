package proxy

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// BenchmarkLatency reads one object from a real apiserver through each proxy in
// turn, over kept connections, and compares the medians. The target is for
// HTTP/1.1, which is all that kubectl proxy speaks. It has no TLS, and we do.
func BenchmarkLatency(b *testing.B) {
	c := cluster.New(b, cluster.Options{})
	check(scenario.Seed(b.Context(), must(kubernetes.NewForConfig(c.Admin())), "latency", 1))
	path := "/api/v1/namespaces/latency/configmaps/" + scenario.ObjectName(0)
	u := newUser(b, c.User())
	kubectl := u.start(u.command(tool(b, "kubectl"), "proxy", "--port=0"))
	http2 := u.startProxy().config
	http1 := rest.CopyConfig(http2)
	http1.NextProtos = []string{"http/1.1"}

	type route struct {
		name   string
		config *rest.Config
		client *http.Client
		times  []time.Duration
	}
	routes := []*route{
		{name: "kubectl", config: &rest.Config{Host: "http://" + strings.TrimPrefix(kubectl.line(), "Starting to serve on ")}},
		{name: "http1", config: http1},
		{name: "http2", config: http2},
		{name: "direct", config: c.User()},
	}
	for _, r := range routes {
		r.client = must(rest.HTTPClientFor(r.config))
	}
	for b.Loop() {
		for _, i := range rand.Perm(len(routes)) {
			r, begin := routes[i], time.Now()
			fetch(b, r.client, r.config.Host+path)
			r.times = append(r.times, time.Since(begin))
		}
	}
	median := map[string]float64{}
	for _, r := range routes {
		slices.Sort(r.times)
		median[r.name] = float64(r.times[len(r.times)/2].Microseconds())
		b.ReportMetric(median[r.name], r.name+"-µs")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median["http1"]/median["kubectl"], "http1/kubectl")
	b.ReportMetric(median["http2"]/median["kubectl"], "http2/kubectl")
	if ratio := median["http1"] / median["kubectl"]; ratio > 1.1 && b.N >= 100 {
		b.Errorf("latency is %.2f times kubectl proxy's, and the target is 1.1", ratio)
	}
}

// BenchmarkShim has one script call the real kubectl through its shim and by its full
// path, in turn, and compares the medians. The paced call includes the proxy's own hop.
// A simulated server answers.
func BenchmarkShim(b *testing.B) {
	u, kubectl := newUser(b, backend(b, func(http.ResponseWriter, *http.Request) {})), tool(b, "kubectl")
	u.env = append(u.env, "PATH="+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	script := u.start(u.command(headway, "run", "--", "sh", "-c", `while read program; do "$program" get --raw /api/v1/namespaces; echo $?; done`))
	times := map[string][]time.Duration{}
	for b.Loop() {
		for _, i := range rand.Perm(2) {
			program, begin := []string{"kubectl", kubectl}[i], time.Now()
			fmt.Fprintln(script.stdin, program)
			if status := script.line(); status != "0" {
				b.Fatalf("%s ended with %q: %s", program, status, &script.stderr)
			}
			times[program] = append(times[program], time.Since(begin))
		}
	}
	check(script.stdin.Close())
	if script.wait(); !strings.Contains(script.stderr.String(), fmt.Sprintf("list namespaces (%d)", b.N)) {
		b.Fatalf("each call through the shim should have been paced: %s", &script.stderr)
	}
	median := func(program string) float64 {
		return slices.Sorted(slices.Values(times[program]))[b.N/2].Seconds() * 1000
	}
	added := median("kubectl") - median(kubectl)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(kubectl), "direct-ms")
	b.ReportMetric(added, "added-ms")
	if added > 50 && b.N >= 20 {
		b.Errorf("a shim adds %.0f ms to a call, and the target is 50", added)
	}
}

// BenchmarkStreamMemory compares the proxy's peak memory after a 1 GiB list with
// that after a 32 MiB one. A simulated server makes them.
func BenchmarkStreamMemory(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("reads /proc")
	}
	p := newUser(b, backend(b, func(w http.ResponseWriter, r *http.Request) {
		block := make([]byte, 1<<20)
		for range must(strconv.Atoi(r.URL.Query().Get("mib"))) {
			must(w.Write(block))
		}
	})).startProxy()
	client := must(rest.HTTPClientFor(p.config))
	peakAfter := func(mib int64) float64 {
		if n := fetch(b, client, fmt.Sprintf("%s/api/v1/pods?mib=%d", p.config.Host, mib)); n != mib<<20 {
			b.Fatalf("got %d bytes of %d MiB", n, mib)
		}
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid)))
		return must(strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]), 64)) / 1024
	}
	small, large := peakAfter(32), 0.0
	b.SetBytes(1 << 30)
	for b.Loop() {
		large = peakAfter(1024)
	}
	b.ReportMetric(small, "MiB-after-32MiB")
	b.ReportMetric(large, "MiB-after-1GiB")
	if large > 1.5*small {
		b.Errorf("peak memory grew from %.0f to %.0f MiB", small, large)
	}
}

func fetch(b *testing.B, client *http.Client, url string) int64 {
	resp := must(client.Get(url))
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		b.Fatalf("%s: %s", url, resp.Status)
	}
	return must(io.Copy(io.Discard, resp.Body))
}
