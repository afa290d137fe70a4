// Package azure puts Headway under the Azure SDK's Resource Manager clients.
//
//	client, err := armcompute.NewVirtualMachinesClient(subscription, credential, azure.Wrap(options))
//
// The client slows down before a quota is gone, leaves a reserve to Critical
// calls, and pauses only the subscription and operation group that Azure names.
package azure

import (
	"log/slog"
	"slices"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/headwayenv"
)

// An Option configures [Wrap].
type Option func(*settings)

type settings struct {
	pacer  *headway.Pacer
	shadow bool
}

// WithPacer uses p, to tune it, observe it, or share it between clients.
// By default each Wrap makes a Pacer that follows the policy file that HEADWAY_POLICY names, if any.
func WithPacer(p *headway.Pacer) Option {
	return func(s *settings) { s.pacer = p }
}

// Shadow leaves the SDK's retries as they are, and holds nothing back. Headway reports
// in its log and statistics what it would have done. HEADWAY=on overrides it.
func Shadow() Option {
	return func(s *settings) { s.shadow = true }
}

// Wrap edits options so that the clients made from them are paced, and returns
// them. For nil it returns new ones. It can't fail, and there is nothing to close.
// Wrapping twice paces once.
//
// Call it last: it reads options.Retry. Failures are retried as often as that
// says, and throttles for at least as long. A negative MaxRetries
// turns both off. TryTimeout starts when an attempt leaves the queue.
//
// The error for a throttle holds both a [headway.ThrottleError] and an
// *azcore.ResponseError. Use errors.As, or [headway.Throttled].
//
// With HEADWAY=off in the environment it returns options unedited, and with
// HEADWAY=shadow it acts as with [Shadow]. See package [headwayenv].
func Wrap(options *arm.ClientOptions, opts ...Option) *arm.ClientOptions {
	if options == nil {
		options = &arm.ClientOptions{}
	}
	var asked settings
	for _, opt := range opts {
		if opt != nil {
			opt(&asked)
		}
	}
	setup, on := headwayenv.Resolve(logr.FromSlogHandler(slog.Default().Handler()), asked.pacer, asked.shadow)
	if !on {
		return options
	}
	ofEarlierWrap := func(other policy.Policy) bool {
		switch earlier := other.(type) {
		case *pacing:
			setup = setup.Over(earlier.Setup)
		case observer:
			setup = setup.Over(earlier.pacing.Setup)
		case catcher:
		default:
			return false
		}
		return true
	}
	// The slices may be shared with other options, so they are copied.
	perCall := slices.DeleteFunc(slices.Clone(options.PerCallPolicies), ofEarlierWrap)
	perRetry := slices.DeleteFunc(slices.Clone(options.PerRetryPolicies), ofEarlierWrap)
	p := &pacing{Setup: setup, retry: options.Retry, retryKey: retryOptionsKey()}
	if p.Shadow {
		perRetry = append(perRetry, observer{p})
	} else {
		perCall, perRetry = append(perCall, p), append(perRetry, catcher{})
	}
	options.PerCallPolicies, options.PerRetryPolicies = perCall, perRetry
	return options
}
