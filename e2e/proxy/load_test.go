package proxy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// TestOnASmallServer shares a server that takes 10 writes at a time.
func TestOnASmallServer(t *testing.T) {
	c := cluster.New(t, cluster.Options{Small: true})
	t.Run("TwentyParallelApplies", func(t *testing.T) { testParallelApplies(t, c) })
	t.Run("UnmodifiedControllerKeepsItsLease", func(t *testing.T) { testLease(t, c) })
}

// rejections returns how many 429s the server itself has counted.
func rejections(ctx context.Context, admin kubernetes.Interface) (n int) {
	metrics := must(admin.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx))
	for _, m := range regexp.MustCompile(`(?m)^apiserver_request_terminations_total\{code="429".*\} (\S+)$`).FindAllSubmatch(metrics, -1) {
		n += int(must(strconv.ParseFloat(string(m[1]), 64)))
	}
	return n
}

// slowNamespace makes a namespace whose ConfigMap writes take delay. Without that
// the clients, which share the server's CPUs, would be too slow to fill it.
func slowNamespace(t *testing.T, admin kubernetes.Interface, namespace string, delay time.Duration) {
	check(scenario.Seed(t.Context(), admin, namespace, 0))
	hook := must(scenario.StartWebhook(t.Context(), admin, namespace, "configmaps", scenario.Delay(delay)))
	t.Cleanup(func() { hook.Close() })
}

func testParallelApplies(t *testing.T, c *cluster.Cluster) {
	const namespace, processes, objects = "applies", 20, 20
	kubectl, admin := tool(t, "kubectl"), must(kubernetes.NewForConfig(c.Admin()))
	// Each process then writes for 4 s, so they overlap however slowly they start.
	slowNamespace(t, admin, namespace, 200*time.Millisecond)
	u := newUser(t, c.User())

	u.env = append(u.env, "PATH="+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	// Each kubectl waits for its manifest until all have been started.
	script := u.write("apply.sh", fmt.Sprintf(`#!/bin/sh
for i in $(seq %d); do
  { while [ ! -e "$1.go" ]; do sleep 0.1; done; cat "$1-$i.yaml"; } | kubectl apply --server-side --validate=false -f - >/dev/null || echo failed &
done
sleep 2; touch "$1.go"; wait
`, processes))
	apply := func(name string, prefix ...string) (rejected int, r result) {
		for i := range processes {
			var manifest strings.Builder
			for j := range objects {
				manifest.WriteString(configMap(namespace, fmt.Sprintf("%s-%d-%d", name, i, j), "value"))
			}
			u.write(fmt.Sprintf("%s-%d.yaml", name, i+1), manifest.String())
		}
		before, begin := rejections(t.Context(), admin), time.Now()
		r = u.run(append(prefix, script, name)...)
		rejected = rejections(t.Context(), admin) - before
		t.Logf("%s: %d 429s, %d of %d applies failed, %v\n%s", name, rejected, strings.Count(r.Stdout, "failed"), processes, time.Since(begin).Round(100*time.Millisecond), r.Stderr)
		return rejected, r
	}
	direct, _ := apply("direct")
	before := must(scenario.CountObjects(t.Context(), admin, namespace))
	paced, r := apply("paced", headway, "run", "--")
	failed := strings.Count(r.Stdout, "failed")
	if !regexp.MustCompile(fmt.Sprintf(`configmaps \(%d\)`, processes*objects)).MatchString(r.Stderr) {
		t.Errorf("one summary should count the writes of every kubectl:\n%s", r.Stderr)
	}
	if made := must(scenario.CountObjects(t.Context(), admin, namespace)) - before; failed > 0 || made != processes*objects {
		t.Errorf("through the proxy %d applies failed, and %d objects were made", failed, made)
	}
	// The proxy needs a few rejections to learn the capacity, and the server decides how many.
	if direct < 10 || paced >= direct {
		t.Errorf("%d 429s through the proxy and %d directly, want fewer", paced, direct)
	}
}

func testLease(t *testing.T, c *cluster.Cluster) {
	const namespace, workers = "controller", 200
	admin := must(kubernetes.NewForConfig(c.Admin()))
	slowNamespace(t, admin, namespace, 200*time.Millisecond)

	// A renewal may take 5 s, which a busy machine alone doesn't use up.
	timings := scenario.Timings{Lease: 7 * time.Second, Renew: 5 * time.Second, Retry: 500 * time.Millisecond}
	// The controller is stock client-go, with its limiter off and always work to do.
	control := func(cfg *rest.Config, atMost time.Duration) (scenario.Leadership, time.Duration) {
		cfg.QPS = -1
		client := must(kubernetes.NewForConfig(cfg))
		leader := must(scenario.Elect(t.Context(), client, namespace, timings))
		ctx, cancel := context.WithTimeout(t.Context(), atMost)
		var work sync.WaitGroup
		create, begin := scenario.Creates(client, namespace), time.Now()
		for i := range workers {
			work.Go(func() {
				time.Sleep(time.Duration(i) * time.Second / workers)
				for ctx.Err() == nil {
					_ = create(ctx, i) // A controller would queue it again.
				}
			})
		}
		select {
		case <-leader.Lost():
		case <-ctx.Done():
		}
		outcome, elapsed := leader.Stop(), time.Since(begin)
		cancel()
		work.Wait()
		return outcome, elapsed
	}
	direct, lostAfter := control(c.User(), time.Minute)
	if direct.Kept {
		t.Fatalf("the stock controller kept its lease for %v, so this shows nothing", lostAfter)
	}
	before := must(scenario.CountObjects(t.Context(), admin, namespace))
	paced, elapsed := control(newUser(t, c.User()).startProxy().config, max(2*lostAfter, 8*time.Second))
	made := must(scenario.CountObjects(t.Context(), admin, namespace)) - before
	t.Logf("directly: lost after %v; through the proxy: %+v and %d objects in %v", lostAfter, paced, made, elapsed)
	if !paced.Kept || made == 0 {
		t.Error("the controller lost its lease through the proxy, or did no work")
	}
}
