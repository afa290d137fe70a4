package cloud

import (
	"crypto/sha256"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// expiryHold is the shortest hold that a credential's expiry is blamed on.
const expiryHold = time.Second

// awsExpired matches AWS's errors for an old session token or signature.
var awsExpired = regexp.MustCompile(`\bExpiredToken(Exception)?\b|\bRequestExpired\b|Signature expired`)

// A credential is the digest of a token, or of an AWS key's ID.
type credential [sha256.Size]byte

func credentialOf(req *http.Request) credential {
	value := req.Header.Get("Authorization")
	if isSignedForAWS(req) {
		value, _, _ = strings.Cut(value, "/") // The rest changes with each request.
	}
	return sha256.Sum256([]byte(req.URL.Host + " " + value))
}

// unlessExpired returns resp, or a throttle if the call's credential may have expired
// while it was held. Clients give up at a 401, but after a throttle they sign again.
// If they come back with the same credential, they get the server's own answer.
func (c *call) unlessExpired(resp *http.Response) *http.Response {
	refused := resp.StatusCode == http.StatusUnauthorized ||
		isSignedForAWS(c.req) && resp.StatusCode/100 == 4 && awsExpired.Match(c.errorText(resp))
	if !refused || c.req.Header.Get("Authorization") == "" {
		return resp
	}
	firstRefused := c.proxy.refused.obtain(credentialOf(c.req), time.Now)
	if c.waited < expiryHold || !c.arrived.Before(firstRefused) {
		return resp
	}
	discard(resp)
	c.proxy.usage.outwaited.Add(1)
	return c.api.throttle(c.req, time.Second, "headway: the credential expired while the request waited for a rate limit")
}

// errorText returns the places where AWS names an error.
func (c *call) errorText(resp *http.Response) []byte {
	return append([]byte(resp.Header.Get("X-Amzn-Errortype")+" "), c.head...)
}
