package explain_test

import (
	"slices"
	"time"

	"github.com/headway/headway/cmd/headway/internal/explain"
)

// An entry is a log call, before any logger has formatted it.
type entry struct {
	second float64
	msg    string
	// delay and the pairs in fields are structured values.
	delay  time.Duration
	fields []string
}

// A story is what one process logged, and the right answer for it.
type story struct {
	name    string
	entries []entry
	want    answer
}

type answer struct {
	Cause   explain.Cause
	Impact  explain.Impact
	Thin    bool
	Waits   int
	MaxWait time.Duration
}

const (
	host      = "https://10.96.0.1:443"
	podURL    = host + "/api/v1/namespaces/shop/pods/web-429"
	leaseURL  = host + "/apis/coordination.k8s.io/v1/namespaces/shop/leases/operator?timeout=5s"
	refused   = "client rate limiter Wait returned an error: rate: Wait(n=1) would exceed context deadline"
	expired   = "client rate limiter Wait returned an error: context deadline exceeded"
	canceled  = "client rate limiter Wait returned an error: context canceled"
	tooMany   = "the server has received too many requests and has asked us to try again later"
	budget    = "Cannot evict pod as it would violate the pod's disruption budget."
	retry429  = `retries: 1, retry-after: 1s - retry-reason: due to server-side throttling, FlowSchema UID: "5b1c"`
	ownReason = "client-side throttling, not priority and fairness"
	ms        = time.Millisecond
)

func say(second float64, msg string, fields ...string) entry {
	return entry{second: second, msg: msg, fields: fields}
}

func fail(second float64, err string) entry { return say(second, "Reconciler error", "error", err) }

func waitV20(second float64, d time.Duration, verb, url string) entry {
	return say(second, "Throttling request took "+d.String()+", request: "+verb+":"+url)
}

func waitV22(second float64, d time.Duration, verb, url string) entry {
	return say(second, "Waited for "+d.String()+" due to "+ownReason+", request: "+verb+":"+url)
}

func waitV33(second float64, d time.Duration, verb, url string) entry {
	return entry{second, "Waited before sending request", d, []string{"reason", ownReason, "verb", verb, "URL", url}}
}

func retryV33(second float64, reason, verb, url string) entry {
	return entry{second, "Waited before sending request", 1200 * ms, []string{"reason", reason, "verb", verb, "URL", url}}
}

func leaseFails(second float64, err string) entry {
	return say(second, "Error retrieving lease lock", "lock", "shop/operator", "error", err)
}

func lost(second float64) []entry {
	return []entry{
		say(second, "Failed to renew lease", "lock", "shop/operator", "error", "context deadline exceeded"),
		say(second+0.01, "problem running manager", "error", "leader election lost"),
	}
}

// queue is three waits that grow to 12.5 s, ten seconds apart.
func queue(second float64) []entry {
	return []entry{
		waitV22(second, 1500*ms, "PATCH", podURL), waitV33(second+10, 12500*ms, "PATCH", podURL), waitV20(second+20, 9*time.Second, "PUT", podURL),
	}
}

func every(n int, start, step float64, e entry) []entry {
	entries := make([]entry, n)
	for i := range entries {
		e.second = start + float64(i)*step
		entries[i] = e
	}
	return entries
}

func of(entries ...entry) []entry { return entries }

func stories() []story {
	return slices.Concat(clientStories(), leaseStories(), serverStories(), cloudStories(), serviceStories(), nearMisses())
}

