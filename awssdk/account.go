package awssdk

import (
	"context"
	"reflect"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/middleware"

	dialect "github.com/headway/headway/dialect/aws"
)

const unknownAccount = "unknown"

// An account names whose quotas a config spends.
type account struct {
	credentials aws.CredentialsProvider
	known       atomic.Pointer[string]
}

// followCredentials edits the Options of any service, so that a client's calls count
// for its own account if the config's credentials were replaced after Wrap.
func followCredentials(_ string, options any) {
	credentials := fieldOf[aws.CredentialsProvider](options, "Credentials")
	edits := fieldOf[[]func(*middleware.Stack) error](options, "APIOptions")
	if credentials == nil || edits == nil {
		return
	}
	own := &account{credentials: *credentials}
	*edits = append(slices.Clip(*edits), func(stack *middleware.Stack) error {
		if found, ok := stack.Finalize.Get(middlewareID); ok {
			if installed, ok := found.(*pacing); ok {
				installed.account = own
			}
		}
		return nil
	})
}

// fieldOf returns a pointer to a field of a service's Options, or nil.
func fieldOf[T any](options any, name string) *T {
	v := reflect.Indirect(reflect.ValueOf(options))
	if v.Kind() != reflect.Struct || !v.FieldByName(name).CanSet() {
		return nil
	}
	field, _ := v.FieldByName(name).Addr().Interface().(*T)
	return field
}

// name returns the account's ID or, if the credentials don't give it, a digest of
// the first access key. It stays the same when keys rotate.
func (a *account) name(ctx context.Context) string {
	if name := a.known.Load(); name != nil {
		return *name
	}
	if a.credentials == nil {
		return unknownAccount
	}
	credentials, err := a.credentials.Retrieve(ctx)
	if err != nil {
		return unknownAccount // The SDK reports it, if the request needs them.
	}
	name := credentials.AccountID
	if name == "" {
		name = dialect.AccountOfKey(credentials.AccessKeyID)
	}
	a.known.CompareAndSwap(nil, &name)
	return *a.known.Load()
}
