package harm

import (
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
)

// fixed allows n requests in flight. Leases skip the limit.
func fixed(n int) peer {
	return peer{fmt.Sprint("fixed-", n), func(_ *run, cfg *rest.Config) *rest.Config {
		cfg.Transport = semaphore{cfg.Transport, make(chan struct{}, n)}
		return cfg
	}}
}

type semaphore struct {
	next  http.RoundTripper
	seats chan struct{}
}

func (s semaphore) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path != leasePath {
		select {
		case s.seats <- struct{}{}:
			defer func() { <-s.seats }()
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
	return s.next.RoundTrip(req)
}
