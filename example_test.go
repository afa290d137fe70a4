package headway_test

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"

	"github.com/headway/headway"
)

func ExampleNew() {
	_, err := headway.New(headway.Policy{Rules: []headway.Rule{{Attempts: -1}}})
	fmt.Println(err)
	// Output: headway: invalid policy: rules[0].attempts: must not be negative, but is -1
}

// An adapter describes a request, sends it when told, and judges the answer.
func ExamplePacer_Do() {
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		fmt.Println(err)
		return
	}
	request := headway.Request{Host: "inventory.example", Verb: "update", Resource: "widgets"}
	err = pacer.Do(context.Background(), request, func(attempt headway.Attempt) headway.Answer {
		fmt.Println("attempt", attempt.Number)
		if attempt.Number == 1 { // The server is busy.
			return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: 10 * time.Millisecond}
		}
		return headway.Answer{Outcome: headway.Served}
	})
	fmt.Println(err, pacer.Stats().Total.Rejected)
	// Output:
	// attempt 1
	// attempt 2
	// <nil> 1
}

func ExampleWithClass() {
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		fmt.Println(err)
		return
	}
	cleanup := headway.WithClass(context.Background(), headway.Background)
	err = pacer.Do(cleanup, headway.Request{Verb: "delete"}, func(headway.Attempt) headway.Answer { return headway.Answer{} })
	fmt.Println(err, pacer.Stats().Classes[headway.Background].Served)
	// Output: <nil> 1
}

func ExampleThrottled() {
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		fmt.Println(err)
		return
	}
	err = pacer.Do(headway.FailFast(context.Background()), headway.Request{Verb: "list"}, func(headway.Attempt) headway.Answer {
		return headway.Answer{Outcome: headway.Rejected, Retry: true, RetryAfter: 30 * time.Minute}
	})
	if until, ok := headway.Throttled(err); ok {
		fmt.Println("come back in", time.Until(until).Round(time.Minute))
	}
	// Output: come back in 30m0s
}
