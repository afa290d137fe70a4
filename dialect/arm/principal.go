package arm

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strings"
)

// Principal returns a digest of who a request's token is for, or "". Azure counts
// each principal's requests apart. The digest stays the same when the token is renewed.
func Principal(req *http.Request) string {
	_, rest, _ := strings.Cut(req.Header.Get("Authorization"), ".")
	payload, _, _ := strings.Cut(rest, ".")
	text, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(payload, "="))
	var claims struct{ Oid string }
	if err != nil || json.Unmarshal(text, &claims) != nil || claims.Oid == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(claims.Oid))
	return hex.EncodeToString(sum[:8])
}
