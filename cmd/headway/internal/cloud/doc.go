// Package cloud paces the cloud calls of programs that can't be rebuilt. It is an
// HTTPS proxy, which clients find through HTTPS_PROXY.
//
// A connection is either opened or tunnelled. To open one, the proxy ends its TLS
// with a certificate from a CA of its own, and sends each request through a Pacer.
// It does so only for the control-plane hosts in hosts.go, and for those that the
// user adds. Everything else is a tunnel, whose bytes it copies and can't read.
//
// The client doesn't know that its call is being held, so holding can do harm that
// an adapter inside the client can't:
//
//   - The client times out. See hold.go.
//   - It sends a write again, which is then done twice. See resend.go.
//   - Its token or signature expires. See expiry.go.
//
// Requests go on as the client signed them. The proxy has no cloud credential, and
// no path, header or body reaches its log.
package cloud
