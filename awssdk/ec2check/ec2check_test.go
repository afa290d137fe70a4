package ec2check_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/headway/headway/awssdk"
	"github.com/headway/headway/awssdk/ec2check"
)

const (
	instance   = "i-0123456789abcdef0"
	providerID = "aws:///us-west-2a/" + instance
)

// A server gives every request the same answer, in the process.
type server struct {
	status int
	body   string
	asked  []string
}

func (s *server) Do(req *http.Request) (*http.Response, error) {
	err := req.ParseForm()
	s.asked = append(s.asked, req.Form.Get("InstanceId.1"))
	return &http.Response{StatusCode: s.status, Body: io.NopCloser(strings.NewReader(s.body))}, err
}

func (s *server) config() aws.Config {
	return aws.Config{
		Region: "us-west-2", BaseEndpoint: aws.String("http://127.0.0.1"), HTTPClient: s, RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "AKIDTEST", SecretAccessKey: "not a secret"}, nil
		}),
	}
}

func (s *server) check(providerID string) string {
	switch exists, stopped, err := ec2check.New(ec2.NewFromConfig(s.config()))(context.Background(), providerID); {
	case err != nil:
		return "error: " + err.Error()
	case stopped:
		return "stopped"
	case exists:
		return "exists"
	default:
		return "gone"
	}
}

func described(id, state string) *server {
	return &server{status: http.StatusOK, body: "<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>" + id +
		"</instanceId><instanceState><name>" + state + "</name></instanceState></item></instancesSet></item></reservationSet></DescribeInstancesResponse>"}
}

func listing(content string) *server {
	return &server{status: http.StatusOK, body: "<DescribeInstancesResponse>" + content + "</DescribeInstancesResponse>"}
}

func failing(status int, code string) *server {
	return &server{status: status, body: "<Response><Errors><Error><Code>" + code + "</Code></Error></Errors></Response>"}
}

func ExampleNew() {
	cfg := described(instance, "stopped").config()

	check := ec2check.New(ec2.NewFromConfig(awssdk.Wrap(cfg))) // for nodeguard.Options.CheckID

	fmt.Println(check(context.Background(), providerID))
	fmt.Println(check(context.Background(), "aws:///eu-west-1a/"+instance))
	// Output:
	// true true <nil>
	// false false the provider ID "aws:///eu-west-1a/i-0123456789abcdef0" is not in the client's region, "us-west-2"
}

func TestOnlyADefiniteNotFoundMeansGone(t *testing.T) {
	for want, servers := range map[string][]*server{
		"exists":  {described(instance, "pending"), described(instance, "running"), described(instance, "stopping"), described(instance, "shutting-down")},
		"stopped": {described(instance, "stopped")},
		"gone":    {described(instance, "terminated"), failing(400, "InvalidInstanceID.NotFound"), listing("<reservationSet/>")},
		"error": {
			described("i-11111111", "terminated"), failing(400, "InvalidInstanceID.Malformed"), failing(403, "UnauthorizedOperation"),
			failing(503, "RequestLimitExceeded"), {status: 404, body: "<html>Not Found</html>"}, {status: 200},
			{status: 200, body: "<html><body>Sign in</body></html>"}, {status: 200, body: "<DescribeInstancesResponse><reservationSet>"},
			listing(""), listing("<reservationSet/><nextToken>more</nextToken>"), listing("<reservationSet><item/></reservationSet>"), described(instance, ""),
		},
	} {
		for _, s := range servers {
			if got := s.check(providerID); !strings.HasPrefix(got, want) {
				t.Errorf("%d %s: got %s, want %s", s.status, s.body, got, want)
			}
		}
	}
}

func TestProviderIDIsReadOrIsAnErrorThatSaysWhy(t *testing.T) {
	for want, ids := range map[string][]string{
		"gone":            {providerID, "aws://us-west-2a/" + instance, "aws://us-west-2/us-west-2a/" + instance, "aws:///us-west-2-lax-1a/" + instance},
		"is empty":        {"", " "},
		"another cloud's": {"azure:///subscriptions/s", "gce://p/z/" + instance},
		"client's region": {"aws:///us-east-1a/" + instance, "aws:///us-west-21a/" + instance, "aws://us-east-1a/" + instance, "aws://us-west-2/us-gov-west-1a/" + instance},
		"is malformed":    {"aws://", "node-1", providerID + "\n", providerID + "/", "aws:///us-west-2a/i-xyz", "aws:///us-west-2a/1a2b/fargate-ip-10-0-0-1"},
	} {
		for _, id := range ids {
			s := failing(400, "InvalidInstanceID.NotFound")
			if got := s.check(id); !strings.Contains(got, want) || (strings.Join(s.asked, " ") == instance) != (want == "gone") {
				t.Errorf("%q: got %s after asking for %q, want %q", id, got, s.asked, want)
			}
		}
	}
	if _, _, err := ec2check.New(nil)(t.Context(), providerID); err == nil {
		t.Error("a nil client gave an answer")
	}
}

// Every region says "not found" for the instances of the others.
func TestWithoutAZoneOnlyADescriptionCounts(t *testing.T) {
	for _, id := range []string{"aws:////" + instance, "aws:///" + instance, "aws://" + instance, instance, "aws:///usw2-az1/" + instance} {
		for s, want := range map[*server]string{
			described(instance, "running"):             "exists",
			described(instance, "stopped"):             "stopped",
			described(instance, "terminated"):          "gone",
			failing(400, "InvalidInstanceID.NotFound"): "may run in another region",
			listing("<reservationSet/>"):               "may run in another region",
		} {
			if got := s.check(id); !strings.HasSuffix(got, want) {
				t.Errorf("%q, answered with %s: got %s, want %q", id, s.body, got, want)
			}
		}
	}
}

// Whatever the ID, EC2 is asked only for the instance that ends it.
func FuzzProviderID(f *testing.F) {
	f.Add(providerID)
	f.Add("aws:///a/b/" + instance + "&Action=x")
	f.Fuzz(func(t *testing.T, id string) {
		s := failing(400, "InvalidInstanceID.NotFound")
		if s.check(id) == "gone" && (len(s.asked) != 1 || !strings.HasPrefix(s.asked[0], "i-") || !strings.HasSuffix(id, s.asked[0])) {
			t.Errorf("%q is gone after asking for %q", id, s.asked)
		}
	})
}
