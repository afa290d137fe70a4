package message

// A wording is a row of the table: phrases that mean the same.
type wording struct {
	mark mark
	// owner is whose limit the phrases speak of, for a cloud or another service.
	owner   string
	phrases []string
}

func row(m mark, phrases ...string) wording { return wording{m, "", phrases} }

func limitOf(owner string, m mark, phrases ...string) wording { return wording{m, owner, phrases} }

// wordings is the table of everything that explain looks for. To teach it a
// wording, add a row here and a sample to testdata/samples.
//
// The phrase of a mark matches in any case. It has at least minPhrase bytes
// and no double quote, which loggers escape. The phrase of a hint matches
// exactly, and can be short. Where rows with different owners match, the first wins.
func wordings() []wording {
	return []wording{
		// client-go, rest/request.go and rest/with_retry.go.
		row(markWaited, "Waited for "),
		row(markWaitedOld, "Throttling request took"),
		row(markWaitedNew, "Waited before sending"),
		row(markClientSide, "not priority and fairness"),
		row(markServerSide, "server-side throttling"),
		row(markRetryAfter, "Got a Retry-After"),
		row(markLimiter, "limiter Wait returned"),
		row(markRefused, "would exceed context"),
		row(markDiscovery, "complete list of server APIs", "get resource list for", "server API group list", "API group resources"),

		// apimachinery's errors, and the apiserver's filters, cacher and admission plugins.
		row(markTooMany, "Too Many Requests", "TooManyRequests"),
		row(markOverload, "has received too many requests", "many requests, please try again later", "server (TooManyRequests)"),
		row(markCacheWarming, ")initializing"),
		row(markServerStopping, "shutting down, please try again"),
		row(markEventLimit, "limit reached on type "),
		row(markBudget, "evict pod as it would violate", "s disruption budget", "violates a PDB", "more than one PodDisruptionBudget"),
		row(hintEviction, "evict", "Evict"),
		// etcd's rpctypes, and what EKS adds to them.
		row(markEtcd, "etcdserver: "),
		row(markEtcdBusy, "etcdserver: too many requests", "etcdserver: throttle"),

		// What a server writes about its requests and its load.
		row(markAudit, "requestURI"),
		row(markGKE, "protoPayload", "cloudaudit.googleapis", "cloud.audit.AuditLog", "io.k8s.core.", "io.k8s.apps.", "io.k8s.coordination."),
		row(markAccess, " wrap.go:", "httplog.go:"),
		row(markMetric, "apiserver_flowcontrol_", "apiserver_request_t", "rest_client_requests_total"),
		row(markDump, "PriorityLevelName"),

		// Headway's own summaries and errors.
		row(markSummary, "held requests back", "still holding back", " queued in all, "),
		row(markHeadwayError, "headway: "),
		row(markSelfLimited, "seems to limit itself"),

		// Limits that name themselves, whatever the status code.
		limitOf(Registry, markService, "your pull rate limit", "authenticated pull rate limit", "toomanyrequests: Rate exceeded",
			"toomanyrequests: Data limit", "toomanyrequests: retry-after"),
		limitOf(KubeletPulls, markService, "pull QPS exceeded"),
		limitOf(GitHub, markService, "API rate limit exceeded for", "API rate limit already exceeded", "secondary rate limit",
			"still exceeded until", "abuse detection mechanism", "[rate reset in"),
		limitOf(ACME, markService, "error:rateLimited", "rateLimited :: ", "certificates already issued", ") already issued for",
			"too many failed authorizations", "too many new orders"),
		limitOf(Azure, markCloud, "RequestsThrottled", "TooManyRequestsReceived", "many requests have been received", "cloud provider throttled",
			"measuredRequestCount", "_ObservationWindow_", "' for time interval '", "Request rate is large"),
		// The az CLI.
		limitOf(Azure, markCloud, "ERROR: (TooManyRequests)", "ERROR: (RequestThrottled)", "ERROR: (RateLimiting)", "The request is being throttled"),
		// The throttle codes of the AWS SDKs, less those that also mean a full quota or a conflict.
		limitOf(AWS, markCloud, "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestLimitExceeded", "error Throttling:",
			"Throttling: Rate", "(Throttling)", "Code: Throttling", ": Rate exceeded", "ThroughputExceededException",
			"BandwidthLimitExceeded", "PriorRequestNotComplete", "error SlowDown", "SlowDown: ", "error TooManyRequestsException",
			"(TooManyRequestsException)", "TooManyRequestsException: "),
		limitOf(AWSRetries, markCloud, "retry quota exceeded"),
		limitOf(AzureOwn, markCloud, "provider rate limited("),
		// gRPC's ResourceExhausted alone isn't enough: a full disk and an oversized message have it too.
		limitOf(Google, markCloud, "Resource has been exhausted", "Resource exhausted. Please try", "exceeded for quota metric",
			"exceeded for quota group", "ResourceExhausted desc = Quota exceeded", "RESOURCE_EXHAUSTED: Quota exceeded", "429 Quota exceeded"),

		// These, like a bare 429, need a hint of whose they are.
		row(markRateLimit, "rateLimitExceeded", "RATE_LIMIT_EXCEEDED", "rate limit exceeded", "429 Rate limit"),
		// fabric8, the official Java, Python and .NET clients, kopf and kube-rs.
		row(hintKubeClient, "KubernetesClientException", "io.kubernetes.client", "kubernetes.client.", "kubernetes_asyncio", "k8s.Autorest",
			"k8s.KubernetesException", "at k8s.", "kopf.", "kube_runtime", "kube_client", "Api(ErrorResponse", "(ErrorResponse {", "Api(Status {", "(Status {"),
		limitOf(Registry, hintService, "toomanyrequests", "TOOMANYREQUESTS", "pull image", "ErrImagePull", "/manifests/", "/blobs/sha256"),
		limitOf(GitHub, hintService, "api.github.com", "githubusercontent.com", "docs.github.com"),
		limitOf(ACME, hintService, "letsencrypt.org", "zerossl.com", "acme:error"),
		limitOf(Azure, hintCloud, "management.azure", "vault.azure", "autorest", "azurerm", "azapi_", "/resourceGroups/", "Resource Group Name",
			"azure_", "cloud-provider-azure", "providers/Microsoft.", "Microsoft.Compute", "Microsoft.Network", "Microsoft.Storage", "Microsoft.Azure",
			"Azure.RequestFailed", "com.azure.", "azure.core.", "OperationNotAllowed", "aka.ms/", "(TooManyRequests) ", "RESPONSE 429:", "HTTPStatusCode: 429",
			"-- Original Error", "status 429 (429", "/subscriptions/", "ManagedIdentity", "Microsoft.Rest.Azure", "ERROR: Too Many Requests(", "Code: 429 Message:"),
		limitOf(Google, hintCloud, "googleapi", "quota metric", "gce_", "google.api_core", "com.google.api", "RESOURCE_EXHAUSTED", "(gcloud."),
		limitOf(AWS, hintCloud, "operation error ", "status code: 429, request id"),
		limitOf(OtherCloud, hintCloud, "hcloud", "hetzner", "digitalocean", "linode", "oraclecloud", "api.cloudflare", "openstack", "scaleway"),
		limitOf(Registry, hintService, "pulling", "Pulling", "to pull", "docker.io", "ghcr.io", "quay.io", "oci://"),
		row(hintKubeClient, "ApiException", "HttpOperationException"),
		// Terraform quotes the resource that failed.
		row(hintKubeClient, ` "kubernetes_`, ` "kubectl_`),
		limitOf(AWS, hintCloud, ` "aws_`),
		limitOf(Google, hintCloud, ` "google_`),
		limitOf(GitHub, hintService, ` "github_`),
		limitOf(OtherService, hintService, ".tf line ", "API rate limit exceeded"),
		row(hintKubeTrace, "round_trippers", "Response Status: ", "apiserver"),
		row(hintInformer, "reflector", "Reflector", "atch returned", "ailed to list *", "Failed to watch"),
		// Azure's network provider answers 429 while another operation holds the resource.
		row(markAzureLock, "DueToAnotherOperation", "AnotherOperationInProgress", "A retryable error occurred"),
		row(markNodeDeleted, "no longer present in cloud provider"),

		// client-go's leaderelection, and the kubelet's lease controller.
		row(markLeaseCall, "retrieving resource lock", "retrieving lease lock", "to update lock", "to update lease", "to update node lease",
			"initially creating le", "ensure lease exists"),
		row(markRenewFailed, "to renew lease"),
		row(markRelease, "to release lock", "to release lease"),
		// Elections in other languages.
		row(markLeaseCall, "while acquiring lock", "while renewing lock", "renew the leader le", "renew leader le", "not renew the lease",
			"not renew lease", "to renew the lease", "to acquire or renew", "lease renewal failed", "to renew leadership"),
		// What programs print when they start and stop leading.
		row(markLeaseLost, "leader election lost", "leaderelection lost", "lost leader", "leadership lost", "lost master", "leader lost",
			"stopped leading", "leader lease lost", "lost the leader", "no longer leader", "no longer the leader", "stopped being a leader",
			"Renew deadline reached", "lose leadership"),
		row(markLeaseAcquired, "acquired lease", "acquired leader", "elected leader", "started leading"),
		row(hintElection, "leaderelection", "eader election", "LeaderElect", "LeaseLock", "resource lock", "lease lock", "optimistically",
			"leader lease", "leadership", "/leases/"),
		// Vault and DHCP renew leases too, and etcd and Kafka lose leaders.
		row(hintOtherLease, "vault", "Vault", "dhcp", "DHCP", "raft", "Raft", "kafka", "Kafka", "partition", "Partition", "etcd", "lease_id"),

		row(markShutdown, "Stopping and waiting for non leader", "Shutdown signal received", "received SIGTERM", "received SIGINT",
			"SIGTERM received", "signal terminated", "signal: terminated", "termination signal", "shutdown signal", "^C received"),
		row(markExit, "problem running manager", "unable to start manager", "failed to wait for caches", "for cache to be synced"),
		// An error that can go on in the next lines: Terraform's box, and exceptions.
		row(markErrorStart, "│ Error: ", "ApiException", "HttpOperationException", "RequestFailedException"),

		// Why a call failed.
		row(markNetwork, "connection refused", "connection reset", "client connection lost", "no route to host", "i/o timeout", "no such host",
			"network is unreachable", "TLS handshake timeout", "unexpected EOF", "sent GOAWAY", "connection timed out"),
		row(hintNetwork, "(Connect)", "(SendRequest)", "error trying to connect", "ConnectException", "UnknownHostException", "SocketException", "dns error"),
		row(markSlow, "Client.Timeout", "Timeout: request did not", "unable to return a response in the time"),
		row(hintTimeout, "timed out", "TimedOut", "TimeoutException", "timeout period", "TaskCanceledException", "Elapsed(", "has elapsed", "renew deadline"),
		row(hintServerError, "rpc error", "the server", "Internal error", "apiserver"),
		row(markExpired, "deadline exceeded"),
		row(markCanceled, "context cancel"),
		row(markConflict, "has been modified", "already exists"),
		row(markDenied, "is forbidden", "Unauthorized", "provide credentials"),

		// Whether the reader can change Go code. Those of a command-line tool can't.
		row(hintNotGo, "java.", "io.fabric8", "System.", "ApiException", "aiohttp", "botocore", "An error occurred (", "ERROR: (", "│", " kubelet  "),
		row(hintGo, ".go:", "Reconciler error", "econcileID", "the server has received too many requests", "operation error ", "googleapi: ",
			"rpc error: code", "RESPONSE 429", "autorest", "status code: ", `Get "http`, `Post "http`, `Put "http`, `Patch "http`, "[rate reset in"),
	}
}
