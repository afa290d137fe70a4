package awssdk

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"

	"github.com/headway/headway"
)

type inputKey struct{}

// noteInput keeps a call's parameters, which are gone by the time it is paced.
type noteInput struct{}

func (noteInput) ID() string { return middlewareID + "Input" }

func (noteInput) HandleInitialize(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (
	middleware.InitializeOutput, middleware.Metadata, error,
) {
	return next.HandleInitialize(middleware.WithStackValue(ctx, inputKey{}, in.Parameters), in)
}

// describe names a call. It goes by the operation's name, since many services
// send everything as a POST.
func describe(ctx context.Context, account string) headway.Request {
	service := strings.ToLower(strings.ReplaceAll(awsmiddleware.GetServiceID(ctx), " ", ""))
	operation := awsmiddleware.GetOperationName(ctx)
	d := headway.Request{
		Host:    service + "." + awsmiddleware.GetRegion(ctx) + "/" + account,
		Verb:    operation,
		Group:   service,
		Counted: true,
		// These wait for work, or do it, so their duration says nothing about load.
		Seatless: strings.HasPrefix(operation, "PollFor") || strings.HasPrefix(operation, "Invoke") ||
			operation == "ReceiveMessage" || operation == "GetActivityTask",
	}
	if strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "List") {
		d.Read, d.Name = readOf(operation, middleware.GetStackValue(ctx, inputKey{}))
	}
	return d
}

// pageFields are where inputs and outputs keep their place in a listing.
func pageFields() []string {
	return []string{"NextToken", "NextMarker", "Marker", "NextContinuationToken", "ContinuationToken"}
}

// readOf identifies a read by all its parameters but the page, so that a listing
// is made up for only by the same listing. A read of given IDs is that of an
// object: it may well be the last of its kind.
func readOf(operation string, input any) (read, name string) {
	v := reflect.Indirect(reflect.ValueOf(input))
	if v.Kind() != reflect.Struct {
		return operation, ""
	}
	digest := sha256.New()
	encoder := json.NewEncoder(digest)
	for i := range v.NumField() {
		field := v.Type().Field(i)
		if !field.IsExported() || v.Field(i).IsZero() || slices.Contains(pageFields(), field.Name) {
			continue
		}
		if ids, ok := v.Field(i).Interface().([]string); ok && len(ids) > 0 && strings.HasSuffix(field.Name, "Ids") {
			return operation, ids[0]
		}
		fmt.Fprint(digest, field.Name)
		_ = encoder.Encode(v.Field(i).Interface()) // What has no JSON form is left out.
	}
	return fmt.Sprintf("%s %x", operation, digest.Sum(nil)[:8]), ""
}

// hasMorePages reports whether an operation's output points to another page.
func hasMorePages(output any) bool {
	v := reflect.Indirect(reflect.ValueOf(output))
	if v.Kind() != reflect.Struct {
		return false
	}
	// S3 echoes the request's marker, and says separately whether more follows.
	if truncated := reflect.Indirect(v.FieldByName("IsTruncated")); truncated.Kind() == reflect.Bool {
		return truncated.Bool()
	}
	return slices.ContainsFunc(pageFields(), func(name string) bool {
		token := reflect.Indirect(v.FieldByName(name))
		return token.Kind() == reflect.String && token.Len() > 0
	})
}
