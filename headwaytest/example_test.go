package headwaytest_test

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/headwaytest"
	"github.com/headway/headway/kube"
)

func ExampleServer() {
	ctx := context.Background()
	server := headwaytest.NewServer(nil)
	// With one attempt, a rejection comes back to the caller at once.
	pacer, _ := headway.New(headway.Policy{Rules: []headway.Rule{{Attempts: 1}}})
	client := kubernetes.NewForConfigOrDie(kube.Wrap(&rest.Config{Host: "http://test.invalid", Transport: server}, kube.WithPacer(pacer)))

	server.Throttle(headwaytest.Throttle{RetryAfter: time.Second})
	_, err := client.CoreV1().Pods("default").Get(ctx, "web", metav1.GetOptions{})
	_, throttled := headway.Throttled(err)
	fmt.Println("throttled:", throttled)

	server.Recover()
	_, err = client.CoreV1().Pods("default").Get(ctx, "web", metav1.GetOptions{})
	fmt.Printf("%v %+v\n", err, server.Counts())
	// Output:
	// throttled: true
	// <nil> {Served:1 Rejected:1}
}
