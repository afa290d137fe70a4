package simulator

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
)

// The only AWS credentials that the simulator takes. They are made up.
const (
	AccessKeyID     = "SIMULATEDACCESSKEYID"
	SecretAccessKey = "simulated-secret"
)

func writeXML(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, format, args...)
}

const queryError = "<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>"

func (c *Cloud) route53(w http.ResponseWriter, r *http.Request) {
	if _, ok := c.verified(w, r); !ok {
		return
	}
	if _, ok := c.charge(""); !ok {
		writeXML(w, http.StatusBadRequest, queryError, "Throttling", "Rate exceeded")
		return
	}
	const delegation = "<DelegationSet><Id>/delegationset/N1</Id><NameServers><NameServer>ns.example.com</NameServer></NameServers></DelegationSet>"
	switch route := strings.TrimSuffix(r.URL.Path, "/"); {
	case strings.HasSuffix(route, "/rrset"):
		page, _ := strconv.Atoi(r.URL.Query().Get("name"))
		more := "<IsTruncated>false</IsTruncated>"
		if page+1 < c.options.Pages {
			more = fmt.Sprintf("<IsTruncated>true</IsTruncated><NextRecordName>%d</NextRecordName><NextRecordType>A</NextRecordType>", page+1)
		}
		writeXML(w, http.StatusOK, "<ListResourceRecordSetsResponse><ResourceRecordSets/>%s<MaxItems>300</MaxItems></ListResourceRecordSetsResponse>", more)
	case strings.Contains(route, "/tags/"):
		writeXML(w, http.StatusOK, "<ListTagsForResourceResponse><ResourceTagSet><Tags/></ResourceTagSet></ListTagsForResourceResponse>")
	case strings.Contains(route, "/hostedzone/"):
		writeXML(w, http.StatusOK, "<GetHostedZoneResponse><HostedZone><Id>/hostedzone/%s</Id><Name>example.com.</Name>"+
			"<CallerReference>x</CallerReference><Config><PrivateZone>false</PrivateZone></Config></HostedZone>%s</GetHostedZoneResponse>", path.Base(route), delegation)
	case strings.Contains(route, "/delegationset"):
		writeXML(w, http.StatusOK, "<Response>%s</Response>", delegation)
	default:
		writeXML(w, http.StatusBadRequest, queryError, "InvalidAction", "not simulated")
	}
}

func (c *Cloud) ec2(w http.ResponseWriter, r *http.Request) {
	body, ok := c.verified(w, r)
	if !ok {
		return
	}
	// CreateInternetGateway has no idempotency token, so each one that arrives is done.
	form, _ := url.ParseQuery(string(body))
	name := form.Get("TagSpecification.1.Tag.1.Value")
	if _, ok := c.charge(name); !ok {
		writeXML(w, http.StatusServiceUnavailable, "<Response><Errors><Error><Code>RequestLimitExceeded</Code><Message>Request limit exceeded.</Message></Error></Errors></Response>")
		return
	}
	writeXML(w, http.StatusOK, "<Response><internetGateway><internetGatewayId>igw-%s</internetGatewayId></internetGateway></Response>", name)
}

func sts(w http.ResponseWriter, _ *http.Request) {
	writeXML(w, http.StatusOK, "<GetCallerIdentityResponse><GetCallerIdentityResult><Arn>arn:aws:iam::123456789012:user/test</Arn>"+
		"<UserId>test</UserId><Account>123456789012</Account></GetCallerIdentityResult></GetCallerIdentityResponse>")
}

var signature = regexp.MustCompile(`Credential=` + AccessKeyID + `/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)`)

// verified checks the request's Signature Version 4, and returns its body.
func (c *Cloud) verified(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, false
	}
	if parts := signature.FindStringSubmatch(r.Header.Get("Authorization")); parts != nil && sign(r, body, parts[1], parts[2]) == parts[3] {
		return body, true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.counts.BadSignatures++
	writeXML(w, http.StatusForbidden, queryError, "SignatureDoesNotMatch", "The signature is wrong.")
	return nil, false
}

func sign(r *http.Request, body []byte, scope, headers string) string {
	lines := []string{r.Method, strings.ReplaceAll(r.URL.EscapedPath(), "%", "%25"), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(headers, ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		lines = append(lines, name+":"+value)
	}
	lines = append(lines, "", headers, fmt.Sprintf("%x", sha256.Sum256(body)))
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(lines, "\n"))))
	key := []byte("AWS4" + SecretAccessKey)
	for _, part := range append(strings.Split(scope, "/"), text) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(part))
		key = mac.Sum(nil)
	}
	return hex.EncodeToString(key)
}
