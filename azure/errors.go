package azure

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/headway/headway"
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

// refusal is the 429 for a request that was not sent, so that code that handles
// Azure's throttles handles this one.
func refusal(req *http.Request, throttle *headway.ThrottleError) *http.Response {
	message, _ := json.Marshal(throttle.Error()) // A string always marshals.
	body := fmt.Sprintf(`{"error":{"code":%q,"message":%s}}`, refusalCode, message)
	seconds := max(int(math.Ceil(time.Until(throttle.Until).Seconds())), 1)
	return &http.Response{
		Status: "429 Too Many Requests", StatusCode: http.StatusTooManyRequests,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:  http.Header{"Content-Type": {"application/json"}, "Retry-After": {strconv.Itoa(seconds)}},
		Body:    io.NopCloser(strings.NewReader(body)),
		Request: req, ContentLength: int64(len(body)),
	}
}

// A refusedError reads as Headway's refusal, and also holds the SDK's error for it.
type refusedError struct{ throttle, response error }

func (e *refusedError) Error() string   { return e.throttle.Error() }
func (e *refusedError) Unwrap() []error { return []error{e.throttle, e.response} }
