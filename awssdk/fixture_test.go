package awssdk_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/go-logr/logr"

	"github.com/headway/headway"
	"github.com/headway/headway/awssdk"
	"github.com/headway/headway/awssdk/internal/ec2sim"
)

const (
	accessKey = "AKIDTEST"
	region    = "eu-west-1"
	latency   = 50 * time.Millisecond
)

func credentials(key string) aws.CredentialsProvider {
	return aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
		return aws.Credentials{AccessKeyID: key, SecretAccessKey: "not a secret"}, nil
	})
}

func configFor(client aws.HTTPClient) aws.Config {
	return aws.Config{Region: region, Credentials: credentials(accessKey), HTTPClient: client, BaseEndpoint: aws.String("http://127.0.0.1")}
}

func newPacer(t testing.TB) *headway.Pacer {
	t.Helper()
	pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
	if err != nil {
		t.Fatal(err)
	}
	return pacer
}

// wrap is awssdk.Wrap with the default policy and no log.
func wrap(t testing.TB, cfg aws.Config) aws.Config {
	return awssdk.Wrap(cfg, awssdk.WithPacer(newPacer(t)))
}

func describe(ctx context.Context, c *ec2.Client) error {
	filters := []types.Filter{{Name: aws.String("tag:cluster"), Values: []string{"a"}}}
	_, err := c.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filters})
	return err
}

func createVolume(ctx context.Context, c *ec2.Client) error {
	_, err := c.CreateVolume(ctx, &ec2.CreateVolumeInput{AvailabilityZone: aws.String(region + "a")})
	return err
}

type clientFunc func(*http.Request) (*http.Response, error)

func (f clientFunc) Do(req *http.Request) (*http.Response, error) { return f(req) }

// A reply is one scripted answer. With no status it is a transport error.
type reply struct {
	status int
	body   string
	header http.Header
}

var okReply = reply{status: http.StatusOK}

func failure(status int, code string) reply {
	return reply{status: status, body: ec2sim.ErrorBody(code)}
}

func (r reply) response() (*http.Response, error) {
	if r.status == 0 {
		return nil, errors.New("read: connection reset by peer")
	}
	return &http.Response{StatusCode: r.status, Header: r.header, Body: io.NopCloser(strings.NewReader(r.body))}, nil
}

// A script answers one caller with its replies in turn, and repeats the last.
type script struct {
	replies []reply
	bodies  []string
}

func play(replies ...reply) *script { return &script{replies: replies} }

func (s *script) Do(req *http.Request) (*http.Response, error) {
	r := s.replies[min(len(s.bodies), len(s.replies)-1)]
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	s.bodies = append(s.bodies, string(body))
	return r.response()
}
