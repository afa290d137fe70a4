package cancel

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

const namespace = metav1.NamespaceDefault

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(ctx context.Context, client kubernetes.Interface, name string) error {
	_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

// inform runs a new informer until ctx ends, and sends the names that it sees.
func inform(ctx context.Context, t *testing.T, client kubernetes.Interface, seen chan<- string) {
	informer := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace)).Core().V1().ConfigMaps().Informer()
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) { seen <- obj.(*corev1.ConfigMap).Name }}); err != nil {
		t.Error(err)
	}
	informer.RunWithContext(ctx)
}

func await(t *testing.T, seen <-chan string, want string) {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case name := <-seen:
			if name == want {
				return
			}
		case <-timeout:
			t.Fatalf("never saw %q", want)
		}
	}
}

func TestCancelThenConfigure(t *testing.T) {
	c := cluster.New(t, cluster.Options{})
	admin := kubernetes.NewForConfigOrDie(c.Admin())

	t.Run("a stock plug-in fails for good, and blames the limiter", func(t *testing.T) {
		cfg := c.User()
		cfg.QPS, cfg.Burst = 50, 100
		// One context for the life of the process, which Cancel cancels.
		ctx, cancel := context.WithCancel(t.Context())
		seen := make(chan string, 100)
		var informing sync.WaitGroup
		client := kubernetes.NewForConfigOrDie(cfg)
		informing.Go(func() { inform(ctx, t, client, seen) })
		must(t, create(ctx, client, "stock-before"))
		await(t, seen, "stock-before")
		cancel()
		informing.Wait()

		// Configure builds a new client and informer, to no avail.
		client = kubernetes.NewForConfigOrDie(cfg)
		if err := create(ctx, client, "stock-after"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		} else {
			t.Log(err)
		}
		must(t, create(t.Context(), admin, "stock-unseen"))
		inform(ctx, t, client, seen)
		if len(seen) > 0 {
			t.Errorf("the informer saw %q", <-seen)
		}
	})

	t.Run("with a Canceler it works again", func(t *testing.T) {
		cfg := c.User()
		cfg.QPS, cfg.Burst = 50, 100
		client := kubernetes.NewForConfigOrDie(kube.Wrap(cfg))
		var work headway.Canceler
		request := func(name string) error {
			ctx, done, err := work.Begin(t.Context())
			if err != nil {
				return err
			}
			defer done()
			return create(ctx, client, name)
		}
		seen, stopped := make(chan string, 100), make(chan string, 10)
		var keeping sync.WaitGroup
		t.Cleanup(keeping.Wait)
		keeping.Go(func() {
			work.Keep(t.Context(), func(ctx context.Context) {
				inform(ctx, t, client, seen)
				stopped <- "informer"
			})
		})
		// The Cancel comes while the server is working on a request.
		hook, err := scenario.StartWebhook(t.Context(), admin, namespace, "configmaps", func(ctx context.Context, req *admissionv1.AdmissionRequest) error {
			if req.Name == "hangs" {
				work.Cancel("the engine")
				<-ctx.Done()
			}
			return ctx.Err()
		})
		must(t, err)
		defer hook.Close()

		for round := range 3 {
			name := fmt.Sprint("round-", round)
			must(t, request(name))
			await(t, seen, name)
			// The first may have come with the informer's list. This one takes its watch.
			must(t, request(name+"-watched"))
			await(t, seen, name+"-watched")

			if err := request("hangs"); !errors.Is(err, context.Canceled) {
				t.Fatalf("the request in progress got %v", err)
			} else {
				t.Log(err)
			}
			await(t, stopped, "informer")
			if err := request("refused"); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), `cancelled by "the engine"`) || strings.Contains(err.Error(), "limiter") {
				t.Fatalf("a request before Reset got %v", err)
			}
			work.Reset()
		}
	})
}
