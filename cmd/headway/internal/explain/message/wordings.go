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
// The phrase of a mark matches in any case. It is in one row only, and has no
// double quote, which loggers escape. The phrase of a hint matches exactly.
// Where rows with different owners match, the first wins.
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
		row(mark429, "429"),
		row(markTooMany, "Too Many Requests", "TooManyRequests"),
		row(markOverload, "many requests, please try again later"),
		row(markServerOverload, "server has received too many requests", "server (TooManyRequests)"),
		row(markCacheWarming, ")initializing"),
		row(markServerStopping, "shutting down, please try again"),
		row(markEventLimit, "limit reached on type "),
		row(markBudget, "evict pod as it would violate", "s disruption budget", "violates a PDB", "more than one PodDisruptionBudget",
			"prevents pod eviction", "not enough pod disruption budget"),
		row(markDrainTimeout, "global timeout reached"),
		// Some tools word a refused eviction as a failed delete.
		row(hintEviction, "evict", "Evict", "delete pod ", "deleting pod "),
		// etcd's rpctypes, and what EKS adds to them.
		row(markEtcd, "etcdserver: "),
		row(markEtcdBusy, "etcdserver: too many requests", "etcdserver: throttle"),

		// What a server writes about its requests and its load.
		row(markAudit, "requestURI"),
		row(markGKE, "protoPayload", "cloudaudit.googleapis", "cloud.audit.AuditLog", "io.k8s.core.", "io.k8s.apps.", "io.k8s.coordination."),
		row(markAccess, " wrap.go:", "httplog.go:", " panic.go:"),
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
			"measuredRequestCount", "_ObservationWindow_", "' for time interval '", "Request rate is large", "VaultRequestTypeLimitReached",
			"is over the account limit", "ErrorCode:ServerBusy", "ErrorCode: ServerBusy", "ERROR CODE: ServerBusy", "ServiceCode=ServerBusy"),
		// The az CLI.
		limitOf(Azure, markCloud, "ERROR: (TooManyRequests)", "ERROR: (RequestThrottled)", "ERROR: (RateLimiting)", "The request is being throttled"),
		// The throttle codes of the AWS SDKs, less those that also mean a full quota or a conflict.
		limitOf(AWS, markCloud, "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestLimitExceeded", "error Throttling:",
			"Throttling: Rate", "(Throttling)", "Code: Throttling", ": Rate exceeded", "ThroughputExceededException",
			"BandwidthLimitExceeded", "PriorRequestNotComplete", "error SlowDown", "SlowDown: ", "error TooManyRequestsException",
			"(TooManyRequestsException)", "(SlowDown)", "Code: SlowDown",
			"Rate exceeded for shard", "Rate exceeded for stream", "configured provisioned throughput for", "Throughput exceeds the current capacity"),
		limitOf(AWSRetries, markCloud, "retry quota exceeded"),
		limitOf(AzureOwn, markCloud, "provider rate limited("),
		// gRPC's ResourceExhausted alone isn't enough: a full disk and an oversized message have it too.
		limitOf(Google, markCloud, "Resource has been exhausted", "Resource exhausted. Please try", "exceeded for quota metric",
			"exceeded for quota group", "ResourceExhausted desc = Quota exceeded", "RESOURCE_EXHAUSTED: Quota exceeded", "429 Quota exceeded",
			"for object mutation operations", "Exceeded rate limits: "),

		// A line with one of these words, or with a noun and a verb, is read for its meaning.
		row(markLimitWord, "throttl", "rate limit", "ratelimit", "rate-limit", "rate_limit", "too many", "toomany", "too_many", "slow down", "slowdown",
			"slow_down", "too fast", "too quickly", "too frequent", "too often", "request rate", "flood", "enhance your calm", "enhance_your_calm", "limiting ", "rejected_execution", "rejectedexecution"),
		row(markLimitNoun, "limit", "quota", "rate", "throughput", " per ", "qps", " tps", "rps "),
		row(markLimitVerb, "exceed", "reached", "exhausted", " hit", "surpassed", "breached", "violated", "too high", "over "),
		row(markNoCredit, "insufficient_quota", "exceeded your current quota"),

		// Hints of who sent a throttle.
		// fabric8, the official Java, Python and .NET clients, kopf and kube-rs.
		row(hintKubeClient, "KubernetesClientException", "io.kubernetes.client", "kubernetes.client.", "kubernetes_asyncio", "k8s.Autorest",
			"k8s.KubernetesException", "at k8s.", "kopf.", "kube_runtime", "kube_client", "Api(ErrorResponse", "(ErrorResponse {", "Api(Status {", "(Status {",
			"packages/kubernetes/", "Kubeclient::", "@kubernetes/client-node", "lightkube", "kr8s.", "pykube", "X-Kubernetes-Pf", "x-kubernetes-pf", `"kind":"Status"`, ` "kubernetes_`, ` "kubectl_`),
		limitOf(Registry, hintService, "toomanyrequests", "TOOMANYREQUESTS", "pull image", "ErrImagePull", "/manifests/", "/blobs/sha256"),
		limitOf(GitHub, hintService, "api.github.com", "githubusercontent.com", "docs.github.com", "GitHub API", "Github API", "GithubException", "kohsuke.github", "octokit"),
		limitOf(ACME, hintService, "letsencrypt.org", "zerossl.com", "acme:error"),
		limitOf(Azure, hintCloud, "management.azure", "vault.azure", "autorest", "azurerm", "azapi_", "/resourceGroups/", "Resource Group Name",
			"azure_", "cloud-provider-azure", "providers/Microsoft.", "Microsoft.Compute", "Microsoft.Network", "Microsoft.Storage", "Microsoft.Azure",
			"Azure.RequestFailed", "com.azure.", "azure.core.", "OperationNotAllowed", "aka.ms/", "(TooManyRequests) ", "RESPONSE 429:", "HTTPStatusCode: 429",
			"-- Original Error", "status 429 (429", "ManagedIdentity", "Microsoft.Rest.Azure", "ERROR: Too Many Requests(", "Code: 429 Message:",
			".azure.com", ".core.windows.net", "KeyVault", "keyvault", "Key Vault", "CosmosException", "azure.cosmos", "packages/azure/"),
		limitOf(Google, hintCloud, "googleapi", "quota metric", "gce_", "google.api_core", "com.google.api", "429 RESOURCE_EXHAUSTED", `: "RESOURCE_EXHAUSTED"`, `:"RESOURCE_EXHAUSTED"`,
			"'RESOURCE_EXHAUSTED'", "(gcloud.", "google.cloud", "com.google.cloud", "Google.Apis", "cloud.google.com", "ai.google.dev", "rateLimitExceeded", "RateLimitExceeded,"),
		limitOf(AWS, hintCloud, "operation error ", ", request id: ", "amazonaws.com", "com.amazonaws", "software.amazon", "(Service: ", "botocore", "boto3",
			"An error occurred (", "@aws-sdk", "aws-sdk", "Aws::", "AWSError", "Amazon.", "Request limit exceeded."),
		limitOf(OtherCloud, hintCloud, "hcloud", "hetzner", "digitalocean", "linode", "oraclecloud", "api.cloudflare", "openstack", "scaleway",
			"Hetzner", "DigitalOcean", "Linode", "aliyun", "tencentcloud", "TencentCloud", "huaweicloud", "cloud.ibm.com", "vultr", "oci.exceptions", "opc-request-id", "Opc request id", "OPC request ID"),
		limitOf(Registry, hintService, "pulling", "Pulling", "to pull", "docker.io", "ghcr.io", "quay.io", "oci://"),
		// Terraform quotes the resource that failed.
		limitOf(AWS, hintCloud, ` "aws_`),
		limitOf(Google, hintCloud, ` "google_`),
		limitOf(GitHub, hintService, ` "github_`),
		// A name alone counts only where the line has no host.
		limitOf(Azure, hintName, "Azure", " azure "),
		limitOf(AWS, hintName, "AWS", " aws ", "Route53", "Route 53", "CloudFormation", "CloudWatch", "EC2", "Rate exceeded"),
		limitOf(Google, hintName, "GCP", "GCE", "Google Cloud"),
		limitOf(GitHub, hintName, "GitHub", "Github"),
		limitOf(Registry, hintName, "Docker Hub", "DockerHub"),
		limitOf(OtherService, hintService, ".tf line "),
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
		row(markAwaiting, "beginning wait for", "is not ready: ", "Still creating...", "Still modifying...", "timed out waiting for", "to become ready", "to be ready"),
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
	}
}
