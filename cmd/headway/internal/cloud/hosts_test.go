package cloud

import (
	"crypto/x509"
	"strings"
	"testing"
)

func TestAWSControlPlanesAreAnExactList(t *testing.T) {
	for _, host := range strings.Fields(`ec2.us-east-1.amazonaws.com ec2-fips.us-gov-west-1.amazonaws.com ec2.eu-west-1.api.aws
		ec2.cn-north-1.amazonaws.com.cn ec2.eusc-de-east-1.amazonaws.eu api.ecr.us-east-1.amazonaws.com iam.amazonaws.com
		route53.amazonaws.com route53.amazonaws.com.cn iam.us-gov.amazonaws.com`) {
		if !isAWSControlPlane(host) {
			t.Errorf("%s isn't opened", host)
		}
	}
	for _, host := range strings.Fields(`sts.amazonaws.com sts.us-east-1.amazonaws.com kms.us-east-1.amazonaws.com
		secretsmanager.us-east-1.amazonaws.com portal.sso.us-east-1.amazonaws.com dynamodb.us-east-1.amazonaws.com
		ec2.s3.amazonaws.com ec2.s3-us-west-2.amazonaws.com ec2.s3.us-west-2.amazonaws.com iam.s3-external-1.amazonaws.com
		123456789012.dkr.ecr.us-east-1.amazonaws.com abc.gr7.us-east-1.eks.amazonaws.com oidc.eks.us-east-1.amazonaws.com
		db.abc.us-east-1.rds.amazonaws.com ec2-1-2-3-4.compute-1.amazonaws.com ec2.us-east-1.amazonaws.com.example.com
		x.ec2.us-east-1.amazonaws.com amazonaws.com .amazonaws.com`) {
		if isAWSControlPlane(host) {
			t.Errorf("%s is opened", host)
		}
	}
}

func TestAHostIsTakenAsPeopleTypeIt(t *testing.T) {
	for text, want := range map[string]address{
		"api.example.com": {host: "api.example.com"}, " API.Example.com. ": {host: "api.example.com"},
		"https://api.example.com/": {host: "api.example.com"}, "HTTPS://api.example.com:8443": {"api.example.com", "8443"},
		"127.0.0.1:8443": {"127.0.0.1", "8443"}, "::1": {host: "::1"}, "[::1]:443": {"::1", "443"},
	} {
		if got, err := parseHosts([]string{text}); err != nil || got[0] != want {
			t.Errorf("%q gave %v and %v, want %v", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "needs a host", "a b": "needs a host", "*.example.com": "no wildcard", ".example.com": "in full", "bücher.example": "ASCII",
		"http://example.com": "only HTTPS", "example.com/secret": "leave out the path", "example.com?secret": "leave out the path",
		"https://me:secret@example.com": "user and password", "example.com:0": "port", "example.com:70000": "port",
	} {
		if err := CheckHosts([]string{text}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzAnyHostThatIsTakenCanBeCertified(f *testing.F) {
	for _, seed := range []string{"api.example.com", "https://[::1]:1", "a_b", "fe80::1%eth0", "-", "1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		hosts, err := parseHosts([]string{text})
		if err != nil {
			return
		}
		ca, err := newAuthority(hosts.names())
		if err == nil {
			_, err = ca.certificate(hosts[0].host)
		}
		if err != nil {
			t.Errorf("%q: %v", text, err)
		}
	})
}

func TestTheCAVouchesOnlyForListedNames(t *testing.T) {
	verifies := func(added []string, host string) bool {
		ca := must(newAuthority(must(parseHosts(added)).names()))
		leaf := must(ca.certificate(host)).Leaf
		_, err := leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: poolOf(ca.pem())})
		return err == nil && len(leaf.AuthorityKeyId) > 0
	}
	added := []string{addedHost, "192.0.2.1"}
	for host, want := range map[string]bool{
		ec2Host: true, armHost: true, addedHost: true, "192.0.2.1": true,
		"example.com": false, "login.microsoftonline.com": false, "github.com": false, "192.0.2.2": false, "::1": false,
	} {
		if got := verifies(added, host); got != want {
			t.Errorf("a certificate for %s verifies: %v, want %v", host, got, want)
		}
	}
	if verifies(nil, "192.0.2.1") {
		t.Error("a certificate for an address verifies, though none is listed")
	}
}
