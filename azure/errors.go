package azure

import (
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
)

// refusalCode is the ErrorCode of a request that Headway did not send.
const refusalCode = "TooManyRequests"

// responseError is the SDK's error for resp. code is for a body that the SDK can't read.
func responseError(resp *http.Response, code string) error {
	if code == "" || resp.Header.Get("X-Ms-Error-Code") != "" {
		return runtime.NewResponseError(resp)
	}
	return runtime.NewResponseErrorWithErrorCode(resp, code)
}

// A refusedError reads as Headway's refusal, and also holds the SDK's error for it.
type refusedError struct{ throttle, response error }

func (e *refusedError) Error() string   { return e.throttle.Error() }
func (e *refusedError) Unwrap() []error { return []error{e.throttle, e.response} }