func clientStories() []story {
	discovery := of(
		waitV20(0, 1100*ms, "GET", host+"/apis/batch/v1?timeout=32s"),
		waitV22(10, 11*time.Second, "GET", host+"/k8s/clusters/c-1/apis/keda.sh/v1alpha1?timeout=32s"),
		waitV33(20, 3*time.Second, "GET", host+"/api/v1?timeout=32s"))
	return []story{
		{"growing waits", queue(0), answer{explain.ClientThrottle, explain.Delay, false, 3, 12500 * ms}},
		{"short waits", every(30, 0, 0.2, waitV33(0, 180*ms, "GET", podURL)), answer{explain.ClientThrottle, explain.Harmless, false, 30, 180 * ms}},
		{"a limiter that stays saturated", every(8, 0, 10, waitV22(0, 1500*ms, "GET", podURL)), answer{explain.ClientThrottle, explain.Delay, false, 8, 1500 * ms}},
		{"one long wait", of(waitV33(0, 64*time.Second, "GET", podURL)), answer{explain.ClientThrottle, explain.Delay, true, 1, 64 * time.Second}},
		{"one wait quoted twice", of(say(0, waitV22(0, 3*time.Second, "GET", podURL).msg, "original", waitV22(0, 3*time.Second, "GET", podURL).msg)),
			answer{explain.ClientThrottle, explain.Delay, true, 1, 3 * time.Second}},
		{"waits and then a shutdown", append(queue(0), say(22, "Stopping and waiting for non leader election runnables"), fail(22.1, canceled)),
			answer{explain.ClientThrottle, explain.Delay, false, 3, 12500 * ms}},
		{"one 429 among many waits", append(every(10, 0, 10, waitV33(0, 7*time.Second, "PUT", podURL)), fail(101, tooMany)),
			answer{explain.ClientThrottle, explain.Delay, false, 10, 7 * time.Second}},
		{"a lease that waits and is kept", append(queue(0), waitV33(30, 3*time.Second, "PUT", leaseURL)), answer{explain.ClientThrottle, explain.Delay, false, 4, 12500 * ms}},
		{"lists aren't discovery", every(3, 0, 10, waitV22(0, 4*time.Second, "GET", host+"/apis/apps/v1/deployments?timeout=32s")),
			answer{explain.ClientThrottle, explain.Delay, false, 3, 4 * time.Second}},

		{"discovery", discovery, answer{explain.DiscoveryStorm, explain.Delay, false, 3, 11 * time.Second}},
		{"discovery that times out", append(slices.Clone(discovery), fail(31, "unable to retrieve the complete list of server APIs: keda.sh/v1: "+refused)),
			answer{explain.DiscoveryStorm, explain.Failure, false, 3, 11 * time.Second}},
		{"repeated discovery and then a timeout", append(every(3, 0, 10, discovery[0]), fail(40, expired)), answer{explain.DiscoveryStorm, explain.Delay, false, 3, 1100 * ms}},
		{"a brief discovery and then a timeout", of(discovery[0], fail(40, expired)), answer{explain.CallerCanceled, explain.Failure, false, 1, 1100 * ms}},

		{"refusals behind a queue", append(queue(0), fail(21, refused)), answer{explain.DeadlineInLimiter, explain.Failure, false, 3, 12500 * ms}},
		{"refusals in the oldest wording", append(queue(0), fail(21, "rate: Wait(n=1) would exceed context deadline")),
			answer{explain.DeadlineInLimiter, explain.Failure, false, 3, 12500 * ms}},
		{"waits that use up a deadline", append(queue(0), fail(21, expired)), answer{explain.DeadlineInLimiter, explain.Failure, false, 3, 12500 * ms}},
		{"many refusals and no logged wait", every(12, 0, 0.1, fail(0, refused)), answer{Cause: explain.DeadlineInLimiter, Impact: explain.Failure}},

		{"a cancelled context", of(fail(0, canceled)), answer{Cause: explain.CallerCanceled, Impact: explain.Failure}},
		{"a timeout beside short waits", of(waitV22(0, 90*ms, "GET", podURL), fail(5, expired)), answer{explain.CallerCanceled, explain.Failure, false, 1, 90 * ms}},
		{"one refusal and no logged wait", of(fail(0, refused)), answer{Cause: explain.DeadlineInLimiter, Impact: explain.Failure, Thin: true}},
		{"a refusal after a wait for readiness", of(say(0, "Deployment is not ready: shop/web"), fail(2, refused)), answer{Cause: explain.CallerCanceled, Impact: explain.Failure, Thin: true}},
		{"a timeout at its last moment", of(fail(0, "waiting for the rollout: "+refused)), answer{Cause: explain.CallerCanceled, Impact: explain.Failure, Thin: true}},
		{"a timeout an hour after a wait", of(waitV22(0, 1200*ms, "GET", podURL), fail(3600, "waiting for the rollout: "+refused)), answer{explain.CallerCanceled, explain.Failure, true, 1, 1200 * ms}},
		{"a timeout an hour after one long wait", of(waitV22(0, 4*time.Second, "GET", podURL), fail(3600, expired)),
			answer{explain.CallerCanceled, explain.Failure, false, 1, 4 * time.Second}},
		{"a leader that shuts down", of(
			say(0, "Stopping and waiting for non leader election runnables"), leaseFails(0.1, canceled),
			say(0.2, "failed to renew lease shop/operator: timed out waiting for the condition"),
			say(0.3, "error received after stop sequence was engaged", "error", "leader election lost")),
			answer{Cause: explain.CallerCanceled, Impact: explain.Harmless}},
	}
}

