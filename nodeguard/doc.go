// Package nodeguard stands between a cloud provider and the deletion of Nodes.
//
//	return nodeguard.Wrap(provider, nodeguard.Options{CheckID: vmcheck.New(credential, options)})
//
// The node lifecycle controller deletes a Node the first time that the provider
// says its instance doesn't exist. Providers also say so when a listing was
// throttled, cut short or stale. The guard lets that answer pass only if a direct
// read of that instance agrees, and otherwise keeps the Node. The packages
// azure/vmcheck and awssdk/ec2check make that read on Azure and EC2.
//
// An idle guard has no goroutine. Its memory is the process's: after a restart,
// every wait begins again.
package nodeguard
