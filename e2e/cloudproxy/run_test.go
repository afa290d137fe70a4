//go:build unix

package cloudproxy

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/e2e/cloudproxy/simulator"
)

// boto3 returns a script that makes calls of a kind: records, instances or gateways.
func boto3(kind string, calls, threads int) string {
	return fmt.Sprintf(`python-boto3 "$TESTDATA/calls.py" %s %d %d`, kind, calls, threads)
}

func smallQuota() simulator.Options {
	return simulator.Options{Quota: simulator.Quota{Size: 5, PerSecond: 5}, Latency: 20 * time.Millisecond}
}

func TestBoto3CompletesWhatItFailsAlone(t *testing.T) {
	t.Parallel()
	script := "export AWS_RETRY_MODE=standard; " + boto3("records", 60, 30)
	if direct := newShell(t, smallQuota(), "python-boto3").direct(script); direct.failed == 0 {
		t.Fatalf("no call failed without the proxy:\n%s", direct.output)
	}
	paced := newShell(t, smallQuota()).paced(script)
	if paced.failed > 0 || paced.Served != 60 {
		t.Errorf("%d calls failed and %d were served, want 0 and 60:\n%s", paced.failed, paced.Served, paced.output)
	}
	if want := regexp.MustCompile(`route53.* [\d.]+/s.*ListResourceRecordSets.*\(60\)`); !want.MatchString(paced.output) {
		t.Errorf("the summary doesn't name the quota, its rate and its operation:\n%s", paced.output)
	}
	for _, secret := range []string{simulator.AccessKeyID, "hostedzone/Z"} {
		if strings.Contains(paced.output, secret) {
			t.Errorf("the output holds %q:\n%s", secret, paced.output)
		}
	}
}

func TestBoto3OutwaitsItsReadTimeout(t *testing.T) {
	t.Parallel()
	// The queue is 7 s long. With one attempt, a single timeout would fail the call.
	paced := newShell(t, smallQuota(), "python-boto3").paced("export AWS_MAX_ATTEMPTS=1; " + boto3("gateways", 40, 40) + " 4")
	if paced.failed > 0 || paced.Served != 40 {
		t.Errorf("%d calls failed and %d were served, want 0 and 40:\n%s", paced.failed, paced.Served, paced.output)
	}
}

func TestBoto3sResentWritesAreDoneOnce(t *testing.T) {
	t.Parallel()
	slow := simulator.Options{Latency: 2 * time.Second}
	script := "export AWS_RETRY_MODE=standard AWS_MAX_ATTEMPTS=%d; " + boto3("gateways", 10, 10) + " 0.4"
	if direct := newShell(t, slow, "python-boto3").direct(fmt.Sprintf(script, 4)); direct.Doubled == 0 {
		t.Fatalf("no write was done twice without the proxy:\n%s", direct.output)
	}
	paced := newShell(t, slow).paced(fmt.Sprintf(script, 10))
	if paced.failed > 0 || paced.Served != 10 {
		t.Errorf("%d writes failed and %d were done, want 0 and 10:\n%s", paced.failed, paced.Served, paced.output)
	}
}

func TestBoto3IsPacedUnderAProfilesBundle(t *testing.T) {
	t.Parallel()
	s := newShell(t, smallQuota(), "python-boto3")
	s.env = append(s.env, "AWS_CONFIG_FILE="+s.write("config", "[default]\nca_bundle = "+s.home+"/roots.pem\n"))
	if paced := s.paced(boto3("records", 1, 1)); paced.failed > 0 || !strings.Contains(paced.output, "ListResourceRecordSets (1)") {
		t.Errorf("the call wasn't paced:\n%s", paced.output)
	}
}

func TestBoto3RecoversFromRefusingTheCA(t *testing.T) {
	t.Parallel()
	paced := newShell(t, smallQuota(), "python-boto3").paced("export AWS_CA_BUNDLE=~/roots.pem; " + boto3("records", 3, 1))
	if paced.failed > 0 || paced.Served != 3 || strings.Count(paced.output, "refused the proxy's CA") != 1 {
		t.Errorf("want 3 calls served, and one line on the refusal; got %d and:\n%s", paced.Served, paced.output)
	}
}

func TestSignInIsTunnelled(t *testing.T) {
	t.Parallel()
	// The client trusts only the simulator's CA, so it would refuse an opened connection.
	paced := newShell(t, smallQuota(), "python-boto3").paced(
		`AWS_CA_BUNDLE=~/roots.pem AWS_MAX_ATTEMPTS=1 python-boto3 -c 'import boto3; print(boto3.client("sts").get_caller_identity()["Account"])'`)
	if !strings.Contains(paced.output, "123456789012") || !strings.Contains(paced.output, "sts.us-east-1.amazonaws.com") {
		t.Errorf("want the account, and the host among those tunnelled:\n%s", paced.output)
	}
}

func TestTheFlagAddsOnlyProxyAndTrustVariables(t *testing.T) {
	t.Parallel()
	s := newShell(t, simulator.Options{})
	names := func(flags ...string) []string {
		output := s.run(slices.Concat([]string{headway, "run", "--quiet"}, flags, []string{"--", "sh", "-c", "env | sort"})...).output
		// Each run has a folder of its own.
		return strings.Fields(regexp.MustCompile(`headway-\d+`).ReplaceAllString(output, "DIR"))
	}
	var changed []string
	without := names()
	for _, variable := range names("--cloud") {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(without, variable) {
			changed = append(changed, name)
		}
	}
	slices.Sort(changed)
	if want := []string{"HTTPS_PROXY", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE", "https_proxy"}; !slices.Equal(changed, want) {
		t.Errorf("the flag changed %v, want %v", changed, want)
	}
	s.env = append(s.env, "HEADWAY=off")
	if !slices.Equal(names(), names("--cloud")) {
		t.Error("the flag changed the environment under HEADWAY=off")
	}
}

func TestAPolicyHoldsCallsAndTheWaitIsReported(t *testing.T) {
	t.Parallel()
	s := newShell(t, simulator.Options{}, "python-boto3")
	s.env = append(s.env, "HEADWAY_POLICY="+s.write("policy.yaml", "rules:\n- match: {groups: [route53]}\n  rate: 1\n  burst: 1\n"))
	if paced := s.paced(boto3("records", 8, 8)); paced.took() < 6*time.Second || !strings.Contains(paced.output, "still holding back ListResourceRecordSets") {
		t.Errorf("8 calls at 1 a second took %v, and the output is:\n%s", paced.took(), paced.output)
	}
}

func TestJobsShareOneProxy(t *testing.T) {
	t.Parallel()
	job := "AWS_MAX_ATTEMPTS=1 " + boto3("records", 15, 15)
	r := newShell(t, smallQuota(), "python-boto3").direct(`
		headway proxy --cloud --write-env cloud.env & proxy=$!
		trap 'kill $proxy 2>/dev/null || true' EXIT
		while [ ! -e cloud.env ] && kill -0 $proxy; do sleep 0.1; done
		(. ./cloud.env; ` + job + `) & first=$!
		(. ./cloud.env; ` + job + `)
		wait $first
		kill $proxy; wait $proxy
		[ -z "$(ls | grep cloud.env)" ]`)
	if r.failed > 0 || r.Served != 30 {
		t.Errorf("%d calls failed and %d were served, want 0 and 30:\n%s", r.failed, r.Served, r.output)
	}
}
