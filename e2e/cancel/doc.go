// Package cancel tests, on a real kube-apiserver, a plug-in that gets Cancel and
// then Configure.
package cancel
