package plainhttp_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/plainhttp"
)

// judge answers a POST. header is "Name: value|Name: value".
func judge(api *plainhttp.API, path string, status int, header, body string) headway.Answer {
	req := httptest.NewRequest(http.MethodPost, "https://api.example"+path, nil)
	resp := &http.Response{StatusCode: status, Header: http.Header{}}
	for line := range strings.SplitSeq(header+"|Content-Type: application/json", "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			resp.Header.Add(name, value)
		}
	}
	if !plainhttp.NeedsBody(req, resp) {
		body = ""
	}
	d := api.Describe(req)
	return api.Judge(req, &d, resp, []byte(body))
}

// Virtual time starts at 2000-01-01, which is 946684800.
func TestEachSpellingOfAWaitIsRead(t *testing.T) {
	for _, answer := range []string{
		"Retry-After: 4", "Retry-After: 4.0", "Retry-After: 4s", "Retry-After: 4, 4", "Retry-After: 946684804",
		"Retry-After: 2000-01-01T00:00:04Z", "Retry-After: Sat, 01 Jan 2000 00:00:04 GMT",
		"Retry-After: Sat, 01 Mar 2025 12:00:04 GMT|Date: Sat, 01 Mar 2025 12:00:00 GMT",
		"Retry-After-Ms: 4000|Retry-After: 5", "X-Ms-Retry-After-Ms: 4000", "X-Retry-After: 4", "X-RateLimit-Retry-After: 4",
		"X-RateLimit-Reset-After: 4.000", "X-Acme-RateLimit-Reset: 4", "X-Rate-Limit-Reset: 946684804",
		`{"retry_after":4.0}`, `{"retry_after_ms":4000}`, `{"parameters":{"retry_after":4}}`,
	} {
		synctest.Test(t, func(t *testing.T) {
			if a := judge(&plainhttp.API{}, "/", http.StatusTooManyRequests, answer, answer); !a.Retry || a.RetryAfter != 4*time.Second {
				t.Errorf("%s: %+v", answer, a)
			}
		})
	}
}

func TestEachSpellingOfACountIsRead(t *testing.T) {
	for _, header := range []string{
		"X-Rate-Limit-Remaining: 7|X-Rate-Limit-Reset: 946684890",
		"Rate-Limit-Remaining: 7|Rate-Limit-Reset: 946684890000",
		"X-RateLimit-Remaining: 7.0|X-RateLimit-Reset: 2000-01-01T00:01:30Z",
		"X-RateLimit-Remaining: 7|X-RateLimit-Reset: 946684890.0|X-RateLimit-Reset-After: 90.0",
		"X-RateLimit-Remaining: 7|X-RateLimit-Reset: 90|X-RateLimit-Period: 3600",
		"RateLimit-Remaining: 7;w=3600|RateLimit-Limit: 100, 100;w=3600|RateLimit-Reset: 90",
		"X-RateLimit-Remaining-Requests: 7|X-RateLimit-Reset-Requests: 1m30s|X-RateLimit-Limit-Requests: 60",
		"Acme-RateLimit-Requests-Remaining: 7|Acme-RateLimit-Requests-Reset: 2000-01-01T01:01:30+01:00",
	} {
		synctest.Test(t, func(t *testing.T) {
			if q := judge(&plainhttp.API{}, "/", http.StatusOK, header, "").Quotas; len(q) != 1 || q[0].Remaining != 7 || time.Until(q[0].Resets) != 90*time.Second {
				t.Errorf("%s: %+v", header, q)
			}
		})
	}
}

func TestAResetIsNotRoundedUpByTheDateHeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(900 * time.Millisecond)
		a := judge(&plainhttp.API{}, "/", http.StatusTooManyRequests, "X-RateLimit-Remaining: 0|X-RateLimit-Reset: 946684801|Date: Sat, 01 Jan 2000 00:00:00 GMT", "")
		if a.RetryAfter != 100*time.Millisecond {
			t.Errorf("waits %v", a.RetryAfter)
		}
	})
}

func TestAGraphQLThrottleIsRetriedOnlyIfNothingRan(t *testing.T) {
	for body, retry := range map[string]bool{
		`{"errors":[{"type":"RATE_LIMITED"}]}`:                                true,
		`{"errors":[{"message":"You have exceeded a secondary rate limit"}]}`: true,
		`{"data":null,"errors":[{"extensions":{"code":"THROTTLED"}}]}`:        true,
		`{"data":{"a":1},"errors":[{"type":"RATE_LIMITED"}]}`:                 false,
		`{"data":{"title":"API rate limit exceeded"}}`:                        false,
		`{"errors":[{"type":"NOT_FOUND"}]}`:                                   false,
	} {
		a := judge(&plainhttp.API{}, "/api/graphql", http.StatusOK, "X-RateLimit-Remaining: 0|X-RateLimit-Reset: 30", body)
		if a.Retry != retry || (a.Outcome == headway.Rejected) != retry {
			t.Errorf("%s: %+v", body, a)
		}
	}
}

func TestAURLIsHotOnlyWhileOthersAreServed(t *testing.T) {
	api := &plainhttp.API{PerSecond: true}
	isolated := func(path string) bool {
		return judge(api, path, http.StatusTooManyRequests, "Retry-After: 1", "").Isolated
	}
	if first, second := isolated("/o/hot"), isolated("/o/hot"); first || second {
		t.Error("a URL is hot, and no other was tried")
	}
	for i := range 10 {
		judge(api, fmt.Sprint("/o/", i), http.StatusOK, "", "")
	}
	if !isolated("/o/hot") {
		t.Error("a URL isn't hot, though the others are served")
	}
	if isolated("/o/1") || isolated("/o/hot") {
		t.Error("a URL is hot, though another was rejected too")
	}
}

func ExampleAPI() {
	api := &plainhttp.API{Routes: []string{"/v1/vms/{id}"}}
	req := httptest.NewRequest(http.MethodGet, "https://api.example/v1/vms/7", nil)
	d := api.Describe(req)

	resp := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"2.5"}}}
	answer := api.Judge(req, &d, resp, nil)
	fmt.Println(d.Verb, d.Resource, answer.Retry, answer.RetryAfter)
	// Output: get /v1/vms/{id} true 2.5s
}
