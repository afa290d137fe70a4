package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/kubeapi"
	"github.com/headway/headway/internal/retry"
	"github.com/headway/headway/internal/wire"
)

// maxMessage is how much of a body client-go puts in an error.
const maxMessage = 2048

// disarm keeps client-go from retrying what we have finished with. Retry-After
// moves from the header into a Status, where apierrors.SuggestsClientDelay finds it.
func disarm(req *http.Request, d *headway.Request, result wire.Result) *http.Response {
	resp := result.Response
	if resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError {
		return resp
	}
	after, asked := retry.After(resp.Header, time.Now())
	if !asked {
		return resp
	}
	resp.Header = resp.Header.Clone()
	resp.Header.Del("Retry-After")

	mediaType, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	status, ok := decodeStatus(result.Head)
	switch {
	case ok:
	case mediaType == runtime.ContentTypeCBOR:
		return resp // The apiserver's own Status, which has the delay already.
	default:
		// What client-go makes of a body that is no Status.
		message := "unknown"
		if mediaType == "" || strings.HasPrefix(mediaType, "text/") {
			message = strings.TrimSpace(string(result.Head[:min(len(result.Head), maxMessage)]))
		}
		var resource schema.GroupResource
		if d.Resource != kubeapi.Discovery && d.Resource != kubeapi.NonResource {
			resource = schema.GroupResource{Group: d.Group, Resource: d.Resource}
		}
		status = apierrors.NewGenericServerResponse(resp.StatusCode, req.Method, resource, d.Name, message, 0, true).ErrStatus
	}
	if result.Err != nil {
		status.Message += " (" + result.Err.Error() + ")"
	}
	setDelay(&status, after)
	_ = resp.Body.Close()
	setBody(resp, &status)
	return resp
}

func decodeStatus(body []byte) (status metav1.Status, ok bool) {
	if envelope, isProtobuf := bytes.CutPrefix(body, []byte("k8s\x00")); isProtobuf {
		var unknown runtime.Unknown
		ok = unknown.Unmarshal(envelope) == nil && unknown.Kind == "Status" && status.Unmarshal(unknown.Raw) == nil
	} else {
		ok = json.Unmarshal(body, &status) == nil && status.Kind == "Status"
	}
	return status, ok && status.Status == metav1.StatusFailure
}

// refusal reports a request that has no answer from the server. Load is reported
// as a 429 Status: client-go retries some transport errors and swallows others.
func refusal(req *http.Request, d *headway.Request, err error) (*http.Response, error) {
	var throttle *headway.ThrottleError
	if !errors.As(err, &throttle) {
		return nil, err
	}
	status := apierrors.NewTooManyRequests(err.Error(), 0)
	status.ErrStatus.Details = &metav1.StatusDetails{Group: d.Group, Kind: d.Resource, Name: d.Name}
	setDelay(&status.ErrStatus, max(time.Until(throttle.Until), time.Second))
	if errors.Is(err, context.DeadlineExceeded) {
		// A Status can't be a context's error, so this one is both.
		return nil, &throttledDeadline{err, status}
	}
	resp := tooManyRequests(req, &status.ErrStatus)
	resp.Header.Set(wire.RefusedHeader, strconv.Itoa(int(status.ErrStatus.Details.RetryAfterSeconds)))
	return resp, nil
}

type throttledDeadline struct {
	error
	status *apierrors.StatusError
}

func (e *throttledDeadline) Unwrap() []error { return []error{e.error, e.status} }

func setDelay(status *metav1.Status, delay time.Duration) {
	if status.Details == nil {
		status.Details = &metav1.StatusDetails{}
	}
	status.Details.RetryAfterSeconds = max(status.Details.RetryAfterSeconds, int32(math.Ceil(delay.Seconds())))
}

func tooManyRequests(req *http.Request, status *metav1.Status) *http.Response {
	resp := &http.Response{
		Status: "429 Too Many Requests", StatusCode: http.StatusTooManyRequests,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Request: req,
	}
	setBody(resp, status)
	return resp
}

// setBody uses JSON, which every client decodes, whatever it asked for.
func setBody(resp *http.Response, status *metav1.Status) {
	status.Kind, status.APIVersion = "Status", "v1"
	body, _ := json.Marshal(status) // A Status holds nothing that JSON can't.
	resp.Body, resp.ContentLength, resp.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	resp.Header.Del("Content-Encoding")
	resp.Header.Set("Content-Type", runtime.ContentTypeJSON)
	resp.Header.Set("Content-Length", strconv.Itoa(len(body)))
}
