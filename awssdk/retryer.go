package awssdk

import (
	"context"
	"errors"
	"reflect"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/headway/headway"
)

// liftRetryQuota edits the Options of any service. Setting Config.Retryer would
// be plainer, but would replace a service's own defaults, such as DynamoDB's.
func liftRetryQuota(_ string, options any) {
	v := reflect.Indirect(reflect.ValueOf(options))
	if v.Kind() != reflect.Struct {
		return
	}
	field := v.FieldByName("Retryer")
	if !field.CanSet() {
		return
	}
	if retryer, ok := field.Addr().Interface().(*aws.Retryer); ok && *retryer != nil {
		*retryer = unmetered{*retryer}
	}
}

// unmetered is a Retryer without its retry quota and its adaptive rate. Each of
// its retries waits its turn in the Pacer, which does the work of both.
type unmetered struct{ aws.Retryer }

var _ aws.RetryerV2 = unmetered{}

func (r unmetered) IsErrorRetryable(err error) bool {
	var throttle *headway.ThrottleError
	return !errors.As(err, &throttle) && r.Retryer.IsErrorRetryable(err)
}

func (unmetered) GetInitialToken() func(error) error { return release }

func (unmetered) GetAttemptToken(context.Context) (func(error) error, error) { return release, nil }

func (unmetered) GetRetryToken(context.Context, error) (func(error) error, error) {
	return release, nil
}

func release(error) error { return nil }
