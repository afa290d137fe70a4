package simulator

import (
	"encoding/base64"
	"fmt"
	"math"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"
)

// The made-up identity that clients sign in with.
const (
	Subscription = "00000000-0000-0000-0000-000000000001"
	Tenant       = "00000000-0000-0000-0000-000000000002"
	Client       = "00000000-0000-0000-0000-000000000003"
)

func writeJSON(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, args...)
}

// signIn gives anyone an unsigned token.
func signIn(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		writeJSON(w, http.StatusOK, `{"issuer":"%[1]s/v2.0","authorization_endpoint":"%[1]s/oauth2/v2.0/authorize","token_endpoint":"%[1]s/oauth2/v2.0/token"}`,
			"https://"+r.Host+"/"+Tenant)
		return
	}
	encode := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	claims := fmt.Sprintf(`{"oid":%[1]q,"appid":%[1]q,"tid":%q,"exp":%d}`, Client, Tenant, time.Now().Add(time.Hour).Unix())
	writeJSON(w, http.StatusOK, `{"token_type":"Bearer","expires_in":3600,"access_token":"%s.%s.unsigned"}`, encode(`{"alg":"none"}`), encode(claims))
}

func (c *Cloud) resourceManager(w http.ResponseWriter, r *http.Request) {
	route := strings.ToLower(r.URL.Path)
	if route == "/subscriptions" { // for az login
		writeJSON(w, http.StatusOK, `{"value":[{"id":"/subscriptions/%[1]s","subscriptionId":%[1]q,"tenantId":%q,"displayName":"test","state":"Enabled"}]}`, Subscription, Tenant)
		return
	}
	left, ok := c.charge("")
	w.Header().Set("X-Ms-Ratelimit-Remaining-Subscription-Reads", strconv.Itoa(int(left)))
	switch {
	case !ok:
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil((1-left)/c.options.Quota.PerSecond))))
		writeJSON(w, http.StatusTooManyRequests, `{"error":{"code":"SubscriptionRequestsThrottled","message":"Too many reads."}}`)
	case strings.Contains(route, "/resourcegroups/"):
		writeJSON(w, http.StatusOK, `{"id":%q,"name":%q,"location":"westeurope"}`, "/subscriptions/"+Subscription+"/resourceGroups/"+path.Base(route), path.Base(route))
	default:
		query := r.URL.Query()
		page, _ := strconv.Atoi(query.Get("page"))
		if page+1 >= c.options.Pages {
			writeJSON(w, http.StatusOK, `{"value":[]}`)
			return
		}
		query.Set("page", strconv.Itoa(page+1))
		writeJSON(w, http.StatusOK, `{"value":[],"nextLink":%q}`, "https://"+r.Host+r.URL.Path+"?"+query.Encode())
	}
}
