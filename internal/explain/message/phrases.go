package message

// Marks is the set of known phrases in a line.
type Marks uint64

const (
	markWaited Marks = 1 << iota
	markWaitedOld
	markWaitedNew
	markClientSide
	markServerSide
	markRetryAfter
	markLimiter
	markRefused
	markTooMany
	mark429
	markOverload
	markCacheWarming
	markServerStopping
	markBudget
	markAWS
	markAWSRetries
	markAzure
	markAzureOwn
	markRateLimit
	markNodeDeleted
	markEtcd
	markNetwork
	markLeaseCall
	markLeaseLost
	markLeaseAcquired
	markShutdown
	markAudit

	// The marks below only qualify those above.
	markExpired
	markCanceled
	markSlow
	markConflict
	markDenied
	markDiscovery
	markAzureLock

	triggers = markExpired - 1
)

// Relevant reports whether the line is worth decoding.
func (m Marks) Relevant() bool { return m&triggers != 0 }

// Audit reports whether the line holds audit events.
func (m Marks) Audit() bool { return m.has(markAudit) }

// Continues reports whether a line with these marks can be the rest of a
// message that stopped short, rather than a message of its own.
func (m Marks) Continues(cut Event) bool {
	var allowed Marks
	switch cut.Kind {
	case LeaseFault, LeaseExpired:
		allowed = markLimiter | markRefused | markTooMany | markOverload | markEtcd | markNetwork
	case LimiterExpired:
		allowed = markRefused
	case CloudThrottled:
		allowed = markAzure | markTooMany
	default:
		allowed = markClientSide | markServerSide | markNetwork
	}
	return m&triggers&^allowed == 0
}

func (m Marks) has(some Marks) bool { return m&some != 0 }

// phrases lists what to look for, in any case. None has a quote, which loggers
// escape, and none is shorter than minPhrase.
func phrases() map[Marks][]string {
	return map[Marks][]string{
		// client-go, rest/request.go and rest/with_retry.go.
		markWaited:     {"Waited for "},
		markWaitedOld:  {"Throttling request took"},
		markWaitedNew:  {"Waited before sending"},
		markClientSide: {"not priority and fairness"},
		markServerSide: {"server-side throttling"},
		markRetryAfter: {"Got a Retry-After"},
		markLimiter:    {"limiter Wait returned"},
		markRefused:    {"would exceed context"},
		markDiscovery:  {"complete list of server APIs", "get resource list for", "server API group list", "API group resources"},

		// apimachinery's errors, and the apiserver's filters and cacher.
		markTooMany:        {"Too Many Requests", "TooManyRequests"},
		markOverload:       {"has received too many requests", "many requests, please try again later", "server (TooManyRequests)"},
		markCacheWarming:   {")initializing"},
		markServerStopping: {"shutting down, please try again"},
		markBudget:         {"evict pod as it would violate", "s disruption budget", "violates a PDB", "more than one PodDisruptionBudget"},
		markEtcd:           {"etcdserver: "},
		markAudit:          {"requestURI"},

		// The throttle codes of the AWS SDKs, less those that also mean a
		// quota or a conflict.
		markAWS: {
			"ThrottlingException", "ThrottledException", "RequestThrottled", "RequestLimitExceeded", "error Throttling:",
			"Throttling: Rate", "(Throttling)", "Code: Throttling", ": Rate exceeded", "ThroughputExceededException",
			"BandwidthLimitExceeded", "PriorRequestNotComplete", "error SlowDown", "SlowDown: ", "error TooManyRequestsException",
			"(TooManyRequestsException)", "TooManyRequestsException: ",
		},
		markAWSRetries: {"retry quota exceeded"},
		markAzure: {
			"RequestsThrottled", "TooManyRequestsReceived", "many requests have been received", "RESPONSE 429:",
			"HTTPStatusCode: 429", "cloud provider throttled", "measuredRequestCount",
		},
		markAzureOwn:    {"provider rate limited("},
		markAzureLock:   {"DueToAnotherOperation"},
		markRateLimit:   {"rateLimitExceeded", "RATE_LIMIT_EXCEEDED", "exceeded for quota metric"},
		markNodeDeleted: {"no longer present in cloud provider"},

		// client-go's leaderelection, the kubelet's lease controller, and what
		// programs print when they stop leading.
		markLeaseCall: {
			"retrieving resource lock", "retrieving lease lock", "to update lock", "to update lease", "to update node lease",
			"initially creating le", "ensure lease exists",
		},
		markLeaseLost: {
			"to renew lease", "leader election lost", "leaderelection lost", "lost leader", "leadership lost", "lost master",
			"leader lost", "stopped leading",
		},
		markLeaseAcquired: {"acquired lease"},
		markShutdown: {
			"Stopping and waiting for non leader", "Shutdown signal received", "received SIGTERM", "received SIGINT",
			"SIGTERM received", "signal terminated", "signal: terminated", "termination signal", "shutdown signal", "^C received",
		},

		markNetwork: {
			"connection refused", "connection reset", "client connection lost", "no route to host", "i/o timeout", "no such host",
			"network is unreachable", "TLS handshake timeout", "unexpected EOF", "sent GOAWAY", "connection timed out",
		},
		markSlow:     {"Client.Timeout", "Timeout: request did not", "unable to return a response in the time"},
		markExpired:  {"deadline exceeded"},
		markCanceled: {"context cancel"},
		markConflict: {"has been modified", "already exists"},
		markDenied:   {"is forbidden", "Unauthorized", "provide credentials"},
	}
}
