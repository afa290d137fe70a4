// Package storm tests a fleet of clients against a server that loses most of its
// capacity. The large runs are simulated in virtual time, and a small one checks
// that model against a real kube-apiserver.
package storm
