package awsclients

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/bedrockruntime"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/go-logr/logr"
	"golang.org/x/time/rate"

	"github.com/headway/headway"
	"github.com/headway/headway/awssdk"
)

// A server answers without a socket, 20 ms away, and so works in virtual time.
type server http.HandlerFunc

func (s server) Do(req *http.Request) (*http.Response, error) {
	time.Sleep(20 * time.Millisecond)
	w := httptest.NewRecorder()
	s(w, req)
	return w.Result(), req.Context().Err()
}

var testCredentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
	return aws.Credentials{AccessKeyID: "AKIDTEST", SecretAccessKey: "not a secret"}, nil
})

// both runs f in virtual time with a stock config, and then with a wrapped one.
func both[T any](t *testing.T, f func(t *testing.T, config func(server) aws.Config) T) (stock, wrapped T) {
	config := func(s server) aws.Config {
		return aws.Config{Region: "us-east-1", Credentials: testCredentials, HTTPClient: s, BaseEndpoint: aws.String("http://127.0.0.1")}
	}
	synctest.Test(t, func(t *testing.T) { stock = f(t, config) })
	synctest.Test(t, func(t *testing.T) {
		pacer, err := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard()))
		if err != nil {
			t.Fatal(err)
		}
		wrapped = f(t, func(s server) aws.Config { return awssdk.Wrap(config(s), awssdk.WithPacer(pacer)) })
	})
	t.Logf("stock: %+v; wrapped: %+v", stock, wrapped)
	return stock, wrapped
}

// share makes n calls from some workers, and returns how many failed.
func share(workers, n int, call func(i int) error) int64 {
	var next, failed atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				if call(i) != nil {
					failed.Add(1)
				}
			}
		})
	}
	group.Wait()
	return failed.Load()
}

// A put writes to the table, partition or prefix of a name.
type put func(ctx context.Context, name string) error

func putItem(ctx context.Context, c *dynamodb.Client, table, key string) error {
	item := map[string]types.AttributeValue{"id": &types.AttributeValueMemberS{Value: key}}
	_, err := c.PutItem(ctx, &dynamodb.PutItemInput{TableName: &table, Item: item})
	return err
}

// The scopes and error codes are those of "Troubleshooting throttling in Amazon
// DynamoDB" and of S3's "Best practices design patterns". The rate is invented.
func TestOneHotKeySlowsNoOther(t *testing.T) {
	const (
		dynamoThrottle = `{"__type":"com.amazonaws.dynamodb.v20120810#ProvisionedThroughputExceededException","message":"simulated"}`
		s3Throttle     = `<Error><Code>SlowDown</Code><Message>simulated</Message></Error>`
	)
	for name, tc := range map[string]struct {
		status           int
		throttle, served string
		client           func(aws.Config) put
	}{
		"DynamoDB table": {400, dynamoThrottle, "{}", func(cfg aws.Config) put {
			c := dynamodb.NewFromConfig(cfg)
			return func(ctx context.Context, name string) error { return putItem(ctx, c, name, "key") }
		}},
		"DynamoDB partition, Retryer per client": {400, dynamoThrottle, "{}", func(cfg aws.Config) put {
			c := dynamodb.NewFromConfig(cfg, func(o *dynamodb.Options) { o.Retryer = retry.NewStandard() })
			return func(ctx context.Context, name string) error { return putItem(ctx, c, "table", name) }
		}},
		"S3 prefix": {503, s3Throttle, "", func(cfg aws.Config) put {
			c := s3.NewFromConfig(cfg)
			return func(ctx context.Context, name string) error {
				_, err := c.PutObject(ctx, &s3.PutObjectInput{Bucket: aws.String("bucket"), Key: aws.String(name + "/key"), Body: strings.NewReader("data")})
				return err
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			type result struct{ Healthy, Throttled int64 }
			stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) result {
				var healthy, throttled atomic.Int64
				hot := rate.NewLimiter(5, 5)
				write := tc.client(config(func(w http.ResponseWriter, req *http.Request) {
					body, _ := io.ReadAll(req.Body)
					if (bytes.Contains(body, []byte("hot")) || strings.Contains(req.URL.Path, "hot")) && !hot.Allow() {
						throttled.Add(1)
						w.WriteHeader(tc.status)
						fmt.Fprint(w, tc.throttle)
						return
					}
					fmt.Fprint(w, tc.served)
				}))
				ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
				defer cancel()
				share(12, 12, func(i int) error {
					for ctx.Err() == nil {
						if i <= 2 && write(ctx, "healthy") == nil {
							healthy.Add(1)
						} else if i > 2 && write(ctx, "hot") != nil {
							time.Sleep(time.Second)
						}
					}
					return nil
				})
				return result{healthy.Load(), throttled.Load()}
			})
			if stock.Throttled == 0 || stock.Healthy < 950 || wrapped.Healthy < stock.Healthy*99/100 || wrapped.Throttled > 2*stock.Throttled {
				t.Error("want the hot key throttled about as often, and as many calls served for the healthy one")
			}
		})
	}
}

