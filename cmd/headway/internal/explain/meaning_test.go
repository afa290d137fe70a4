package explain_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

// Each line is also read alone and in each logger's form, so that none hides behind another.
func TestLogsThatOnlyMentionLimitsGiveNone(t *testing.T) {
	files, err := filepath.Glob("testdata/ordinary/*")
	if err != nil || len(files) == 0 {
		t.Fatalf("got %d files: %v", len(files), err)
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if r := diagnose(t, string(data)); r.Cause != explain.None || r.Verdict.Thin {
			t.Errorf("%s: got %+v", file, r.Verdict)
		}
		var entries []entry
		for line := range strings.Lines(string(data)) {
			if r := diagnose(t, line); len(r.Verdict.Evidence) > 0 {
				t.Errorf("got %s from %s", r.Cause, line)
			}
			if _, message, ok := strings.Cut(strings.TrimSpace(line), "Z "); ok && line[0] == '2' {
				entries = append(entries, say(0, message))
			}
		}
		for name, logger := range loggers() {
			if r := diagnose(t, bare()(entries, logger)); r.Cause != explain.None {
				t.Errorf("%s in %s: got %s from %+v", file, name, r.Cause, r.Verdict.Evidence)
			}
		}
	}
}

func TestThrottleIsKnownByItsMeaning(t *testing.T) {
	lines := []string{
		"request was throttled, expected available in 40 seconds",
		"you are being rate limited",
		"call to the billing API was rate-limited",
		`{"ok":false,"error":"ratelimited"}`,
		"Rate limit exceeded",
		"rate limit reached for this key",
		"you have hit the rate limit",
		"exceeded the configured rate limit",
		"rate limit (100 a minute) exceeded",
		"could not list tickets because the API limit was reached",
		"mailer.RateLimitError: try later",
		"PARCEL_RATE_LIMIT_EXCEEDED",
		"com.example.sdk.ThrottledError",
		"denied due to request throttling",
		"the server is throttling requests",
		"the upstream asked us to slow down",
		"oauth2: slow_down",
		"you are sending requests too quickly",
		"too many calls for this account",
		"too many concurrent API requests",
		"too many login attempts",
		"exceeded 10 calls per second",
		"the limit of 100 messages per minute was reached",
		"request rate too high",
		"please reduce your request rate",
		"this request would exceed your rate limit",
		"request blocked by the rate limit",
		"rpc error: code = ResourceExhausted desc = namespace rate limit exceeded",
		"hourly quota exhausted",
		"[RATE_LIMITED_BY_GATEWAY] wait 74 seconds",
		"status 429: the workspace's quota was reached",
		"the answer signals throttling (attempt 2)",
		"consider throttling your calls",
		"this client has made too many requests to the calendar",
		"you have exceeded your quota",
		"420 Enhance Your Calm",
		"FLOOD_WAIT: wait 31 seconds",
		`limiting requests, excess: 20.5 by zone "api"`,
		"es_rejected_execution_exception: queue capacity = 200",
		"com.example.crm.ApiException: rate limit exceeded (429)",
	}
	for _, line := range lines {
		for name, logger := range loggers() {
			if r := diagnose(t, logger(fail(0, line))); r.Cause != explain.APIThrottle || r.Verdict.Thin || len(r.Lesser) > 0 {
				t.Errorf("%q in %s: got %s: %s", line, name, r.Cause, r.Verdict.Title)
			}
		}
	}
}

func TestBare429IsThinEvidence(t *testing.T) {
	for _, line := range []string{
		"Request failed with status code 429", "HTTP Error 429: Too Many Requests", "upload failed: 429", "got a 429 from upstream, giving an error",
		`192.0.2.4 - - [01/Feb/2026:09:10:03 +0000] "GET /orders HTTP/1.1" 429 0`, "AxiosError: Too many requests, please try again later.",
	} {
		check(t, line, line, answer{Cause: explain.APIThrottle, Impact: explain.Failure, Thin: true})
	}
}

