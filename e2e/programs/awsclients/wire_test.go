package awsclients

import (
	"io"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/efs"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/smithy-go/middleware"

	"github.com/headway/headway"
	dialect "github.com/headway/headway/dialect/aws"
)

// A wire names each request as a proxy would, and answers with the dialect's own throttle.
type wire struct{ fromWire, fromSDK headway.Request }

func (w *wire) Do(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
	}
	ctx := req.Context()
	w.fromWire, _ = dialect.Describe(req, body)
	w.fromSDK = dialect.Call{
		Service: awsmiddleware.GetServiceID(ctx), Region: "us-east-1",
		Account: dialect.AccountOfKey("AKIDTEST"), Operation: awsmiddleware.GetOperationName(ctx),
	}.Request()
	return dialect.Throttle(req, time.Second, "held"), nil
}

// After an upgrade of the SDK, this lists what dialect/aws/routes.txt lacks.
func TestEveryOperationHasTheSameNameOnTheWire(t *testing.T) {
	w := &wire{}
	cfg := aws.Config{
		Region: "us-east-1", Credentials: testCredentials, HTTPClient: w, BaseEndpoint: aws.String("http://127.0.0.1"),
		Retryer: func() aws.Retryer { return aws.NopRetryer{} },
		APIOptions: []func(*middleware.Stack) error{func(stack *middleware.Stack) error {
			_, _ = stack.Initialize.Remove("OperationInputValidation") // Some operations have none.
			return nil
		}},
	}
	for _, client := range []reflect.Value{
		reflect.ValueOf(route53.NewFromConfig(cfg)), reflect.ValueOf(eks.NewFromConfig(cfg)), reflect.ValueOf(efs.NewFromConfig(cfg)),
		reflect.ValueOf(lambda.NewFromConfig(cfg)), reflect.ValueOf(dynamodb.NewFromConfig(cfg)),
	} {
		for i := range client.NumMethod() {
			name, method := client.Type().Method(i).Name, client.Method(i)
			if name == "Options" {
				continue
			}
			*w = wire{}
			err, _ := method.Call([]reflect.Value{reflect.ValueOf(t.Context()), filled(method.Type().In(1))})[1].Interface().(error)
			if w.fromWire.Verb != name || !reflect.DeepEqual(w.fromWire, w.fromSDK) {
				t.Errorf("%s is %s %s on the wire, and %s %s in the SDK: %v", name, w.fromWire.Host, w.fromWire.Verb, w.fromSDK.Host, w.fromSDK.Verb, err)
			}
			if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err) != aws.TrueTernary {
				t.Errorf("%s: the SDK doesn't see a throttle in %v", name, err)
			}
		}
	}
}

// filled returns an input that has every field that a path may need.
func filled(pointer reflect.Type) reflect.Value {
	input := reflect.New(pointer.Elem())
	for i := range pointer.Elem().NumField() {
		switch field := input.Elem().Field(i); {
		case !field.CanSet():
		case field.Kind() == reflect.String:
			field.SetString("x")
		case field.Type() == reflect.TypeFor[*string]():
			field.Set(reflect.ValueOf(aws.String("x")))
		case field.Kind() == reflect.Pointer && field.Type().Elem().Kind() != reflect.Struct:
			field.Set(reflect.New(field.Type().Elem()))
		}
	}
	return input
}
