package proxy

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

// The apiserver is killed under eight writers and an informer, and started again.
func testRestart(t *testing.T, c *cluster.Cluster) {
	const namespace = "restart"
	admin := must(kubernetes.NewForConfig(c.Admin()))
	check(scenario.Seed(t.Context(), admin, namespace, 0))
	u := newUser(t, c.User())
	run := u.start(u.command(headway, "run", "--pace", "sh", "--", "sh", "-c", `echo "$KUBECONFIG"; read line`))
	kubeconfig := run.line()
	cfg := must(clientcmd.BuildConfigFromFlags("", kubeconfig))
	cfg.QPS = -1
	client := must(kubernetes.NewForConfig(cfg))

	var watchErrors atomic.Int32
	seen, lists := inform(t, cfg, namespace, &watchErrors)

	// Names are generated, so a write that was applied twice makes two objects.
	var (
		next, succeeded, failed atomic.Int64
		acknowledged            sync.Map
		writers                 sync.WaitGroup
	)
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	for range 8 {
		writers.Go(func() {
			for writing.Err() == nil {
				id := fmt.Sprint(next.Add(1))
				object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "w-"}, Data: map[string]string{"id": id}}
				_, err := client.CoreV1().ConfigMaps(namespace).Create(t.Context(), object, metav1.CreateOptions{})
				if err == nil {
					acknowledged.Store(id, true)
					succeeded.Add(1)
					continue
				}
				if _, ok := err.(apierrors.APIStatus); !ok && t.Context().Err() == nil {
					t.Errorf("a writer got an error that is no Status: %v", err)
				}
				failed.Add(1)
				time.Sleep(200 * time.Millisecond)
			}
		})
	}
	eventually(t, "the first writes", func() bool { return len(seen.ListKeys()) > 50 })
	c.StopAPIServer(0)
	eventually(t, "failed writes and watches", func() bool { return failed.Load() > 16 && watchErrors.Load() > 0 })
	r := u.run(tool(t, "kubectl"), "--kubeconfig", kubeconfig, "get", "--raw", "/api/v1/namespaces")
	if r.Status != 1 || !strings.Contains(r.Stderr, "(ServiceUnavailable): headway: can't reach https://"+c.Addr()) {
		t.Errorf("kubectl got %+v", r)
	}
	if n := lists.Load(); n != 1 {
		t.Errorf("the informer listed %d times before the server was back, instead of waiting to resume", n)
	}
	before := succeeded.Load()
	check(c.StartAPIServer(t.Context()))
	eventually(t, "writes after the restart", func() bool { return succeeded.Load() > before+50 })
	stop()
	writers.Wait()

	stored := must(admin.CoreV1().ConfigMaps(namespace).List(t.Context(), metav1.ListOptions{})).Items
	copies := map[string]int{}
	for _, object := range stored {
		if copies[object.Data["id"]]++; copies[object.Data["id"]] > 1 {
			t.Errorf("write %s was applied twice", object.Data["id"])
		}
	}
	for id := range acknowledged.Range {
		if copies[id.(string)] == 0 {
			t.Errorf("write %s was acknowledged and lost", id)
		}
	}
	eventually(t, "the informer to catch up", func() bool { return len(seen.ListKeys()) == len(stored) })
	fmt.Fprintln(run.stdin)
	if state := run.wait(); !state.Success() {
		t.Errorf("run ended with %v: %s", state, &run.stderr)
	}
	t.Logf("%d writes succeeded, %d failed, %d stored", succeeded.Load(), failed.Load(), len(stored))
}

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// inform runs a reflector, and counts its full listings and its refused requests.
func inform(t *testing.T, cfg *rest.Config, namespace string, refused *atomic.Int32) (cache.Store, *atomic.Int32) {
	var lists atomic.Int32
	cfg = rest.CopyConfig(cfg)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripFunc(func(req *http.Request) (*http.Response, error) {
			if query := req.URL.Query(); !query.Has("watch") || query.Has("sendInitialEvents") {
				lists.Add(1)
			}
			resp, err := next.RoundTrip(req)
			if err == nil && resp.StatusCode != http.StatusOK {
				refused.Add(1)
			}
			return resp, err
		})
	})
	source := cache.NewListWatchFromClient(must(kubernetes.NewForConfig(cfg)).CoreV1().RESTClient(), "configmaps", namespace, fields.Everything())
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	reflector := cache.NewReflector(source, &corev1.ConfigMap{}, store, 0)
	go reflector.RunWithContext(t.Context())
	eventually(t, "the informer to start", func() bool { return reflector.LastSyncResourceVersion() != "" })
	lists.Store(1) // A server without streamed lists takes two requests.
	return store, &lists
}
