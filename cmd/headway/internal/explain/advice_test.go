package explain_test

import (
	"strings"
	"testing"
)

func TestReportFitsItsReader(t *testing.T) {
	const warming = "failed to list *v1.Pod: storage is (re)initializing"
	goLine := func(err string) string { return klogLine(fail(0, err)) + "\n" }
	for _, tc := range []struct{ log, says, neverSays string }{
		{goLine(tooMany), "kube.Wrap", "sidecar"},
		{"Error from server (TooManyRequests): " + tooMany, "headway run", "kube.Wrap"},
		{strings.Repeat("Error: UPGRADE FAILED: "+refused+"\n", 5), "--burst-limit", "kube.Wrap"},
		{goLine(warming), "informers retry", "rather than fail"},
		{goLine(warming) + goLine("failed to wait for caches to sync"), "rather than fail", "informers retry"},
		{goLine("googleapi: Error 429: Too Many Requests"), "httpclient", "kube.Wrap"},
		{"An error occurred (Throttling) when calling the DescribeStacks operation", "The throttled call is DescribeStacks", "awssdk"},
		{
			goLine("SubscriptionRequestsThrottled: Number of 'read' requests for subscription 'a' exceeded the limit of '12000' for time interval '01:00:00'. Please try again after '17' seconds."),
			"subscription's read requests. It allows 12000 calls in 01:00:00. It asks for a wait of 17 s.", "httpclient",
		},
		{
			goLine("googleapi: Error 403: Quota exceeded for quota metric 'Queries' and limit 'Queries per minute' of service 'compute.googleapis.com'"),
			"The limit is 'Queries per minute', on 'Queries'. The service is compute.googleapis.com.", "awssdk",
		},
		{goLine("googleapi: Error 403: Quota exceeded for quota metric 'Queries' and limit 'Queries per day'"), "Quotas page", "httpclient"},
		{"headway: 412 requests, 3.2s queued in all, 17 rejections (429) absorbed", "server-429 (slow, but nothing failed)", "With Headway"},
		{"headway: 412 requests, 3.2s queued in all, 0 rejections (429) absorbed, 3 passed on", "server-429 (calls failed)", "With Headway"},
		{"headway: 9 requests, 0s queued in all, 0 rejections (429) absorbed", "No sign of", "no log lines"},
		{"headway: still holding back patch nodes for 10.96.0.1:443, for a seat", "wait in Headway's queue", "harmless"},
		{"toomanyrequests: retry-after: 1.1ms, allowed: 44000/minute", "44000 calls per minute", "With Headway"},
		{`rest_client_requests_total{code="429",host="10.96.0.1:443",method="GET"} 310`, "310 answers with the status 429", "1 line."},
		{`Error from server (NotFound): pods "web-0" not found`, "no log lines", "No sign of"},
	} {
		if text := wording(t, diagnose(t, tc.log)); !strings.Contains(text, tc.says) || strings.Contains(text, tc.neverSays) {
			t.Errorf("%s: want %q and not %q in:\n%s", tc.log, tc.says, tc.neverSays, text)
		}
	}
}
