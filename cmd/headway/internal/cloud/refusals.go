package cloud

import (
	"crypto/tls"
	"fmt"
	"runtime"
	"slices"
)

// A clientKind tells apart the TLS libraries that call a host, so that one program's
// refusal of the CA doesn't end the pacing of the others.
type clientKind struct {
	to    address
	offer string
}

func kindOf(a address, hello *tls.ClientHelloInfo) clientKind {
	// Some clients add random values of the form 0x?a?a to each hello (RFC 8701).
	suites := slices.DeleteFunc(slices.Clone(hello.CipherSuites), func(id uint16) bool { return id&0x0f0f == 0x0a0a })
	return clientKind{a, fmt.Sprint(suites, hello.SupportedProtos)}
}

// clientTrust remembers which kinds of client have lately accepted or refused the CA.
type clientTrust struct{ accepts, refused memory[clientKind, struct{}] }

func (t *clientTrust) refuses(kind clientKind) bool {
	_, refused := t.refused.get(kind)
	return refused
}

func (t *clientTrust) accepted(kind clientKind) {
	t.accepts.put(kind, struct{}{})
	t.refused.forget(kind)
}

// failed notes a failed handshake, and reports whether it counts as a refusal.
//
// OpenSSL's clients may refuse by hanging up, but so does any client that times out
// or is killed. So that counts only for a kind that hasn't accepted the CA.
func (t *clientTrust) failed(kind clientKind, err error) bool {
	if _, accepts := t.accepts.get(kind); accepts && brokeOff(err) {
		return false
	}
	t.refused.put(kind, struct{}{})
	return true
}

func refusalAdvice(a address) string {
	line := fmt.Sprintf("a client refused the proxy's CA, so its next calls to %s go unpaced; "+
		"set its CA file to $SSL_CERT_FILE to pace it, or add %s to NO_PROXY to leave it alone", a, a.host)
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		line += " (on this system, programs built before Go 1.27 ignore SSL_CERT_FILE)"
	}
	return line
}
