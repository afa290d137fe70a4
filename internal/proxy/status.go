package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// A cutOffError is an answer that began and didn't end.
type cutOffError struct {
	status string
	cause  error
}

func (e *cutOffError) Error() string {
	return fmt.Sprintf("answered %s, but the rest was cut off: %v", e.status, e.cause)
}

// fail answers a request that the server didn't. The client can't see the
// transport error, so it gets the Status that makes client-go do what it would
// have done about that error.
func (s *Server) fail(w http.ResponseWriter, req *http.Request, err error) {
	message := fmt.Sprintf("no answer from %s: %v", address(s.target), err)
	var cut *cutOffError
	if errors.As(err, &cut) {
		message = fmt.Sprintf("%s %v", address(s.target), cut)
	}
	switch {
	case watches(req):
		// After a refused connection or a 429 an informer backs off and resumes. After
		// anything else it lists again, just as the server is coming back.
		writeStatus(w, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests, message)
	case neverSent(err):
		writeStatus(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable,
			fmt.Sprintf("can't reach %s, so the request was not sent: %v", address(s.target), err))
	case reads(req):
		if cut != nil || connectionLost(err) {
			w.Header().Set("Retry-After", "1")
		}
		writeStatus(w, http.StatusServiceUnavailable, metav1.StatusReasonServiceUnavailable, message)
	case cut != nil:
		writeStatus(w, http.StatusBadGateway, metav1.StatusReasonInternalError, message)
	default:
		writeStatus(w, http.StatusBadGateway, metav1.StatusReasonInternalError, message+"; the request may or may not have taken effect")
	}
}

func neverSent(err error) bool {
	var op *net.OpError
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect") ||
		strings.HasPrefix(err.Error(), "getting credentials") // An exec plug-in's error has no type.
}

// connectionLost reports whether client-go would repeat a GET after err.
func connectionLost(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func writeStatus(w http.ResponseWriter, code int, reason metav1.StatusReason, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	// The client may be gone, and then there is nobody to tell.
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "headway: " + oneLine(message),
	})
}