func TestOtherReasonForA429IsRepeated(t *testing.T) {
	for reason, line := range map[string]string{
		"no space left on device":         "upload failed with status 429: no space left on device",
		"You exceeded your current quota": `RateLimitError: Error code: 429 - {'message': 'You exceeded your current quota, please check your plan.', 'type': 'insufficient_quota'}`,
		"Your credit balance is too low":  `Post "https://llm.example.com/v1/chat": 429 Too Many Requests: {"message":"Your credit balance is too low"}`,
		"Data too large":                  `{"status":429,"error":{"reason":"[parent] Data too large, data for [bulk] would be 1.9gb"}}`,
		"header size exceeds":             "status 429: header size exceeds the limit",
		"active stream limit":             "server returned HTTP status 429 Too Many Requests (429): Maximum active stream limit exceeded",
		"the tenant is frozen":            `status 429: admission webhook "quota.example.com" denied the request: the tenant is frozen`,
	} {
		// The line before gives only the status, and so has the same reason.
		r := diagnose(t, "2026-02-01T09:00:00Z INFO answer: 429 Too Many Requests\n2026-02-01T09:00:01Z ERROR "+line)
		if r.Cause != explain.None || !strings.Contains(r.Verdict.Explanation, reason) || len(r.Verdict.Fixes) == 0 || r.Verdict.Fixes[0].Text == "" {
			t.Errorf("%s: got %s: %+v", line, r.Cause, r.Verdict)
		}
		// Beside a real throttle it is a note.
		r = diagnose(t, bare()(of(fail(0, line), fail(600, tooMany)), klogLine))
		if r.Cause != explain.Server429 || !strings.Contains(strings.Join(r.Notes, " "), reason) {
			t.Errorf("%s: got %s with the notes %q", line, r.Cause, r.Notes)
		}
	}
}

func TestThrottleWithoutASenderJoinsItsNeighbour(t *testing.T) {
	for want, line := range map[explain.Cause]string{
		explain.CloudThrottle: "api error ThrottlingException: Rate exceeded", explain.Server429: tooMany, explain.EvictionBlocked: budget,
	} {
		if r := diagnose(t, bare()(of(fail(0, "unexpected status code: 429"), fail(1, line)), klogLine)); r.Cause != want || len(r.Lesser) > 0 {
			t.Errorf("got %s and %+v, want only %s", r.Cause, r.Lesser, want)
		}
	}
}