func leaseStories() []story {
	starved := answer{explain.LeaseStarved, explain.Failure, false, 3, 12500 * ms}
	other := answer{explain.LeaseLostOther, explain.Failure, false, 3, 12500 * ms}
	onWire := func(err string) string { return `Get "` + leaseURL + `": ` + err }
	return []story{
		{"a refused renewal", slices.Concat(queue(0), of(leaseFails(21, refused)), lost(30), of(fail(30.1, canceled))), starved},
		{"a refused renewal in a log that ends early", append(queue(0), leaseFails(21, refused)), starved},
		{"an old blip and then refusals", slices.Concat(of(leaseFails(0, onWire("connection reset by peer"))), queue(20), of(leaseFails(41, refused)), lost(50)), starved},
		{"a renewal that waits out its deadline", slices.Concat(of(waitV22(9, 9800*ms, "PUT", leaseURL), leaseFails(10, onWire("context deadline exceeded"))), lost(10.1)),
			answer{explain.LeaseStarved, explain.Failure, false, 1, 9800 * ms}},
		{"long waits and a silent loss", append(queue(0), lost(25)...), answer{explain.LeaseStarved, explain.Failure, true, 3, 12500 * ms}},

		{"the network beside long waits", slices.Concat(queue(0), of(leaseFails(21, onWire("dial tcp 10.96.0.1:443: connect: connection refused")), leaseFails(29, expired)), lost(30)), other},
		{"a slow server and then a refusal", slices.Concat(queue(0), of(leaseFails(25, onWire("net/http: request canceled (Client.Timeout exceeded while awaiting headers)")), leaseFails(29.9, refused)), lost(30)), other},
		{"a renewal that times out on the wire", slices.Concat(queue(0), of(leaseFails(29, onWire("context deadline exceeded"))), lost(30)), other},
		{"etcd's too many requests", slices.Concat(of(leaseFails(0, "etcdserver: too many requests")), lost(8)), answer{Cause: explain.Server429, Impact: explain.Failure}},
		{"etcd's timeout", slices.Concat(of(leaseFails(0, "etcdserver: request timed out")), lost(8)), answer{Cause: explain.LeaseLostOther, Impact: explain.Failure}},
		{"a slow answer among 429s", slices.Concat(of(fail(0, tooMany), leaseFails(5, onWire("Client.Timeout exceeded while awaiting headers"))), lost(8)),
			answer{Cause: explain.Server429, Impact: explain.Failure, Thin: true}},
		{"another client's words for a failed call", of(say(0, "failed to renew lease", "error", "ApiError: slow down (ErrorResponse { code: 429 })"), say(5, "lost the leader lease")),
			answer{Cause: explain.Server429, Impact: explain.Failure}},
		{"another writer", slices.Concat(of(say(0, `Failed to update lock: Operation cannot be fulfilled on leases.coordination.k8s.io "operator": the object has been modified`)), lost(8)),
			answer{Cause: explain.LeaseLostOther, Impact: explain.Failure}},
		{"waits long before a silent loss", append(queue(0), lost(900)...), answer{explain.LeaseLostOther, explain.Failure, true, 3, 12500 * ms}},
		{"renewals failing in a log that ends early", every(3, 0, 2, leaseFails(0, onWire("dial tcp: i/o timeout"))), answer{Cause: explain.LeaseLostOther, Impact: explain.Failure}},

		{"a fault and a refusal in a log that ends early", of(leaseFails(0, onWire("no route to host")), leaseFails(9, refused)), answer{Cause: explain.LeaseLostOther, Impact: explain.Failure}},
		{"a renewal that is out of time, and nothing else", of(leaseFails(0, expired)), answer{Cause: explain.LeaseLostOther, Impact: explain.Failure, Thin: true}},
		{"a manager that stops before it says why", of(say(0, "Stopping and waiting for non leader election runnables"), lost(1)[1]),
			answer{Cause: explain.LeaseLostOther, Impact: explain.Failure, Thin: true}},
		{"a loss soon after a restart", append(of(say(0, "received SIGTERM"), say(5, "Successfully acquired lease")), lost(30)...),
			answer{Cause: explain.LeaseLostOther, Impact: explain.Failure, Thin: true}},

		{"rejected renewals", slices.Concat(of(leaseFails(0, tooMany+" (get leases.coordination.k8s.io operator)"), leaseFails(9, expired)), lost(10)), answer{Cause: explain.Server429, Impact: explain.Failure}},
		{"renewals retried until the deadline", slices.Concat(of(retryV33(2, retry429, "PUT", leaseURL), leaseFails(9.9, expired)), lost(10)), answer{Cause: explain.Server429, Impact: explain.Failure, Thin: true}},
	}
}

