package message

import "strings"

// A mark is what a phrase of the table in wordings.go stands for. Each is one
// bit, so that a set of them is a mark too.
type mark uint64

const (
	// A line with one of these marks is worth decoding.
	markWaited mark = 1 << iota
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
	markServerOverload
	markCacheWarming
	markServerStopping
	markEtcdBusy
	markEventLimit
	markBudget
	markDrainTimeout
	markCloud
	markService
	markNoCredit
	markAwaiting
	markNodeDeleted
	markEtcd
	markNetwork
	markLeaseCall
	markRenewFailed
	markLeaseLost
	markLeaseAcquired
	markShutdown
	markExit
	markSummary
	markHeadwayError
	markSelfLimited
	markErrorStart
	markAudit
	markGKE
	markAccess
	markMetric
	markDump
	// markLimitWord is a word that only its sentence can show to be about a throttled call.
	markLimitWord

	// These only qualify the marks above.
	markExpired
	markCanceled
	markSlow
	markConflict
	markDenied
	markDiscovery
	markRelease
	markAzureLock
	markLimitNoun
	markLimitVerb

	// Hints are looked up only when a decoded line needs them.
	hintCloud
	hintName
	hintService
	hintKubeClient
	hintKubeTrace
	hintInformer
	hintEviction
	hintElection
	hintOtherLease
	hintNetwork
	hintTimeout
	hintServerError

	triggers = markExpired - 1
	hints    = ^(hintCloud - 1)
	// messages are the triggers that mean something by themselves.
	messages   = triggers &^ markLimitWord
	limitWords = markLimitWord | markLimitVerb

	// markServerReason is a reason for a 429 that only the apiserver gives.
	markServerReason = markServerOverload | markCacheWarming | markServerStopping | markEtcdBusy | markEventLimit
	// markShed adds the sentence for overload, which other servers use too.
	markShed = markServerReason | markOverload
)

// Marks is what a [Finder] found in a line.
type Marks struct {
	set mark
	// limit is the first row of the table that matched and says whose limit
	// was reached, or nil.
	limit *wording
}

func (m Marks) has(some mark) bool { return m.set&some != 0 }

// Relevant reports whether the line is worth decoding.
func (m Marks) Relevant() bool { return m.has(triggers) }

// Adds reports whether m has a mark that other lacks.
func (m Marks) Adds(other Marks) bool { return m.set&^other.set&^(limitWords|markLimitNoun) != 0 }

// Metric reports whether the line names a metric about load.
func (m Marks) Metric() bool { return m.has(markMetric) }

// Dump reports whether the line may be the header of a flow-control dump.
func (m Marks) Dump() bool { return m.has(markDump) }

// ErrorStart reports whether the line may start an error of several lines.
func (m Marks) ErrorStart() bool { return m.has(markErrorStart) }

// Continues reports whether a line with these marks can be the rest of a
// message that stopped short, rather than a message of its own.
func (m Marks) Continues(cut Event) bool {
	var allowed mark
	switch cut.Kind {
	case LeaseFault, LeaseExpired, LeaseUnexplained:
		allowed = markLimiter | markRefused | markTooMany | markOverload | markServerOverload | markEtcd | markEtcdBusy | markNetwork
	case LimiterExpired:
		allowed = markRefused
	default:
		allowed = markClientSide | markServerSide | markNetwork
	}
	return !m.has(messages &^ allowed)
}

// A line is decoded text, with its marks and the means to look up its hints.
type line struct {
	text string
	Marks
	finder *Finder
}

// hint returns the first row of the table that has one of these hints and a
// phrase in the line, or nil.
func (l *line) hint(some mark) *wording {
	for i := range l.finder.hints {
		if row := &l.finder.hints[i]; row.mark&some != 0 && containsAny(l.text, row.phrases...) {
			return row
		}
	}
	return nil
}

func (l *line) mentions(some mark) bool { return l.hint(some) != nil }

func (l *line) contains(phrase string) bool { return strings.Contains(l.text, phrase) }
