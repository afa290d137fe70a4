package azure

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
)

// The SDK's defaults, which it doesn't export.
const (
	defaultMaxRetries    = 3
	defaultRetryDelay    = 800 * time.Millisecond
	defaultMaxRetryDelay = time.Minute
	// The SDK draws each delay from 0.8 to 1.3 times its base. The Pacer's jitter only
	// adds, so it starts from lessJitter.
	lessJitter, mostJitter = 0.85, 1.3
)

// longestWait is the most that the Pacer believes of a server.
const longestWait = time.Hour

// retryOptionsKey returns the SDK's private context key for a call's own retry options.
// It has no getter for them, and they decide how long a call may wait before it is sent.
func retryOptionsKey() any {
	marked := reflect.ValueOf(policy.WithRetryOptions(context.Background(), policy.RetryOptions{}))
	if key := marked.Elem().FieldByName("key"); key.Kind() == reflect.Interface {
		return reflect.Zero(key.Elem().Type()).Interface()
	}
	return nil
}

// longestDelay returns the longest Retry-After that the SDK would sit out.
func longestDelay(o *policy.RetryOptions) time.Duration {
	if o.MaxRetryDelay < 0 {
		return longestWait
	}
	return cmp.Or(o.MaxRetryDelay, defaultMaxRetryDelay)
}

// delay returns the SDK's wait before a retry, counted from 1, without jitter.
func delay(o *policy.RetryOptions, retry int32) float64 {
	base := (math.Exp2(float64(retry)) - 1) * float64(cmp.Or(o.RetryDelay, defaultRetryDelay))
	return max(min(base, float64(longestDelay(o))), 0)
}

// endurance returns how long the SDK would go on retrying if each answer asked for
// that wait, which may be 0.
func endurance(o *policy.RetryOptions, asked time.Duration) (total time.Duration) {
	const mostRetries = 100 // Bounds the loop for those who ask for no end.
	for retry := range min(cmp.Or(o.MaxRetries, defaultMaxRetries), mostRetries) {
		total += cmp.Or(asked, time.Duration(min(delay(o, retry+1)*mostJitter, float64(longestWait))))
	}
	return total
}