// Route 53 has one bucket for all of an account's operations, and answers 400
// Throttling when it is empty. The rate is the one that it long had.
func TestOneLimitForAllOperationsIsFound(t *testing.T) {
	type result struct {
		Failed, Throttled int64
		Took              time.Duration
	}
	stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) result {
		var throttled atomic.Int64
		bucket := rate.NewLimiter(5, 5)
		c := route53.NewFromConfig(config(func(w http.ResponseWriter, _ *http.Request) {
			if !bucket.Allow() {
				throttled.Add(1)
				w.WriteHeader(http.StatusBadRequest)
				fmt.Fprint(w, `<ErrorResponse><Error><Code>Throttling</Code><Message>Rate exceeded</Message></Error></ErrorResponse>`)
			}
		}))
		ctx, start, id := t.Context(), time.Now(), aws.String("Z1")
		failed := share(50, 1000, func(i int) (err error) {
			switch i % 5 {
			case 0:
				_, err = c.ListHostedZones(ctx, nil)
			case 1:
				_, err = c.ListResourceRecordSets(ctx, &route53.ListResourceRecordSetsInput{HostedZoneId: id})
			case 2:
				_, err = c.GetHostedZone(ctx, &route53.GetHostedZoneInput{Id: id})
			case 3:
				_, err = c.DeleteHealthCheck(ctx, &route53.DeleteHealthCheckInput{HealthCheckId: id})
			default:
				_, err = c.GetChange(ctx, &route53.GetChangeInput{Id: id})
			}
			return err
		})
		return result{failed, throttled.Load(), time.Since(start)}
	})
	if stock.Failed == 0 || wrapped.Failed > 0 || wrapped.Took > 219*time.Second || wrapped.Throttled > 150 {
		t.Error("want the stock client to fail, and the wrapped one to fail nothing in about the 200 s that the limit needs, and with few throttles")
	}
}

func TestLongCallsTakeNoLonger(t *testing.T) {
	stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) time.Duration {
		var mu sync.Mutex
		chance := rand.New(rand.NewPCG(1, 2))
		c := bedrockruntime.NewFromConfig(config(func(w http.ResponseWriter, _ *http.Request) {
			mu.Lock()
			work := 2*time.Second + time.Duration(chance.Int64N(int64(28*time.Second)))
			mu.Unlock()
			time.Sleep(work)
			fmt.Fprint(w, "{}")
		}))
		start := time.Now()
		if failed := share(200, 1000, func(int) error {
			_, err := c.Converse(t.Context(), &bedrockruntime.ConverseInput{ModelId: aws.String("model")})
			return err
		}); failed > 0 {
			t.Errorf("%d calls failed", failed)
		}
		return time.Since(start)
	})
	if wrapped > stock*11/10 {
		t.Error("want at most 1.1 times the stock client's time")
	}
}

func TestThrottleOfADataPlaneIsRetriedByTheSDKAlone(t *testing.T) {
	type result struct {
		Sent      int
		Throttled bool
	}
	stock, wrapped := both(t, func(t *testing.T, config func(server) aws.Config) (r result) {
		c := dynamodb.NewFromConfig(config(func(w http.ResponseWriter, _ *http.Request) {
			r.Sent++
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"__type":"ThrottlingException"}`)
		}))
		_, r.Throttled = headway.Throttled(putItem(t.Context(), c, "table", "key"))
		return r
	})
	if stock.Sent < 2 || wrapped.Sent != stock.Sent || !wrapped.Throttled {
		t.Error("want the SDK's own attempts, and an error that Throttled knows")
	}
}
