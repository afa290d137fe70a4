package aws

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"net/http"
	"strings"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/internal/reply"
)

// Judge says what a response means for load. head is the start of the body, and is
// needed for a status of 400 or more.
func Judge(resp *http.Response, head []byte) headway.Answer {
	if resp.StatusCode < http.StatusBadRequest {
		return headway.Answer{}
	}
	return JudgeError(resp.StatusCode, resp.Header, errorCode(resp.Header, reply.Unpack(resp.Header, head)))
}

// JudgeError is [Judge] for an error whose code an SDK has read. status is 0 if no
// response came.
//
// It asks for a retry only after a certain throttle. Other retries are up to the
// client's own settings.
func JudgeError(status int, h http.Header, code string) headway.Answer {
	answer := headway.Answer{Outcome: headway.Rejected, Retry: true}
	switch code {
	case "Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled", "RequestThrottledException",
		"TooManyRequestsException", "ProvisionedThroughputExceededException", "RequestLimitExceeded",
		"BandwidthLimitExceeded", "SlowDown", "EC2ThrottledException":
	case "PriorRequestNotComplete": // One hosted zone is busy.
		answer.Isolated = true
	case "LimitExceededException", "TransactionInProgressException":
		// These may also mean too many resources, or a conflict, which waiting doesn't help.
		answer.Isolated, answer.Retry = true, false
	default:
		if status < http.StatusMultipleChoices || status >= http.StatusInternalServerError {
			return headway.Answer{Outcome: headway.Failed}
		}
		if status != http.StatusTooManyRequests {
			return headway.Answer{}
		}
	}
	answer.RetryAfter, _ = reply.Wait(h, time.Now())
	return answer
}

// errorCode looks in the place that each of AWS's protocols keeps an error's code.
func errorCode(h http.Header, body []byte) string {
	code := cmp.Or(h.Get("X-Amzn-Query-Error"), h.Get("X-Amzn-Errortype"))
	switch text := bytes.TrimSpace(body); {
	case code != "":
	case bytes.HasPrefix(text, []byte("<")):
		code = xmlCode(text)
	case bytes.HasPrefix(text, []byte("{")):
		var fields struct {
			Code string
			Type string `json:"__type"`
		}
		_ = json.Unmarshal(text, &fields) // A field of the wrong type doesn't hide the other.
		code = cmp.Or(fields.Type, fields.Code)
	default:
		code = cborCode(body)
	}
	// It may come as "namespace#Code:URL", or as "Code;Sender".
	if end := strings.IndexAny(code, ":;,"); end >= 0 {
		code = code[:end]
	}
	return strings.TrimSpace(code[strings.LastIndexByte(code, '#')+1:])
}

// xmlCode returns the first Code element. Each protocol nests it differently.
func xmlCode(body []byte) (code string) {
	decoder := xml.NewDecoder(bytes.NewReader(body))
	for {
		token, err := decoder.Token()
		if err != nil {
			return ""
		}
		if start, ok := token.(xml.StartElement); ok && start.Name.Local == "Code" {
			_ = decoder.DecodeElement(&code, &start) // A body that was cut short has no code.
			return code
		}
	}
}

// In CBOR, a text of under 24 bytes starts with cborText plus its length. A longer
// one starts with cborText8 or cborText16, and then has its length in one byte or two.
const (
	cborText, cborText8, cborText16 = 0x60, 0x78, 0x79
	cborTypeKey                     = "\x66__type"
)

// cborCode returns the text that follows the key "__type".
func cborCode(body []byte) string {
	_, rest, _ := bytes.Cut(body, []byte(cborTypeKey))
	var length int
	switch {
	case len(rest) < 2 || rest[0] < cborText || rest[0] > cborText8:
		return ""
	case rest[0] == cborText8:
		length, rest = int(rest[1]), rest[2:]
	default:
		length, rest = int(rest[0]-cborText), rest[1:]
	}
	return string(rest[:min(length, len(rest))])
}
