package httpclient_test

import (
	"bytes"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	"github.com/headway/headway"
	"github.com/headway/headway/httpclient"
)

// busyOnce starts a server that turns its first request away.
func busyOnce(status int, body string) *httptest.Server {
	var asked atomic.Bool
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !asked.Swap(true) {
			http.Error(w, body, status)
		}
	}))
}

func printStatus(client *http.Client, url string) {
	resp, err := client.Get(url)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status)
}

func ExampleWrap() {
	server := busyOnce(http.StatusTooManyRequests, "slow down")
	defer server.Close()

	client := &http.Client{Transport: httpclient.Wrap(nil)}

	printStatus(client, server.URL+"/v1/vms")
	// Output: 200 OK
}

func ExampleWithRoutes() {
	server := busyOnce(http.StatusTooManyRequests, "slow down")
	defer server.Close()

	pacer, err := headway.New(headway.Policy{Rules: []headway.Rule{
		{Match: headway.Match{Verbs: []string{"get"}, Resources: []string{"/v1/vms"}}, Rate: 2},
	}})
	if err != nil {
		log.Fatal(err)
	}
	client := &http.Client{Transport: httpclient.Wrap(nil,
		httpclient.WithPacer(pacer),
		httpclient.WithRoutes("/v1/vms", "/v1/vms/{id}"),
		httpclient.Counted(),
	)}

	printStatus(client, server.URL+"/v1/vms/web-1")
	for operation := range pacer.Stats().Operations {
		fmt.Println(operation)
	}
	// Output:
	// 200 OK
	// get /v1/vms/{id}
}

func ExampleWithDescribe() {
	server := busyOnce(http.StatusOK, "")
	defer server.Close()

	transport := httpclient.Wrap(nil, httpclient.WithDescribe(func(req *http.Request, d *headway.Request) {
		if req.URL.Path == "/v1/heartbeat" {
			d.Resource, d.Class = "heartbeat", headway.Critical
		}
	}))

	printStatus(&http.Client{Transport: transport}, server.URL+"/v1/heartbeat")
	// Output: 200 OK
}

func ExampleWithJudge() {
	server := busyOnce(http.StatusServiceUnavailable, "<Code>SlowDown</Code>")
	defer server.Close()

	transport := httpclient.Wrap(nil, httpclient.WithJudge(func(_ *http.Response, head []byte, a *headway.Answer) {
		if bytes.Contains(head, []byte("<Code>SlowDown</Code>")) {
			a.Outcome, a.Retry = headway.Rejected, true
		}
	}))

	printStatus(&http.Client{Transport: transport}, server.URL+"/bucket/key")
	// Output: 200 OK
}