func TestAdviceFitsTheLimit(t *testing.T) {
	const account, proxy = "in an account", "--cloud"
	for _, tc := range []struct {
		line      string
		cause     explain.Cause
		says      string
		neverSays []string
	}{
		{"Ec2Exception: Request limit exceeded. (Service: Ec2, Status Code: 503, Request ID: 7b1)", explain.CloudThrottle, "throttled by AWS", []string{proxy, "awssdk"}},
		{"ProvisionedThroughputExceededException: Rate exceeded for shard shardId-000000000003 in stream clicks", explain.CloudThrottle, "one shard", []string{account, proxy}},
		{"operation error DynamoDB: PutItem, ProvisionedThroughputExceededException: over capacity", explain.CloudThrottle, "one table", []string{account, proxy}},
		{"GET https://kv-fern.vault.azure.net/secrets/db: RESPONSE 429: 429 Too Many Requests", explain.CloudThrottle, "one key vault", []string{account, proxy, "subscription"}},
		{"operation error S3: PutObject, StatusCode: 503, api error SlowDown", explain.CloudThrottle, "key prefix", []string{account, proxy, "CloudTrail"}},
		{"googleapi: Error 403: Exceeded rate limits: too many table update operations for this table", explain.CloudThrottle, "on one resource", []string{account, proxy}},
		{"An error occurred (ThrottlingException) when calling the GetSecretValue operation: Rate exceeded", explain.CloudThrottle, account, []string{proxy}},
		{"An error occurred (Throttling) when calling the ListResourceRecordSets operation: Rate exceeded", explain.CloudThrottle, "`headway run --cloud -- COMMAND`", []string{"Terraform"}},
		{"googleapi: Error 403: Quota exceeded for quota metric 'Read requests' of service 'compute.googleapis.com'", explain.CloudThrottle, "`headway run --cloud -- COMMAND`", nil},
		{"HTTP 403: You have exceeded a secondary rate limit (https://api.github.com/repos/a/b/issues)", explain.APIThrottle, "`headway run --cloud -- COMMAND`", []string{"token"}},
		{"GET https://api.github.com/repos/a/b: 403 API rate limit exceeded for 192.0.2.9.", explain.APIThrottle, "GitHub token", []string{proxy}},
		{"429 Client Error: Too Many Requests for url: https://api.example.com/v2/zones", explain.APIThrottle, "`headway run --cloud-host api.example.com -- COMMAND`", nil},
		{"429 Too Many Requests for url: https://$(reboot).example.com/v2", explain.APIThrottle, "--cloud-host HOST", nil},
		{"429 Too Many Requests for url: https://ann:hunter/2@api.example.com/v2", explain.APIThrottle, "--cloud-host HOST", []string{"hunter"}},
		{"429 Too Many Requests for url: http://search.internal/v2", explain.APIThrottle, "throttled by search.internal", []string{proxy}},
		{"status 429: daily limit reached for https://api.example.com/send", explain.APIThrottle, "whole day", []string{proxy}},
		{"status 429: Rate limit reached on tokens per min (TPM). Visit https://example.com/billing to add credit", explain.APIThrottle, "model's tokens", []string{proxy, "example.com"}},
		{"Microsoft.Azure.Devices.ThrottlingException: try later", explain.CloudThrottle, "throttled by Azure", []string{"AWS"}},
		{"TooManyRequestsException: Too Many Requests", explain.CloudThrottle, "throttled by AWS", nil},
		{`Error: 429 Too Many Requests on main.tf line 3, in resource "mail_template" "welcome":`, explain.APIThrottle, "-parallelism", nil},
		{"x wrap.go:42] GET /api/v1/pods: (1ms) 429 [a/v1 192.0.2.1:5]\nx wrap.go:42] GET /api/v1/nodes: (1ms) 200 [b/v1 192.0.2.2:5]", explain.Server429, "rejected 1 of", []string{"most load"}},
		{"status 429: the ledger is being rebuilt", explain.APIThrottle, `the words "the ledger is being rebuilt"`, nil},
		{"HTTP status=429 URI=/_bulk", explain.APIThrottle, "larger batches", []string{proxy, "poll less"}},
		{"  File \"/app/site-packages/botocore/client.py\", line 9\nValueError: the call was throttled", explain.CloudThrottle, "throttled by AWS", nil},
		{"store.errors.Forbidden: 403: no access to the table", explain.None, "No sign of", []string{"no log lines"}},
		{"operation error Glue: GetTable, api error ThrottlingException: Rate exceeded", explain.CloudThrottle, "Glue GetTable", []string{proxy}},
		{`Get "https://api.example.com/v2/zones": headway: the server rejected 5 attempts to GET /v2/zones in 31s: 429 Too Many Requests`, explain.APIThrottle, "throttled by api.example.com", []string{"flow control", proxy}},
		{"status 429: too many outstanding requests", explain.APIThrottle, "in progress at once", []string{proxy}},
		{"WARN rate limited, retrying in 5s", explain.APIThrottle, "slow, but nothing failed", []string{"apiserver isn't involved"}},
	} {
		r := diagnose(t, tc.line)
		text := wording(t, r)
		if r.Cause != tc.cause || !strings.Contains(text, tc.says) {
			t.Errorf("%s: want %s and %q in:\n%s", tc.line, tc.cause, tc.says, text)
		}
		for _, never := range tc.neverSays {
			if strings.Contains(text, never) {
				t.Errorf("%s: %q is in:\n%s", tc.line, never, text)
			}
		}
	}
}

func TestManyLeasesAreTheLoadEvenWhenOneIsLost(t *testing.T) {
	var entries []entry
	for i, name := range []string{"a", "b", "c"} {
		entries = append(entries, say(float64(i), "error retrieving resource lock net/announce-"+name+": "+refused))
	}
	r := diagnose(t, bare()(append(entries, lost(5)...), klogLine))
	if text := wording(t, r); r.Cause != explain.LeaseStarved || !strings.Contains(text, "themselves the load") || strings.Contains(text, "a client of its own") {
		t.Errorf("got:\n%s", text)
	}
}
