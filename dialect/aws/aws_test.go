package aws_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/aws"
)

const form = "Content-Type: application/x-www-form-urlencoded; charset=utf-8"

// headers reads "Name: value|Name: value".
func headers(list string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(list, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			h.Add(name, value)
		}
	}
	return h
}

func signed(service, line, header string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req := httptest.NewRequest(method, "https://aws.example"+path, nil)
	req.Header = headers(header)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=AKIDTEST/20300102/eu-west-1/"+service+"/aws4_request, SignedHeaders=host, Signature=00")
	return req
}

var calls = []struct{ service, line, header, body, want string }{
	{"ec2", "POST /", form, "Action=DescribeInstances&Version=2016-11-15", "ec2 DescribeInstances"},
	{"iam", "GET /?Action=ListRoles", "", "", "iam ListRoles"},
	{"elasticloadbalancing", "POST /", form, "Action=AddTags&Version=2012-06-01", "elasticloadbalancing AddTags"},
	{"elasticloadbalancing", "POST /", form, "Action=AddTags&Tags=Version%3D1&Version=2015-12-01", "elasticloadbalancingv2 AddTags"},
	{"tagging", "POST /", "X-Amz-Target: ResourceGroupsTaggingAPI_20170126.GetResources", "{}", "resourcegroupstaggingapi GetResources"},
	{"monitoring", "POST /service/GraniteServiceVersion20100801/operation/ListMetrics", "Smithy-Protocol: rpc-v2-cbor", "", "cloudwatch ListMetrics"},
	{"route53", "POST /2013-04-01/hostedzone/Z1/rrset/", "", "", "route53 ChangeResourceRecordSets"},
	{"route53", "GET /2013-04-01/hostedzone/Z1/rrset?name=a", "", "", "route53 ListResourceRecordSets"},
	{"eks", "GET /tags/arn%3Aaws%3Aeks%3A%3Acluster%2Fa", "", "", "eks ListTagsForResource"},
	{"elasticfilesystem", "GET /2015-02-01/file-systems", "", "", "efs DescribeFileSystems"},
	{"lambda", "GET /2018-10-31/layers", "", "", "lambda ListLayers"},
	{"lambda", "GET /2018-10-31/layers?Arn=a&find=LayerVersion", "", "", "lambda GetLayerVersionByArn"},
	{"route53", "GET /2013-04-01/secret", "", "", "route53 get"},
	{"ec2", "POST /", form, "Action=%1B[2Jsecret", "ec2 post"},
	{"s3", "PUT /bucket/secret", "", "Action=Secret", "s3 put"},
}

func TestACallIsNamedFromTheWire(t *testing.T) {
	for _, c := range calls {
		d, ok := aws.Describe(signed(c.service, c.line, c.header), []byte(c.body))
		if got := d.Group + " " + d.Verb; got != c.want || ok != (got != strings.ToLower(got)) {
			t.Errorf("%s: got %q, %v, want %q", c.line, got, ok, c.want)
		}
		if want := d.Group + ".eu-west-1/" + aws.AccountOfKey("AKIDTEST"); d.Host != want {
			t.Errorf("%s: the host is %q, want %q", c.line, d.Host, want)
		}
	}
	if d, ok := aws.Describe(httptest.NewRequest(http.MethodGet, "https://AWS.example/secret", nil), nil); ok || d.Host != "aws.example" || d.Verb != "get" {
		t.Errorf("an unsigned request is %+v, %v", d, ok)
	}
	presigned := httptest.NewRequest(http.MethodGet, "/?Action=GetCallerIdentity&X-Amz-Credential=K%2F20300102%2Fus-east-1%2Fsts%2Faws4_request", nil)
	if d, _ := aws.Describe(presigned, nil); d.Group != "sts" || d.Verb != "GetCallerIdentity" {
		t.Errorf("a presigned request is %+v", d)
	}
}

