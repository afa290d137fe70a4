// Package message recognises the log messages that bear on throttling, whatever
// logger is around them. Kubernetes' messages are known by their words, which
// are in the table in wordings.go. Anyone else's are read for their meaning, in
// claim.go and mention.go.
package message

import "time"

// A Kind is what a message says happened.
type Kind uint8

// The kinds of message.
const (
	None Kind = iota

	// Wait is time spent in client-go's limiter by an ordinary request.
	Wait
	// WaitDiscovery is the same for an API discovery document.
	WaitDiscovery
	// WaitLease is the same for a Lease.
	WaitLease
	// WaitUnclear is a wait whose URL is cut or missing.
	WaitUnclear

	// LimiterRefused is the limiter declining to wait past a deadline.
	LimiterRefused
	// LimiterExpired is the limiter finding the deadline already past.
	LimiterExpired
	// LimiterCanceled is the limiter finding the context cancelled.
	LimiterCanceled
	// DiscoveryFailed is a discovery request that the limiter ended.
	DiscoveryFailed

	// Rejected is a call that failed with the apiserver's 429.
	Rejected
	// Retried is a 429 that client-go is about to retry.
	Retried
	// RetriedUnclear is a retry whose cause, a 429 or a fault, isn't given.
	RetriedUnclear
	// RejectedUnclear is a 429 from the apiserver to an unnamed request, which
	// client-go may go on to retry.
	RejectedUnclear
	// RejectedUnnamed is an unnamed request that failed with the apiserver's 429.
	RejectedUnnamed
	// EvictionBlocked is an eviction that a PodDisruptionBudget refused.
	EvictionBlocked
	// CloudThrottled is a cloud API's throttle, whatever its status code.
	CloudThrottled
	// APIThrottled is the limit of another service, such as a registry.
	APIThrottled
	// Unexplained429 is a 429 with no reason, from a sender that isn't in the table.
	Unexplained429
	// Foreign429 is a 429 that gives another reason than a rate limit.
	Foreign429
	// TimedOut is a request that the apiserver's log shows answered with 504.
	TimedOut
	// NodeDeleted is a cloud controller deleting a Node.
	NodeDeleted
	// Fault is a network, etcd or server failure of a Kubernetes request.
	Fault

	// Held is Headway's summary of requests that waited in its queue.
	Held
	// HeldAfter429 is such a summary that counts rejections by the server.
	HeldAfter429
	// HeldTooLong is a call that failed while it waited in Headway's queue.
	HeldTooLong
	// WouldHold is a summary in shadow mode, with no rejection.
	WouldHold
	// SelfLimited is the proxy noticing a client's own rate limiter.
	SelfLimited

	// LeaseRefused is a lease call that the limiter refused.
	LeaseRefused
	// LeaseRejected is a lease call that got a 429.
	LeaseRejected
	// LeaseFault is a lease call that the network or the server failed.
	LeaseFault
	// LeaseTimeout is a lease call whose time ran out after it was sent.
	LeaseTimeout
	// LeaseExpired is a lease call whose time ran out before it was sent.
	LeaseExpired
	// LeaseUnexplained is a lease call that failed for a reason that isn't given.
	LeaseUnexplained
	// LeaseConflict is a lease that somebody else wrote.
	LeaseConflict
	// LeaseLost is the end of leadership.
	LeaseLost
	// LeaseAcquired is its start.
	LeaseAcquired
	// Shutdown is a process that was told to stop.
	Shutdown
	// Exit is a program that gives up, such as one whose caches didn't fill.
	Exit
	// Awaiting is a program that polls until something is ready.
	Awaiting

	// Kinds is the number of kinds.
	Kinds
)

// IsWait reports whether k is a client-side throttle message.
func (k Kind) IsWait() bool { return Wait <= k && k <= WaitUnclear }

// An Event is a recognised message. Its strings may point into the line.
type Event struct {
	Kind Kind
	// Delay is how long a wait was, if the line says.
	Delay time.Duration
	// Operation is the request, if the line says.
	Operation Operation
	// Detail is one of this package's fixed phrases, or empty.
	Detail string
	// Lease is the "namespace/name" or "name" of an election's Lease, if the
	// line gives it.
	Lease string
	// Repeats is how many events the line stands for, if it says.
	Repeats int
	// Cut is set if the message stops short, so that the next line may hold
	// the rest.
	Cut bool
	// Open is set if details may follow on lines of their own, such as a
	// response's body or a stack trace.
	Open bool
}

// An Operation is a verb on a resource, such as PATCH and nodes, with the
// subresource status. For a cloud it is a service and an action.
type Operation struct{ Verb, Resource, Subresource string }

func (o Operation) String() string {
	s := o.Resource
	if o.Subresource != "" {
		s += "/" + o.Subresource
	}
	if o.Verb != "" {
		s = o.Verb + " " + s
	}
	return s
}

// Details of a 429, and whose limit a throttle is.
const (
	Overload     = "overload"
	CacheWarming = "cache"
	ShuttingDown = "shutdown"
	EtcdBusy     = "etcd"
	EventLimit   = "events"
	Budget       = "budget"

	AWS        = "AWS"
	AWSRetries = "the AWS SDK's retry quota"
	Azure      = "Azure"
	AzureOwn   = "the Azure provider's own limiter"
	Google     = "Google Cloud"
	OtherCloud = "the cloud API"

	Registry     = "an image registry"
	KubeletPulls = "the kubelet's own pull limit"
	GitHub       = "GitHub"
	ACME         = "an ACME certificate authority"
	OtherService = "another service"
)

// Release is the detail of a limiter error in giving up a lease.
const Release = "release"

// GaveUp is the detail of a summary of Headway's that counts failed calls.
const GaveUp = "gave up"

// Manager is the detail of a shutdown or a lost lease that controller-runtime's
// manager announces.
const Manager = "manager"

// Details of a fault.
const (
	Network   = "the network failed"
	Slow      = "the server didn't answer in time"
	Etcd      = "etcd failed behind the apiserver"
	Denied    = "the server denied access"
	ServerErr = "the server returned an error"
)
