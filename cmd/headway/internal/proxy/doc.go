// Package proxy puts a Pacer under programs that can't be rebuilt. It serves the
// Kubernetes API on loopback, and makes a kubeconfig that points there.
//
// That kubeconfig stands in for the real one. It has the same names, but each
// cluster is a port of the proxy and each user is a random token. A request's port
// and token are its route: the real cluster and the real user. A request either
// reaches the cluster that it would have reached without the proxy, as the same
// user, or is stopped with a message that names the cause.
//
// The proxy holds the user's credentials, so it speaks only TLS, attaches them
// only to requests with one of its tokens, and sends them only to the servers that
// the kubeconfig names.
//
// [Serve] is "headway proxy". "headway run" starts a private [Server], and calls
// [Server.Admit] for each process. The pacing and the retries are kube.Wrap's.
package proxy