func serverStories() []story {
	rejected := answer{Cause: explain.Server429, Impact: explain.Failure}
	retried := answer{Cause: explain.Server429, Impact: explain.Delay}
	blocked := answer{Cause: explain.EvictionBlocked, Impact: explain.Failure}
	return []story{
		{"rejections", of(fail(0, tooMany+" (patch pods web)")), rejected},
		{"the filter's own words", of(fail(0, "Too many requests, please try again later.")), rejected},
		{"a server that shuts down", of(fail(0, "The apiserver is shutting down, please try again later.")), rejected},
		{"a cache that warms up", of(fail(0, "failed to list *v1.Pod: storage is (re)initializing")), rejected},
		{"an overloaded etcd", of(fail(0, "etcdserver: too many requests")), rejected},
		{"EKS's etcd", of(fail(0, "rpc error: code = ResourceExhausted desc = etcdserver: throttle: too many requests")), rejected},
		{"the .NET client", of(fail(0, "k8s.Autorest.HttpOperationException: Operation returned an invalid status code 'TooManyRequests'")), rejected},
		{"the Java client", of(fail(0, "io.kubernetes.client.openapi.ApiException: Message: \nHTTP response code: 429")), rejected},
		{"retries", of(retryV33(0, retry429, "GET", podURL), say(10, "Waited for 2.1s, "+retry429+" - request: GET:"+podURL)), retried},
		{"a traced 429", of(say(0, "Response", "verb", "GET", "url", podURL, "status", "429 Too Many Requests")), rejected},
		{"a watch that backs off", of(say(0, "Watch returned 429 - backing off", "type", "*v1.Pod")), retried},
		{"a retry that gives no status", of(say(0, "Got a Retry-After 1s response for attempt 1 to "+podURL)), answer{Cause: explain.Server429, Impact: explain.Delay, Thin: true}},
		{"rejections and then refusals", slices.Concat(every(3, 0, 1, fail(0, tooMany)), queue(5), of(fail(26, refused))), answer{explain.Server429, explain.Failure, false, 3, 12500 * ms}},
		{"an eviction rejected for load", of(retryV33(0, retry429, "POST", podURL+"/eviction")), retried},

		{"a drain that gives up", of(fail(0, `error when evicting pods/"web-0" -n "shop": global timeout reached: 2m0s`)), answer{Cause: explain.EvictionBlocked, Impact: explain.Failure, Thin: true}},
		{"a budget", of(fail(0, budget)), blocked},
		{"a traced eviction", of(say(0, "POST "+podURL+"/eviction"), say(0.1, "Response Status: 429 Too Many Requests in 9 milliseconds"), fail(0.2, budget)), blocked},
		{"a drain that waits and times out", slices.Concat(of(waitV22(0, 1300*ms, "GET", podURL)), every(4, 1, 5, fail(0, budget)), of(fail(21, expired))),
			answer{explain.EvictionBlocked, explain.Failure, false, 1, 1300 * ms}},
	}
}

func cloudStories() []story {
	var all []story
	for name, err := range map[string]string{
		"the first AWS SDK": "Throttling: Rate exceeded\n\tstatus code: 400, request id: 90f9",
		"S3":                "operation error S3: PutObject, https response error StatusCode: 503, api error SlowDown: Please reduce your request rate.",
		"EKS":               "operation error EKS: DescribeCluster, https response error StatusCode: 429, TooManyRequestsException: Too Many Requests",
		"boto":              "An error occurred (RequestLimitExceeded) when calling the DescribeInstances operation",
		"azcore":            "GET https://management.azure.com/subscriptions/1/vms\n---\nRESPONSE 429: 429 Too Many Requests\nERROR CODE: SubscriptionRequestsThrottled",
		"autorest":          `compute.DisksClient#Get: Failure responding to request: StatusCode=429 -- Original Error: autorest/azure: Status=429`,
		"Azure's back-off":  `Retriable: true, RetryAfter: 16s, HTTPStatusCode: 0, RawError: azure cloud provider throttled for operation VMSSGet with reason "client throttled"`,
		"Google's gRPC":     "rpc error: code = ResourceExhausted desc = Quota exceeded for quota metric 'Requests' and limit 'Requests per minute'",
		"Google in Java":    "com.google.api.gax.rpc.ResourceExhaustedException: io.grpc.StatusRuntimeException: RESOURCE_EXHAUSTED: Quota exceeded.",
		"Azure in .NET":     "Azure.RequestFailedException: Service request failed. Status: 429 (Too Many Requests)",
		"the az CLI":        "(TooManyRequests) Please retry.\nCode: TooManyRequests",
		"Google":            "googleapi: Error 403: Rate Limit Exceeded, rateLimitExceeded",
	} {
		all = append(all, story{name, of(fail(0, err), fail(9, expired)), answer{Cause: explain.CloudThrottle, Impact: explain.Failure}})
	}
	return append(all, story{"a spent retry quota", of(fail(0, "operation error EC2: RunInstances, failed to get rate limit token, retry quota exceeded, 0 available, 5 requested")),
		answer{Cause: explain.CloudThrottle, Impact: explain.Failure, Thin: true}})
}

