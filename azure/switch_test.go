package azure_test

import (
	"context"
	"fmt"
	"net/http"
	"reflect"
	"testing"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"

	"github.com/headway/headway"
	"github.com/headway/headway/azure"
)

func TestOffLeavesTheOptionsAlone(t *testing.T) {
	t.Setenv("HEADWAY", "off")
	server := play(okReply)
	if got := wrap(t, optionsFor(server)); !reflect.DeepEqual(got, optionsFor(server)) {
		t.Errorf("got %+v", got)
	}
	if got := azure.Wrap(nil); !reflect.DeepEqual(got, &arm.ClientOptions{}) {
		t.Errorf("for nil got %+v", got)
	}
}

func TestShadowBehavesAsTheStockClient(t *testing.T) {
	t.Setenv("HEADWAY", "shadow")
	after := http.Header{"Retry-After": {"7"}}
	throttle := reply{status: http.StatusTooManyRequests, header: after, body: `{"error":{"code":"TooManyRequests"}}`}
	for name, replies := range map[string][]reply{
		"served":            {okReply},
		"throttled once":    {throttle, okReply},
		"throttled for all": {throttle},
		"failing":           {{status: http.StatusServiceUnavailable, header: after}},
		"missing":           {{status: http.StatusNotFound, body: `{"error":{"code":"ResourceNotFound"}}`}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ended, cancel := context.WithCancel(t.Context())
				cancel()
				story := func(s *script, options *arm.ClientOptions) string {
					c, start := newClient(t, options), time.Now()
					_, listErr := list(t.Context(), c)
					return fmt.Sprint(listErr, attachDisk(t.Context(), c, "vm"), get(t.Context(), c, "vm"), time.Since(start), len(s.times), s.bodies)
				}
				stock, shadowed := play(replies...), play(replies...)
				pacer := newPacer(t, headway.Policy{Rules: []headway.Rule{{Match: headway.Match{Verbs: []string{"get", "list", "patch"}}, Rate: 0.001, Burst: 1}}})
				options := azure.Wrap(azure.Wrap(optionsFor(shadowed), azure.WithPacer(pacer)))
				if want, got := story(stock, optionsFor(stock)), story(shadowed, options); got != want {
					t.Errorf("got %s\nwant %s", got, want)
				}
				if s := pacer.Stats(); !s.Shadow || int(s.Total.Sent) != len(shadowed.times) || s.Total.WouldQueue == 0 {
					t.Errorf("%d attempts were counted as %+v", len(shadowed.times), s.Total)
				}
				if want, got := get(ended, newClient(t, optionsFor(stock)), "vm"), get(ended, newClient(t, options), "vm"); fmt.Sprint(got) != fmt.Sprint(want) {
					t.Errorf("with an ended context got %v, want %v", got, want)
				}
			})
		})
	}
}

func TestPacingWinsOverShadow(t *testing.T) {
	for variable, options := range map[string]func() *arm.ClientOptions{
		"on": func() *arm.ClientOptions { return optionsFor(play(okReply)) },
		"":   func() *arm.ClientOptions { return wrap(t, optionsFor(play(okReply))) },
	} {
		t.Setenv("HEADWAY", variable)
		pacer := newPacer(t, headway.Policy{})
		err := get(t.Context(), newClient(t, azure.Wrap(options(), azure.Shadow(), azure.WithPacer(pacer))), "vm")
		if s := pacer.Stats(); err != nil || s.Shadow || s.Total.Sent != 1 {
			t.Errorf("HEADWAY=%s: got %v, shadow %v and %+v", variable, err, s.Shadow, s.Total)
		}
	}
}

func ExampleShadow() {
	options := azure.Wrap(nil, azure.Shadow())
	fmt.Println("the SDK's retries stay:", options.Retry.MaxRetries == 0)
	// Output: the SDK's retries stay: true
}
