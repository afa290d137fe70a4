// Package aws names requests to AWS and judges their answers. It works on net/http
// values and needs no SDK, so that the adapter in module awssdk and a proxy treat a
// call alike. Programs that use the SDK need only that adapter.
package aws

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/headway/headway"
)

// maxName bounds a name that is read from a request, since it is shown and remembered.
const maxName = 100

// A Call is what decides which quotas a request draws on.
type Call struct {
	// Service is the SDKs' ID for it, such as "EC2" or "Route 53".
	Service string
	Region  string
	// Account is an account's ID, or else the result of [AccountOfKey].
	Account string
	// Operation is the action's name, such as "DescribeInstances".
	Operation string
}

// Request describes the call to a Pacer.
func (c Call) Request() headway.Request {
	service := strings.ToLower(strings.ReplaceAll(c.Service, " ", ""))
	d := headway.Request{Host: service + "." + c.Region + "/" + c.Account, Verb: c.Operation, Group: service, Limit: headway.PerSecond}
	if throttlesByAccount(service, c.Operation) {
		d.SlowStart = slowStart(service)
		if service == "route53" {
			d.Limit = headway.PerSecondPerHost
		}
	} else {
		d.Limit = headway.Unlimited // Nothing is learned, and only the user's own rules hold it back.
	}
	return d
}

// Describe names a signed request, given the start of its body. If it can't tell
// the operation it reports false, and names the request by its host and method.
func Describe(req *http.Request, head []byte) (d headway.Request, ok bool) {
	keyID, region, signingName := scopeOf(req)
	if !validName(signingName) || !validName(region) {
		host := strings.ToLower(cmp.Or(req.URL.Host, req.Host))
		return headway.Request{Host: host, Verb: verbOf(req), Limit: headway.PerSecond, SlowStart: slowStart("")}, false
	}
	call := Call{Region: region, Account: AccountOfKey(keyID)}
	call.Service = serviceOf(signingName, parameter(req, head, "Version"))
	call.Operation = operationOf(req, head, call.Service)
	if ok = validName(call.Operation); !ok {
		call.Operation = ""
	}
	d = call.Request()
	d.Verb = cmp.Or(d.Verb, verbOf(req))
	return d, ok
}

// scopeOf reads the credential scope of a signature: KEY/DATE/REGION/SERVICE/aws4_request.
func scopeOf(req *http.Request) (keyID, region, signingName string) {
	_, scope, found := strings.Cut(req.Header.Get("Authorization"), "Credential=")
	if !found {
		scope = req.URL.Query().Get("X-Amz-Credential")
	}
	scope, _, found = strings.Cut(scope, "/aws4_request")
	switch parts := strings.Split(scope, "/"); {
	case found && len(parts) == 4:
		return parts[0], parts[2], parts[3]
	case found && len(parts) == 3: // SigV4a signs for several regions.
		return parts[0], "global", parts[2]
	default:
		return "", "", ""
	}
}

// operationOf looks in the place that each of AWS's protocols keeps the operation.
func operationOf(req *http.Request, head []byte, service string) string {
	if target := req.Header.Get("X-Amz-Target"); target != "" {
		return target[strings.LastIndexByte(target, '.')+1:]
	}
	if isCBOR(req.Header) {
		_, operation, _ := strings.Cut(req.URL.Path, "/operation/")
		return operation
	}
	if strings.Trim(req.URL.Path, "/") == "" {
		return parameter(req, head, "Action")
	}
	return routeOf(service, req)
}

// parameter returns a value of the Query protocol, from the form or the URL.
func parameter(req *http.Request, head []byte, name string) string {
	text := req.URL.RawQuery
	if isForm(req.Header) {
		text = string(head) + "&" + text
	}
	for pair := range strings.SplitSeq(text, "&") {
		if key, value, _ := strings.Cut(pair, "="); key == name {
			value, _ = url.QueryUnescape(value) // Empty if it is malformed.
			return value
		}
	}
	return ""
}

func isForm(h http.Header) bool {
	return strings.HasPrefix(strings.ToLower(h.Get("Content-Type")), "application/x-www-form-urlencoded")
}

func isCBOR(h http.Header) bool { return h.Get("Smithy-Protocol") == "rpc-v2-cbor" }

func verbOf(req *http.Request) string {
	switch method := cmp.Or(req.Method, http.MethodGet); method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete:
		return strings.ToLower(method)
	default:
		return "other"
	}
}

func validName(name string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"
	return name != "" && len(name) <= maxName && strings.Trim(name, allowed) == ""
}

// AccountOfKey returns a name for the account that an access key belongs to. It is
// a digest, and gives away neither the key nor the account.
//
// The keys that AWS issues today hold their account's number, though no document
// says so. All of an account's keys and sessions then get one name, as they share
// its quotas. Any other key gets a name of its own.
func AccountOfKey(keyID string) string {
	identity := []byte(keyID)
	// After a prefix of four letters come a set bit and the account's 40 bits, in base32.
	if len(keyID) == 20 && (strings.HasPrefix(keyID, "AKIA") || strings.HasPrefix(keyID, "ASIA")) {
		if bits, err := base32.StdEncoding.DecodeString(keyID[4:]); err == nil && len(bits) > 5 && bits[0]&0x80 != 0 {
			identity = append(bits[:5], bits[5]&0x80)
		}
	}
	digest := sha256.Sum256(identity)
	return fmt.Sprintf("key-%x", digest[:4])
}
