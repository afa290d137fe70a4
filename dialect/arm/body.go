package arm

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/headway/headway/dialect/internal/reply"
)

// An errorBody is what an error's body says. Any part may be missing.
type errorBody struct {
	code    string
	group   string // the operation group whose quota is spent
	ends    time.Time
	allowed int
}

// parseBody reads an error, with or without its "error" envelope. It takes what
// it can: a field of the wrong type doesn't hide the others.
func parseBody(text []byte) errorBody {
	type failure struct {
		Code    string
		Details []struct {
			Code, Target string
			Message      json.RawMessage
		}
	}
	var outer struct {
		failure
		Error failure
	}
	decode(text, &outer)

	body := errorBody{}
	if code := cmp.Or(outer.Error.Code, outer.Code); validName(code) {
		body.code = code
	}
	for _, detail := range append(outer.Error.Details, outer.Details...) {
		if detail.Code != "TooManyRequests" {
			continue
		}
		var window struct {
			OperationGroup, EndTime string
			AllowedRequestCount     int
		}
		decode(detail.Message, &window)
		group := cmp.Or(window.OperationGroup, detail.Target)
		ends, _ := time.Parse(time.RFC3339, window.EndTime) // Zero if it makes no sense.
		// Of several spent quotas, the last to return is the one to wait for.
		if validName(group) && (body.group == "" || ends.After(body.ends)) {
			body.group, body.ends, body.allowed = group, ends, max(window.AllowedRequestCount, 0)
		}
	}
	return body
}

// decode fills what it can of v, from JSON or from JSON inside a JSON string.
func decode[T any](text []byte, v *T) {
	var inner string
	if json.Unmarshal(text, &inner) == nil {
		text = []byte(inner)
	}
	_ = json.Unmarshal(text, v)
}

// wait returns how long until the quota returns: never under 0, nor over its window.
func (b errorBody) wait(now time.Time) time.Duration {
	return min(max(b.ends.Sub(now), 0), cmp.Or(windowOf(b.group), reply.MaxWait))
}
