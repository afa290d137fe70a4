// Package waste names the ways in which a request can be of no use, and their cures.
//
// An adapter finds waste, since that takes knowledge of a protocol, and reports it
// as an event. Package observe counts those events by call stack.
package waste

import "github.com/headway/headway/internal/observe/callsite"

// A Kind is a way to waste a request. No request is of two kinds. The values are
// public: they are in Stats and are a metric's label.
type Kind string

const (
	// UnchangedWrite is a write after which the object had the version it had before.
	UnchangedWrite Kind = "unchanged_write"
	// TimestampOnlyWrite is a write that changed nothing but timestamps.
	TimestampOnlyWrite Kind = "timestamp_only_write"
	// HotLoop is a write that is part of a [Loop].
	HotLoop Kind = "hot_loop"
	// ForeseeableConflict is a conflict of a write that was based on an older
	// version than one that we had been given when it was sent.
	ForeseeableConflict Kind = "foreseeable_conflict"
	// OverlappingWrite is a conflict with a write of ours that was in flight at the same time.
	OverlappingWrite Kind = "overlapping_write"
	// Conflict is any other conflict.
	Conflict Kind = "conflict"
	// RepeatedRead is a read that returned the same version as an earlier read.
	RepeatedRead Kind = "repeated_read"
)

// Noun names one request of the kind. Its plural is regular.
func (k Kind) Noun() string {
	switch k {
	case UnchangedWrite:
		return "no-op write"
	case TimestampOnlyWrite:
		return "timestamp-only write"
	case HotLoop:
		return "hot-loop write"
	case ForeseeableConflict:
		return "foreseeable conflict"
	case OverlappingWrite:
		return "overlapping write"
	case RepeatedRead:
		return "repeated read"
	default:
		return "other conflict"
	}
}

// A Caller is who made a request.
type Caller struct {
	Stack *callsite.Stack
	// Program is the first word of the User-Agent. It stands in for the stack of a
	// request that came through the proxy.
	Program string
}

// A Finding says that one request was wasted.
type Finding struct {
	Kind Kind
	Caller
	// Winner is the write of ours that a conflict lost to, or nil.
	Winner *callsite.Stack
}

// A Loop is an object that write after write gives a new version, but a state that
// it has just had.
type Loop struct {
	// Object is the namespace and name. For a Spread loop it is one of many.
	Object string
	// Spread says that the writes go to many objects, so that none is held back.
	Spread bool
	// Fields are the paths that keep changing, and Managers are the other field
	// managers that change them.
	Fields, Managers []string
	Caller
	// Other is a second line of ours that writes in the loop, or nil.
	Other *callsite.Stack
}
