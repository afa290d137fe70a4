package awssdk

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"

	"github.com/headway/headway"
)

// spareRetries is how many retries may go past the SDK's retry quota before one
// of them has shown whether retrying helps.
const spareRetries = 200

// wrapRetryer edits the Options of any service. Setting Config.Retryer would be
// plainer, but would replace a service's own defaults, such as DynamoDB's.
func wrapRetryer(_ string, options any) {
	if own := fieldOf[aws.Retryer](options, "Retryer"); own != nil && *own != nil {
		if _, wrapped := (*own).(*retryer); !wrapped {
			*own = &retryer{Retryer: *own}
		}
	}
}

// A retryer is the client's own, with spare retries for when its quota is spent.
// The quota covers a few dozen, so a short burst of 5xx would fail bulk work. In an
// outage the first retry that fails ends the spare ones, and the quota holds.
type retryer struct {
	aws.Retryer
	spent atomic.Int64 // of spareRetries
}

var _ aws.RetryerV2 = (*retryer)(nil)

func (r *retryer) IsErrorRetryable(err error) bool {
	var final *finalError
	return !errors.As(err, &final) && r.Retryer.IsErrorRetryable(err)
}

func (r *retryer) GetAttemptToken(ctx context.Context) (func(error) error, error) {
	if v2, ok := r.Retryer.(aws.RetryerV2); ok {
		return v2.GetAttemptToken(ctx)
	}
	return r.GetInitialToken(), nil
}

func (r *retryer) GetRetryToken(ctx context.Context, failure error) (func(error) error, error) {
	var throttle *headway.ThrottleError
	release, err := r.Retryer.GetRetryToken(ctx, failure)
	switch {
	case errors.As(failure, &throttle):
		return release, err
	case errors.As(err, &ratelimit.QuotaExceededError{}) && r.spent.Add(1) <= spareRetries:
		release = func(error) error { return nil }
	case err != nil:
		return nil, err
	}
	return func(result error) error {
		if result == nil {
			r.spent.Store(0)
		} else {
			r.spent.Store(spareRetries)
		}
		return release(result)
	}, nil
}
