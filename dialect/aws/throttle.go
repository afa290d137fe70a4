package aws

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"html"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/headway/headway/dialect/internal/reply"
)

// Throttle returns the service's own kind of throttle, for a request that was held
// back and never sent. It asks the client to come back after wait.
func Throttle(req *http.Request, wait time.Duration, message string) *http.Response {
	_, _, service := scopeOf(req)
	fields := func(code string) string {
		return fmt.Sprintf("<Code>%s</Code><Message>%s</Message>", code, html.EscapeString(message))
	}
	quoted, _ := json.Marshal(message) // A string always marshals.
	inJSON := fmt.Sprintf(`{"__type":"ThrottlingException","message":%s}`, quoted)

	var resp *http.Response
	switch {
	case isCBOR(req.Header):
		const mapOfTwo = "\xa2"
		body := mapOfTwo + cborTypeKey + inCBOR("ThrottlingException") + inCBOR("message") + inCBOR(message)
		resp = reply.Throttle(req, http.StatusBadRequest, wait, "application/cbor", body)
		resp.Header.Set("Smithy-Protocol", "rpc-v2-cbor")
	case req.Header.Get("X-Amz-Target") != "":
		resp = reply.Throttle(req, http.StatusBadRequest, wait, "application/x-amz-json-1.1", inJSON)
	case service == "ec2":
		body := "<Response><Errors><Error>" + fields("RequestLimitExceeded") + "</Error></Errors><RequestID></RequestID></Response>"
		resp = reply.Throttle(req, http.StatusServiceUnavailable, wait, "text/xml", body)
	case service == "s3":
		resp = reply.Throttle(req, http.StatusServiceUnavailable, wait, "text/xml", "<Error>"+fields("SlowDown")+"</Error>")
	case service == "route53" || service == "cloudfront" || isForm(req.Header) || req.URL.Query().Has("Action"):
		body := "<ErrorResponse><Error><Type>Sender</Type>" + fields("Throttling") + "</Error></ErrorResponse>"
		resp = reply.Throttle(req, http.StatusBadRequest, wait, "text/xml", body)
	default:
		resp = reply.Throttle(req, http.StatusTooManyRequests, wait, "application/json", inJSON)
		resp.Header.Set("X-Amzn-Errortype", "ThrottlingException")
	}
	return resp
}

func inCBOR(text string) string {
	text = strings.ToValidUTF8(text[:min(len(text), math.MaxUint16)], "")
	if len(text) < cborText8-cborText {
		return string([]byte{cborText + byte(len(text))}) + text
	}
	return string(binary.BigEndian.AppendUint16([]byte{cborText16}, uint16(len(text)))) + text
}
