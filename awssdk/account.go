package awssdk

import (
	"context"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"

	dialect "github.com/headway/headway/dialect/aws"
)

const unknownAccount = "unknown"

// An account names whose quotas a config spends.
type account struct {
	credentials aws.CredentialsProvider
	known       atomic.Pointer[string]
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