func serviceStories() []story {
	var all []story
	for name, err := range map[string]string{
		"Docker Hub":                   `failed to pull image "nginx": 429 Too Many Requests - toomanyrequests: You have reached your pull rate limit`,
		"ECR's registry":               "Error response from daemon: toomanyrequests: Rate exceeded",
		"a registry in Google's cloud": `failed to pull image "gcr.io/a/b": unexpected status from HEAD request to https://storage.googleapis.com/b: 429 Too Many Requests`,
		"GitHub's secondary limit":     "POST https://api.github.com/graphql: 403 You have exceeded a secondary rate limit",
		"GitHub's raw files":           `Get "https://raw.githubusercontent.com/a/b/main/index.yaml": 429 Too Many Requests`,
		"an older ACME server":         "429 urn:acme:error:rateLimited: Error creating new authz",
		"GitLab":                       "GET https://gitlab.example.com/api/v4/projects/1: 429 Retry later",
		"a chart repository":           "failed to fetch https://charts.example.com/index.yaml : 429 Too Many Requests",
		"a Terraform provider":         `429 Too Many Requests on main.tf line 3, in resource "mail_template" "welcome":`,
		"another service":              `Post "https://chat.example.com/api/v1/messages": 429 Too Many Requests`,
	} {
		all = append(all, story{name, of(fail(0, err)), answer{Cause: explain.APIThrottle, Impact: explain.Failure}})
	}
	unnamed := answer{Cause: explain.APIThrottle, Impact: explain.Failure, Thin: true}
	return append(all,
		story{"a link to advice", of(fail(0, "429 Too Many Requests, see https://example.com/limits")), unnamed},
		story{"a sender that isn't named", of(fail(0, "unexpected status code: 429")), unnamed})
}

func nearMisses() []story {
	none := answer{Cause: explain.None, Impact: explain.Harmless}
	foreign := answer{Cause: explain.None, Impact: explain.Harmless, Thin: true}
	return []story{
		{"429 in names and numbers", of(
			say(0.429, "synced 429 pods", "took", "1.429s", "port", "4290", "id", "a-429-b", "count", "429"),
			say(1, "GET "+podURL+" 200 OK in 429 milliseconds"), fail(2, "exit code 4291"), fail(3, "error: 429.5 is out of range")), none},
		{"other waits", of(say(0, "Waited for 5s for the pod to start"), say(1, "Waited for 3s, retrying"), say(2, "CPU throttling is high")), none},
		{"a retry after a fault", of(
			say(0, "Waited for 1.2s, retries: 1, retry-after: 1s - retry-reason: due to retryable error, error: unexpected EOF - request: GET:"+podURL),
			retryV33(10, "retries: 2, retry-after: 1s - retry-reason: 503", "GET", podURL)), none},
		{"a standby that starts before the server", of(leaseFails(0, `Get "`+leaseURL+`": connection refused`), say(2, "Successfully acquired lease")), none},
		{"a Vault lease", of(say(0, "vault: failed to renew lease database/creds/app")), none},
		{"a database's lock", of(say(0, "Exception occurred while acquiring lock for order 7: connection refused")), none},
		{"a plain timeout", of(fail(0, "context deadline exceeded")), none},
		{"a budget in passing", of(say(0, "updated the app's disruption budget")), none},
		{"a webhook", of(fail(0, `admission webhook "quota.example.com" denied the request: too many requests`)), foreign},
		{"a locked Azure resource", of(fail(0, "RESPONSE 429: 429 Too Many Requests\nERROR CODE: RetryableErrorDueToAnotherOperation")), none},
	}
}
