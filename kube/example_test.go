package kube_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// busyCluster stands in for an apiserver that rejects its first request.
func busyCluster() (cfg *rest.Config, stop func()) {
	var asked atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Swap(true) {
			serve(w, r)
		} else {
			reject("0")(w, r)
		}
	}))
	return &rest.Config{Host: server.URL}, server.Close
}

func ExampleWrap() {
	cfg, stop := busyCluster()
	defer stop()

	cfg = kube.Wrap(cfg)
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		log.Fatal(err)
	}

	object, err := client.CoreV1().ConfigMaps("ns").Get(context.Background(), "a", metav1.GetOptions{})
	fmt.Println(object.Name, err)
	// Output: a <nil>
}

func ExampleWithPacer() {
	cfg, stop := busyCluster()
	defer stop()

	pacer, err := headway.New(headway.Policy{
		Rules: []headway.Rule{{Match: headway.Match{Verbs: []string{"list"}}, MaxInFlight: 4}},
	}, headway.WithLogger(klog.Background()))
	if err != nil {
		log.Fatal(err)
	}
	cfg = kube.Wrap(cfg, kube.WithPacer(pacer))

	_, err = kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("ns").Get(context.Background(), "a", metav1.GetOptions{})
	counts := pacer.Stats().Operations["get configmaps"]
	fmt.Println(counts.Sent, "sent,", counts.Rejected, "rejected:", err)
	// Output: 2 sent, 1 rejected: <nil>
}

func ExampleShadow() {
	cfg, stop := busyCluster()
	defer stop()
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(klog.Background()))
	if err != nil {
		log.Fatal(err)
	}

	cfg = kube.Wrap(cfg, kube.Shadow(), kube.WithPacer(pacer))

	_, err = kubernetes.NewForConfigOrDie(cfg).CoreV1().ConfigMaps("ns").Get(context.Background(), "a", metav1.GetOptions{})
	counts := pacer.Stats().Total
	fmt.Println("retried", counts.Retries, "and would have retried", counts.WouldRetry, err)
	// Output: retried 0 and would have retried 1 <nil>
}

func ExampleCheck() {
	cfg := kube.Wrap(&rest.Config{Host: "https://cluster.example"})
	cfg.QPS = 50 // as a framework might

	if err := kube.Check(cfg); err != nil {
		fmt.Println(err)
	}
	// Output: headway: QPS was set to 50 after kube.Wrap, which turns client-go's limiter back on: set it before Wrap
}

func Example_classes() {
	cfg, stop := busyCluster()
	defer stop()
	configMaps, ctx := kubernetes.NewForConfigOrDie(kube.Wrap(cfg)).CoreV1().ConfigMaps("ns"), context.Background()

	cleanup := headway.WithClass(ctx, headway.Background)
	err := configMaps.Delete(cleanup, "a", metav1.DeleteOptions{})

	fmt.Println(err)
	// Output: <nil>
}

func Example_latestWins() {
	cfg, stop := busyCluster()
	defer stop()
	configMaps, ctx := kubernetes.NewForConfigOrDie(kube.Wrap(cfg)).CoreV1().ConfigMaps("ns"), context.Background()

	wholeState := []byte(`{"data":{"progress":"80%"}}`)
	_, err := configMaps.Patch(headway.Supersede(ctx, "progress"), "a", types.MergePatchType, wholeState, metav1.PatchOptions{})
	if errors.Is(err, headway.ErrSuperseded) {
		err = nil // the caller of the newer write gets the result
	}

	fmt.Println(err)
	// Output: <nil>
}

func Example_errors() {
	cfg, stop := busyCluster()
	defer stop()
	configMaps := kubernetes.NewForConfigOrDie(kube.Wrap(cfg)).CoreV1().ConfigMaps("ns")

	_, err := configMaps.Get(headway.FailFast(context.Background()), "a", metav1.GetOptions{})
	_, throttled := headway.Throttled(err)
	fmt.Println(throttled, apierrors.IsTooManyRequests(err))
	// Output: true true
}