func TestTheKeysOfOneAccountShareAName(t *testing.T) {
	// The keys are made up. The account ends with the first bit of the thirteenth character.
	key := func(prefix, account, rest string) string { return aws.AccountOfKey(prefix + account + rest) }
	first := key("AKIA", "QAAAAAAB", "AAAAAAAA")
	if session := key("ASIA", "QAAAAAAB", "PZZZZZZZ"); session != first {
		t.Errorf("a session is %s, and its account %s", session, first)
	}
	if key("AKIA", "QAAAAAAB", "QAAAAAAA") == first || key("AKIA", "IAAAAAAA", "AAAAAAAA") == key("AKIA", "IAAAAAAA", "AAAAAAAB") {
		t.Error("the keys of two accounts, or two keys that hold no account, share a name")
	}
}

func TestAThrottleIsFoundInEachProtocol(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "<Error><Code>SlowDown</Code></Error>")
	_ = w.Close()
	for _, c := range []struct {
		status       int
		header, body string
		outcome      headway.Outcome
		retry        bool
	}{
		{503, "", `<?xml version="1.0"?><Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>`, headway.Rejected, true},
		{400, "", `{"__type":"com.amazonaws.ecs#ThrottlingException"}`, headway.Rejected, true},
		{400, "X-Amzn-Errortype: ThrottlingException:http://internal.example/", "", headway.Rejected, true},
		{400, "X-Amzn-Query-Error: Throttling;Sender", "{}", headway.Rejected, true},
		{400, "", "\xbf\x66__type\x78\x18com.amazonaws#Throttling\xff", headway.Rejected, true},
		{503, "Content-Encoding: gzip", packed.String(), headway.Rejected, true},
		{429, "", "", headway.Rejected, true},
		{400, "", `{"__type":"LimitExceededException"}`, headway.Rejected, false},
		{400, "", "<Error><Code>InvalidInput</Code><Message>Throttling</Message></Error>", headway.Served, false},
		{200, "", "<Code>Throttling</Code>", headway.Served, false},
		{500, "", "<html>", headway.Failed, false},
	} {
		if a := aws.Judge(&http.Response{StatusCode: c.status, Header: headers(c.header)}, []byte(c.body)); a.Outcome != c.outcome || a.Retry != c.retry {
			t.Errorf("%d %s %q: %+v", c.status, c.header, c.body, a)
		}
	}
}

func TestOurOwnThrottleReadsAsOne(t *testing.T) {
	for _, c := range calls {
		resp := aws.Throttle(signed(c.service, c.line, c.header), 1500*time.Millisecond, `held <for> "too" long & more, by Headway`)
		body, _ := io.ReadAll(resp.Body)
		if a := aws.Judge(resp, body); a.Outcome != headway.Rejected || a.RetryAfter != 2*time.Second {
			t.Errorf("%s: %q is %+v", c.line, body, a)
		}
	}
}

func FuzzWire(f *testing.F) {
	f.Add("Credential=a/b/c/ec2/aws4_request", "a.b", []byte("Action=A"))
	f.Add("Credential=AKIA7777777777777===/b/c/aws4_request", "", []byte("\x66__type\x78"))
	f.Fuzz(func(t *testing.T, authorization, target string, body []byte) {
		req := signed("", "POST /", form)
		req.Header.Set("Authorization", authorization)
		req.Header.Set("X-Amz-Target", target)
		d, _ := aws.Describe(req, body)
		if name := d.Host + d.Verb; len(name) > 400 || strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.Errorf("named %q", name)
		}
		if a := aws.Judge(&http.Response{StatusCode: http.StatusBadRequest}, body); a.Outcome == headway.Failed {
			t.Errorf("judged %+v", a)
		}
	})
}

func ExampleDescribe() {
	req := httptest.NewRequest(http.MethodGet, "https://route53.amazonaws.com/2013-04-01/hostedzone/Z1/rrset", nil)
	req.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=KEY/20300102/us-east-1/route53/aws4_request, Signature=0")
	d, ok := aws.Describe(req, nil)
	fmt.Println(d.Group, d.Verb, ok)
	// Output: route53 ListResourceRecordSets true
}
