// Package awssdk puts Headway under the AWS SDK for Go v2.
//
//	cfg = awssdk.Wrap(cfg)
//
// For services that throttle by account, such as EC2, each operation of each
// account and region learns its own rate from the throttles that it meets. Other
// services, such as DynamoDB and S3, are held only by the policy's rules.
package awssdk

import (
	"log/slog"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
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

// WithPacer uses p, to tune it, observe it, or share it between configs.
// By default each Wrap makes a Pacer that follows the policy file that HEADWAY_POLICY names, if any.
func WithPacer(p *headway.Pacer) Option {
	return func(s *settings) { s.pacer = p }
}

// Shadow leaves the SDK's retries as they are, and holds nothing back. Headway reports
// in its log and statistics what it would have done. HEADWAY=on overrides it.
func Shadow() Option {
	return func(s *settings) { s.shadow = true }
}

// Wrap returns a copy of cfg whose clients are paced. It can't fail, and there is
// nothing to close. Wrapping twice paces once.
//
// The Pacer retries throttles where it learns a rate, and the SDK retries all else
// as it did before. A limit of one attempt turns both off. The error for a
// throttle holds both a [headway.ThrottleError] and a smithy.APIError.
//
// With HEADWAY=off in the environment it returns cfg as it is, and with
// HEADWAY=shadow it acts as with [Shadow]. See package [headwayenv].
func Wrap(cfg aws.Config, opts ...Option) aws.Config {
	var asked settings
	for _, opt := range opts {
		if opt != nil {
			opt(&asked)
		}
	}
	setup, on := headwayenv.Resolve(logr.FromSlogHandler(slog.Default().Handler()), asked.pacer, asked.shadow)
	if !on {
		return cfg
	}
	p := pacing{Setup: setup, account: &account{credentials: cfg.Credentials}, slowdown: &slowdown{}}
	cfg.APIOptions = append(slices.Clip(cfg.APIOptions), p.install)
	cfg.ServiceOptions = append(slices.Clip(cfg.ServiceOptions), followCredentials)
	if !setup.Shadow {
		cfg.ServiceOptions = append(cfg.ServiceOptions, wrapRetryer)
	}
	return cfg
}
