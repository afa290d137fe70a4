package proxy

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/headway/headway/internal/kubepath"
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
func (u *upstream) fail(w http.ResponseWriter, req *http.Request, err error) {
	server := fmt.Sprintf("%s (%s)", u.address(), u.name)
	message := fmt.Sprintf("no answer from %s: %v", server, err)
	var cut *cutOffError
	if errors.As(err, &cut) {
		message = fmt.Sprintf("%s %v", server, cut)
	}
	switch {
	case watches(req):
		// After a refused connection or a 429 an informer backs off and resumes. After
		// anything else it lists again, just as the server is coming back.
		writeStatus(w, req, http.StatusTooManyRequests, message)
	case neverSent(err):
		writeStatus(w, req, http.StatusServiceUnavailable, fmt.Sprintf("can't reach %s, so the request was not sent: %v", server, err))
	case reads(req):
		if cut != nil || connectionLost(err) {
			w.Header().Set("Retry-After", "1")
		}
		writeStatus(w, req, http.StatusServiceUnavailable, message)
	case cut != nil:
		writeStatus(w, req, http.StatusBadGateway, message)
	default:
		writeStatus(w, req, http.StatusBadGateway, message+"; the request may or may not have taken effect")
	}
}

func neverSent(err error) bool {
	var (
		op        *net.OpError
		untrusted *tls.CertificateVerificationError
	)
	return errors.As(err, &op) && (op.Op == "dial" || op.Op == "proxyconnect") || errors.As(err, &untrusted) ||
		strings.HasPrefix(err.Error(), "getting credentials") // An exec plug-in's error has no type.
}

// connectionLost reports whether client-go would repeat a GET after err.
func connectionLost(err error) bool {
	return utilnet.IsConnectionReset(err) || utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) ||
		errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func writeStatus(w http.ResponseWriter, req *http.Request, code int, message string) {
	message = "headway: " + oneLine(message)
	// kubectl starts with discovery, where it drops the message of a Status but prints a warning.
	if warning, err := utilnet.NewWarningHeader(299, "-", message); err == nil && parse(req).Kind == kubepath.Discovery {
		w.Header().Set("Warning", warning)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	// The client may be gone, and then there is nobody to tell.
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reasonFor(code), Message: message,
	})
}

func reasonFor(code int) metav1.StatusReason {
	switch code {
	case http.StatusBadRequest:
		return metav1.StatusReasonBadRequest
	case http.StatusUnauthorized:
		return metav1.StatusReasonUnauthorized
	case http.StatusForbidden:
		return metav1.StatusReasonForbidden
	case http.StatusTooManyRequests:
		return metav1.StatusReasonTooManyRequests
	case http.StatusServiceUnavailable:
		return metav1.StatusReasonServiceUnavailable
	default:
		return metav1.StatusReasonInternalError
	}
}
