package awssdk

import (
	"context"
	"errors"
	"strconv"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/headway/headway"
	dialect "github.com/headway/headway/dialect/aws"
	"github.com/headway/headway/headwayenv"
)

const middlewareID = "Headway"

// pacing is the middleware between the SDK's retries and its signing.
type pacing struct {
	headwayenv.Setup
	slowdown *slowdown
	account  *account
	// gaveUp says that the Pacer has used its attempts for this call. The SDK builds
	// a stack for each call, and each stack has its own copy of the middleware.
	gaveUp bool
}

func (*pacing) ID() string { return middlewareID }

func (p *pacing) install(stack *middleware.Stack) error {
	p = &pacing{Setup: p.Setup, slowdown: p.slowdown, account: p.account}
	if found, ok := stack.Finalize.Get(middlewareID); ok {
		if earlier, ok := found.(*pacing); ok {
			p.Setup = p.Over(earlier.Setup)
		}
		_, err := stack.Finalize.Swap(middlewareID, p)
		return err
	}
	// Older clients number their attempts in a middleware of its own.
	for _, above := range []string{"RetryMetricsHeader", "Retry"} {
		if _, ok := stack.Finalize.Get(above); ok {
			return stack.Finalize.Insert(p, above, middleware.After)
		}
	}
	return nil
}

func (p *pacing) HandleFinalize(ctx context.Context, in middleware.FinalizeInput, next middleware.FinalizeHandler) (
	out middleware.FinalizeOutput, metadata middleware.Metadata, err error,
) {
	req, ok := in.Request.(*smithyhttp.Request)
	if !ok {
		return next.HandleFinalize(ctx, in)
	}
	number, most, counted := attemptOf(req)
	if !counted {
		// Presigning removes the SDK's retries, and sends nothing.
		return next.HandleFinalize(ctx, in)
	}
	described := dialect.Call{
		Service: awsmiddleware.GetServiceID(ctx), Region: awsmiddleware.GetRegion(ctx),
		Account: p.account.name(ctx), Operation: awsmiddleware.GetOperationName(ctx),
	}.Request()
	if described.Shadow = p.Shadow; number > 1 {
		described.Turn = headway.Resent
	}
	sdkRetries := described.Limit == headway.Unlimited

	var answer headway.Answer
	var sent bool
	verdict := p.Pacer.Do(ctx, described, func(attempt headway.Attempt) headway.Answer {
		// Signing edits the request, so each attempt has its own.
		out, metadata, err = next.HandleFinalize(ctx, middleware.FinalizeInput{Request: req.Clone()})
		sent = true
		answer = judge(err, number+attempt.Number-1, most)
		// A client's own Retryer may retry a final error. That must not multiply the attempts.
		answer.Retry = answer.Retry && !sdkRetries && !p.gaveUp && (p.Shadow || req.RewindStream() == nil)
		return answer
	})
	if sdkRetries && sent && !p.Shadow {
		p.slowdown.follow(ctx, &described, answer.Outcome)
	}
	var throttle *headway.ThrottleError
	switch {
	case p.Shadow && !sent: // The context has ended, and the SDK says so in its own way.
		return next.HandleFinalize(ctx, in)
	case p.Shadow || verdict == nil || answer.Outcome != headway.Rejected && errors.Is(verdict, answer.Err):
		return out, metadata, err
	case errors.As(verdict, &throttle) && throttle.Attempts == 0:
		return out, metadata, &finalError{verdict, &smithy.GenericAPIError{Code: "Throttling", Message: verdict.Error(), Fault: smithy.FaultClient}}
	case throttle != nil && sdkRetries:
		return out, metadata, verdict // The SDK retries it, as it would without us.
	default:
		p.gaveUp = true
		return out, metadata, &finalError{verdict: verdict}
	}
}

// attemptOf reads what the SDK's retry loop wrote: "attempt=1; max=3". most is 0
// if there is no limit.
func attemptOf(req *smithyhttp.Request) (number, most int, ok bool) {
	for part := range strings.SplitSeq(req.Header.Get("Amz-Sdk-Request"), "; ") {
		switch key, value, _ := strings.Cut(part, "="); key {
		case "attempt":
			number, _ = strconv.Atoi(value)
		case "max":
			most, _ = strconv.Atoi(value)
		}
	}
	return number, most, number > 0
}

// A finalError is the Pacer's last word, which the SDK must not retry. For a
// request that was not sent it also holds the error that AWS would have given.
type finalError struct{ verdict, standIn error }

func (e *finalError) Error() string      { return e.verdict.Error() }
func (*finalError) RetryableError() bool { return false }

func (e *finalError) Unwrap() []error {
	if e.standIn == nil {
		return []error{e.verdict}
	}
	return []error{e.verdict, e.standIn}
}
