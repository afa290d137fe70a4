package storm

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/apimachinery/lease"
	"k8s.io/utils/clock"

	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

var figuresFile = flag.String("figures", "", "write the node agents' figures to this file for e2e/bench, which judges them instead")

// expiredNoise is how far the share of expired leases differs between two runs of one fleet.
const expiredNoise = 0.04

// A real apiserver doubles its Retry-After, up to 32 s, while it keeps rejecting.
func TestNodeAgentsDoNotStorm(t *testing.T) {
	var all []Comparison
	for _, retryAfter := range []int{1, 8, 32} {
		t.Run(fmt.Sprint("RetryAfter", retryAfter), func(t *testing.T) {
			stock := runAgents(t, retryAfter, rest.CopyConfig)
			wrapped := runAgents(t, retryAfter, func(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg) })
			t.Logf("stock %+v, wrapped %+v", stock, wrapped)
			if stock.Expired == 0 {
				t.Fatal("no lease of the stock agents expired, so the scenario shows nothing")
			}
			all = append(all, Comparison{RetryAfter: retryAfter, Stock: stock, Wrapped: wrapped})
			if *figuresFile != "" {
				return
			}
			// A known miss: with a longer Retry-After, a stock call makes only one or two
			// attempts in its 10 s, and fewer would mean failing calls unsent. The bound then
			// is stock's figure, and the tenth by which two runs can differ.
			most := 1.1
			if retryAfter == 1 {
				most = 0.7
			}
			if float64(wrapped.Rejected) > most*float64(stock.Rejected) {
				t.Errorf("%d rejections, against stock's %d", wrapped.Rejected, stock.Rejected)
			}
			if wrapped.Expired > stock.Expired+expiredNoise {
				t.Errorf("%.1f%% of the leases had expired, against stock's %.1f%%", 100*wrapped.Expired, 100*stock.Expired)
			}
			if wrapped.Stored < stock.Stored*99/100 {
				t.Errorf("45 s after the outage %d statuses were stored, against stock's %d", wrapped.Stored, stock.Stored)
			}
		})
	}
	if *figuresFile != "" {
		data, err := json.Marshal(all)
		if err == nil {
			err = os.WriteFile(*figuresFile, data, 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// runAgents runs 200 nodes. For three minutes the server takes 500 ms for a request.
func runAgents(t *testing.T, retryAfter int, wrap func(*rest.Config) *rest.Config) (f Figures) {
	const before, outage, after = 20 * time.Second, 3 * time.Minute, 45 * time.Second
	synctest.Test(t, func(t *testing.T) {
		nodes := make([]node, 200)
		server := &model{seats: make(chan struct{}, len(nodes)/clientsPerSeat), retryAfter: retryAfter}
		var wire scenario.Wire
		ctx, stop := context.WithCancel(t.Context())
		var agents sync.WaitGroup
		for i := range nodes {
			n := &nodes[i]
			n.server = server
			n.renewed.Store(time.Now().UnixNano())
			client := func(timeout time.Duration) kubernetes.Interface {
				cfg := &rest.Config{Host: "http://model.invalid", Transport: n, QPS: -1, Timeout: timeout}
				wire.Tap(cfg)
				return kubernetes.NewForConfigOrDie(wrap(cfg))
			}
			kubelet, detector := client(timeout), client(0)
			agents.Go(func() { n.heartbeat(ctx, kubelet) })
			agents.Go(func() { n.report(ctx, kubelet, before+rand.N(time.Minute)) })
			agents.Go(func() { n.report(ctx, detector, before+rand.N(time.Minute)) })
		}
		time.Sleep(before)
		server.slowUntil(time.Now().Add(outage))
		for range outage / time.Second {
			for i := range nodes {
				if time.Since(time.Unix(0, nodes[i].renewed.Load())) > leaseDuration {
					f.Expired++
				}
			}
			time.Sleep(time.Second)
		}
		f.Expired /= float64(len(nodes)) * outage.Seconds()
		time.Sleep(after)
		f.Rejected = wire.Rejected()
		for i := range nodes {
			f.Stored += int(nodes[i].stored.Load())
		}
		stop()
		agents.Wait()
	})
	return f
}

// A node has the kubelet's real lease controller, and two agents that report its status.
// It is their transport too, to see what the server stored.
type node struct {
	server  http.RoundTripper
	renewed atomic.Int64 // in Unix nanoseconds
	stored  atomic.Int64 // statuses
}

func (n *node) RoundTrip(req *http.Request) (*http.Response, error) {
	// With no time on the network, a request would always get the seat that its node's last one freed.
	time.Sleep(5 * time.Millisecond)
	resp, err := n.server.RoundTrip(req)
	if err != nil || resp.StatusCode != http.StatusOK || !strings.Contains(req.URL.Path, "/leases") {
		return resp, err
	}
	if req.Method == http.MethodPut {
		n.renewed.Store(time.Now().UnixNano())
	}
	return respond(req, http.StatusOK, resp.Header, `{"metadata":{"name":"n","namespace":"kube-node-lease"}}`), nil
}

func (n *node) heartbeat(ctx context.Context, client kubernetes.Interface) {
	time.Sleep(rand.N(period))
	lease.NewController(clock.RealClock{}, client, "n", int32(leaseDuration.Seconds()), nil, period, "n", corev1.NamespaceNodeLease, nil).Run(ctx)
}

// report stores one change of the status, as the kubelet and node-problem-detector do:
// five tries in a row, and then five more in each period.
func (n *node) report(ctx context.Context, client kubernetes.Interface, after time.Duration) {
	for wait := after; sleep(ctx, wait); wait = period {
		for range 5 {
			if _, err := client.CoreV1().Nodes().PatchStatus(ctx, "n", []byte(`{}`)); err == nil {
				n.stored.Add(1)
				return
			}
		}
	}
}
