package azure

import (
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
)

// observer is the policy of shadow mode. It stands beneath the SDK's retries, shows
// each attempt to the Pacer, and passes the result up as it came.
type observer struct{ pacing *pacing }

func (o observer) Do(req *policy.Request) (resp *http.Response, err error) {
	described, ok := arm.Describe(req.Raw())
	if !ok {
		return req.Next()
	}
	described.Shadow = true
	e := o.pacing.newExchange(req, described)
	e.retry.ShouldRetry = nil // It is the caller's code, and the SDK already calls it.

	sent := false
	_ = o.pacing.Pacer.Do(req.Raw().Context(), e.described, func(headway.Attempt) headway.Answer {
		sent = true
		resp, err = req.Next()
		e.resp, e.err = resp, err
		return e.judge()
	})
	if !sent { // The context has ended, and the SDK says so in its own way.
		return req.Next()
	}
	return resp, err
}
