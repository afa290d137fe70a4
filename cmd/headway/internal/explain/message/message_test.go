package message

import (
	"strings"
	"testing"
	"time"
)

func TestEveryPhraseIsFoundInAnyCase(t *testing.T) {
	f := NewFinder()
	for _, row := range wordings() {
		for _, phrase := range row.phrases {
			if row.mark&(hints|mark429) != 0 {
				continue
			}
			if strings.Contains(phrase, `"`) {
				t.Errorf("%q has a quote, which loggers escape", phrase)
			}
			for pad := range 2 {
				if marks, _ := f.Find([]byte(strings.Repeat("#", pad) + strings.ToUpper(phrase))); !marks.has(row.mark) {
					t.Errorf("%q isn't found at %d", phrase, pad)
				}
			}
		}
	}
}

func TestParseDelayKnowsEachLoggersUnit(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"1m4.5s": 64500, "90ms": 90, "1.765078572": 1765, "0.051": 51, "12": 12000, "64.723109631": 64723, "120.5": 120500,
		"1486076840": 1486, "1.5e+09": 1500, "1765.078572": 1765, "180.078572": 180, "1765": 1765,
		"": 0, "NaN": 0, "-3s": 0, "1e300": 0, "soon": 0,
	} {
		if got := parseDelay(text).Truncate(time.Millisecond); got != want*1e6 {
			t.Errorf("%q: got %v, want %v", text, got, want*1e6)
		}
	}
}

func TestOperationGoesByPosition(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces/leases/pods/eviction":       "GET pods",
		"/api/v1/namespaces/a/pods/b/log?follow=true":   "GET pods/log",
		"/api/v1/namespaces/a":                          "GET namespaces",
		"/api/v1/namespaces/a/finalize":                 "GET namespaces/finalize",
		"/k8s/clusters/c/apis/apps/v1/deployments?x=/y": "LIST deployments",
		"/apis/apps/v1?timeout=32s":                     "GET API discovery",
		"/apis":                                         "GET API discovery",
		"/openapi/v3/apis/apps/v1":                      "GET API discovery",
		"/api/v4/projects/1":                            "",
	} {
		if got := parseTarget("host" + path).operation("GET").String(); got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

// FuzzRecognize also compares the search for phrases with a plain one.
func FuzzRecognize(f *testing.F) {
	for _, seed := range []string{
		"Waited for 1s due to client-side throttling, not priority and fairness, request: GET:https://h/api/v1/pods",
		`"Waited before sending request" delay="1s" reason="retries: 1" URL={"Path":"/apis/a/v1"}`,
		`Failed to update lock: Put "https://h/apis/a/v1/leases/b": status code: 429`,
		"wrap.go:47] GET /api/v1/pods: (1ms) 429 [a/v1 192.0.2.1:5]",
		`{"protoPayload":{"methodName":"io.k8s.core.v1.pods.get","resourceName":"core/v1/pods","status":{"code":8}}}`,
		`Headway held requests back longestWait=2s longestWaitOperation="get pods" rejectedByServer=1`,
		`error: RateLimitExceeded=1 "throttled": true, 429: disk is full, see https://a:b/c denied the request`,
		"operation error EC2: Run, api error Throttling: Rate exceeded",
		`{"kind":"EventList","items":[{"auditID":"a","requestURI":"/api","responseStatus":{"code":429}},{"auditID":"b"}]}`,
	} {
		f.Add(seed)
	}
	finder, all := NewFinder(), wordings()
	f.Fuzz(func(t *testing.T, line string) {
		marks, at := finder.Find([]byte(line))
		for _, row := range all {
			if row.mark&(hints|mark429) == 0 && containsAny(line, row.phrases...) && !marks.has(row.mark) {
				t.Errorf("missed one of %q", row.phrases)
			}
		}
		if e := finder.Recognize(line, marks); e.Kind >= Kinds || e.Delay < 0 || at < 0 || at > len(line) {
			t.Errorf("got %+v at %d", e, at)
		}
		Figures(line)
		_, _, _ = Reason(line), Remark(line), Host(line)
		plain, _ := PlainRequests(nil, []byte(line))
		requests, _ := AppendRequests(plain, line, marks)
		for _, r := range requests {
			if r.Kind.IsWait() {
				t.Errorf("a server's record is a wait: %+v", r)
			}
		}
	})
}
