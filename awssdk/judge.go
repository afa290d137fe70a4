package awssdk

import (
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/headway/headway"
	dialect "github.com/headway/headway/dialect/aws"
)

// judge reads the result of attempt number, where the SDK would have made most.
func judge(err error, number, most int) headway.Answer {
	if err == nil {
		return headway.Answer{}
	}
	var (
		code   string
		status int
		header http.Header
	)
	if api := smithy.APIError(nil); errors.As(err, &api) {
		code = api.ErrorCode()
	}
	if failed := (*smithyhttp.ResponseError)(nil); errors.As(err, &failed) && failed.Response != nil && failed.Response.Response != nil {
		status, header = failed.Response.StatusCode, failed.Response.Header
	}

	answer := dialect.JudgeError(status, header, code)
	if answer.Err = err; answer.Outcome == headway.Rejected {
		// What may not be a throttle gets no more attempts than in the SDK.
		answer.Retry = most != 1 && (answer.Retry || most == 0 || number < most)
		answer.Endurance = endurance(most)
	}
	return answer
}

// endurance returns the longest that the SDK's default back-off spreads that many attempts
// over. 0 attempts means no limit.
func endurance(attempts int) (total time.Duration) {
	const longest = time.Hour
	for n, wait := 1, 2*time.Second; (attempts == 0 || n < attempts) && total < longest; n++ {
		total, wait = total+wait, min(2*wait, retry.DefaultMaxBackoff)
	}
	return total
}
