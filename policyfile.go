package headway

import (
	"context"

	"github.com/headway/headway/internal/policy"
)

// LoadPolicy reads a YAML policy file of at most 1 MiB. Its keys are the fields of
// [Policy] in lower camel case, and "version: 1". An empty file is the default policy.
// The error gives the file, line and key of each fault.
func LoadPolicy(path string) (Policy, error) {
	plain, err := policy.Load(path)
	return policyOf(plain), err
}

// WatchPolicy loads a policy file as [LoadPolicy] does, and applies it. If that fails
// it returns the error and watches nothing. Otherwise it returns nil, and follows the
// file in the background until ctx ends.
//
// A change applies once it has stood for a second, so a quick write is never seen half
// done. If the file turns bad, becomes empty or goes away, the last good policy stays
// and the Pacer logs why.
func (p *Pacer) WatchPolicy(ctx context.Context, path string) error {
	return policy.Watch(ctx, path, p.engine().Log(), func(plain policy.Policy) error { return p.SetPolicy(policyOf(plain)) })
}

// String returns the policy as a file that [LoadPolicy] reads.
func (p Policy) String() string { return p.plain().String() }
