package awssdk

import (
	"errors"
	"net/http"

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
	}
	return answer
}
