package cloud

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
	"github.com/headway/headway/dialect/aws"
	"github.com/headway/headway/dialect/plainhttp"
)

// An api is what one request's dialect says about it.
type api struct {
	request headway.Request
	// reads says that sending the request twice does no harm.
	reads bool
	// counts says that the answers report on Resource Manager's buckets.
	counts    bool
	needsBody func(*http.Response) bool
	judge     func(resp *http.Response, head []byte) headway.Answer
	// throttle makes the answer with which the service says to come back later.
	throttle func(req *http.Request, wait time.Duration, message string) *http.Response
}

// apiOf picks the dialect. A request that its dialect can't name is paced by its host.
func (p *Proxy) apiOf(req *http.Request, head []byte) api {
	host := addressOf(req.URL).host
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodOptions
	failed := func(resp *http.Response) bool { return resp.StatusCode >= http.StatusBadRequest }
	if isAWSControlPlane(host) || isSignedForAWS(req) {
		d, _ := aws.Describe(req, head)
		if attempt := req.Header.Get("Amz-Sdk-Request"); strings.Contains(attempt, "attempt=") && !firstAttempt.MatchString(attempt) {
			d.Turn = headway.Resent // It may have timed out in our queue, and must not start again at the back.
		}
		// In AWS's query protocol, a GET can be any operation.
		reads = reads && !req.URL.Query().Has("Action") || isAWSRead(d.Verb)
		return api{request: d, reads: reads, needsBody: failed, judge: aws.Judge, throttle: aws.Throttle}
	}
	if slices.Contains(armHosts, host) {
		d, ok := arm.Describe(req)
		if !ok {
			d = headway.Request{Host: host, Verb: "other", Limit: headway.PerSecondPerHost}
		}
		p.longPauses.scope(&d)
		judge := func(resp *http.Response, head []byte) headway.Answer {
			answer := arm.Judge(&d, resp, head)
			p.longPauses.note(&d, answer)
			return answer
		}
		return api{request: d, reads: reads, counts: true, needsBody: failed, judge: judge, throttle: arm.Throttle}
	}
	d := p.plain.Describe(req)
	return api{
		request: d, reads: reads, throttle: plainThrottle,
		needsBody: func(resp *http.Response) bool { return plainhttp.NeedsBody(req, resp) },
		judge:     func(resp *http.Response, head []byte) headway.Answer { return p.plain.Judge(req, &d, resp, head) },
	}
}

var firstAttempt = regexp.MustCompile(`\battempt=1\b`)

func isSignedForAWS(req *http.Request) bool {
	return strings.HasPrefix(req.Header.Get("Authorization"), "AWS4-")
}

func isAWSRead(operation string) bool {
	return slices.ContainsFunc([]string{"Describe", "List", "Get", "BatchGet", "Search"}, func(verb string) bool {
		return strings.HasPrefix(operation, verb)
	})
}

// plainThrottle is a 429 whose message both GitHub's and Google's clients can find.
func plainThrottle(req *http.Request, wait time.Duration, message string) *http.Response {
	type status struct {
		Code    int    `json:"code"`
		Message string `json:"message"`
	}
	text, _ := json.Marshal(struct { // Strings and numbers always marshal.
		Message string `json:"message"`
		Error   status `json:"error"`
	}{message, status{http.StatusTooManyRequests, message}})
	resp := &http.Response{
		StatusCode: http.StatusTooManyRequests, Request: req,
		Header: http.Header{"Content-Type": {"application/json"}},
		Body:   io.NopCloser(bytes.NewReader(text)), ContentLength: int64(len(text)),
	}
	setRetryAfter(resp.Header, wait)
	return resp
}
