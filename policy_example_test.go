package headway_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

func ExampleRule() {
	cfg := &rest.Config{Host: "https://cluster.invalid"}

	pacer, err := headway.New(headway.Policy{Rules: []headway.Rule{{
		Name:  "evictions",
		Match: headway.Match{Resources: []string{"pods"}, Subresources: []string{"eviction"}},
		Rate:  5,
	}}})
	if err != nil {
		log.Fatal(err)
	}
	cfg = kube.Wrap(cfg, kube.WithPacer(pacer))

	fmt.Println(kube.Check(cfg), pacer.Policy().Rules[0].Name)
	// Output: <nil> evictions
}

func ExampleLoadPolicy() {
	policy, err := headway.LoadPolicy("testdata/policy-v1.yaml")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(policy.MaxPause, policy.Rules[0].Name)
	// Output: 2m0s pod status
}

func ExamplePolicy_String() {
	fmt.Print(headway.Policy{Rules: []headway.Rule{{Match: headway.Match{Verbs: []string{"list"}}, MaxWait: time.Minute}}})
	// Output:
	// version: 1
	// rules:
	//   - match:
	//       verbs: [list]
	//     maxWait: 1m0s
}

func ExamplePacer_WatchPolicy() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	path := "testdata/policy-v1.yaml"

	pacer, err := headway.New(headway.Policy{})
	if err != nil {
		log.Fatal(err)
	}
	if err := pacer.WatchPolicy(ctx, path); err != nil {
		log.Fatal(err)
	}

	fmt.Println(pacer.Policy().MaxQueue)
	// Output: 5000
}

func ExampleCanceler() {
	var work headway.Canceler
	ctx, done, _ := work.Begin(context.Background())
	defer done()

	work.Cancel("the host")
	fmt.Println(context.Cause(ctx))

	work.Reset()
	ctx, done, err := work.Begin(context.Background())
	defer done()
	fmt.Println(ctx.Err(), err)
	// Output:
	// headway: cancelled by "the host": context canceled
	// <nil> <nil>
}
