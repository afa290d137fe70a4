// Package nodeguard stands between a cloud provider and the deletion of Nodes.
//
//	return nodeguard.Wrap(provider, nodeguard.Options{Pacer: pacer})
//
// The node lifecycle controller deletes a Node the first time that the provider
// says its instance doesn't exist. Providers also say so when a listing was
// throttled, cut short or stale. The guard lets that answer pass only on evidence,
// and otherwise turns it into an error, which keeps the Node.
//
// The guard has no goroutine and never sleeps. Its memory is the process's: after
// a restart, every wait begins again.
package nodeguard
