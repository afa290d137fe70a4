// Package proxy puts a Pacer under programs that can't be rebuilt. It serves one
// cluster's API on loopback, and writes a kubeconfig that points there.
//
// The proxy holds the user's credentials, so it speaks only TLS, serves only
// requests that carry its own random token, and sends them to one server.
//
// [Run] is "headway run" and [Serve] is "headway proxy". Both are a [Server] in
// front of an [Upstream]. The pacing and the retries are kube.Wrap's.
package proxy
