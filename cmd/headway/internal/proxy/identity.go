package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// An identity is how the proxy and its clients know each other. It is worth
// nothing to the cluster.
type identity struct {
	Token string `json:"token"`
	// In PEM. The CA signs one certificate, and its key is then dropped.
	CA   []byte `json:"ca"`
	Cert []byte `json:"cert"`
	Key  []byte `json:"key"`
}

// loadIdentity returns a new identity, or with a path the one that is kept there.
func loadIdentity(path string, ip net.IP) (*identity, error) {
	if path == "" {
		return newIdentity(ip)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		id, err := newIdentity(ip)
		if err != nil {
			return nil, err
		}
		data, _ = json.Marshal(id) // Strings and bytes always marshal.
		return id, WriteWhole(path, data, 0o600)
	}
	if err != nil {
		return nil, plain(err)
	}
	id := &identity{}
	if json.Unmarshal(data, id) == nil && len(id.Token) >= len(rand.Text()) {
		if cert, err := id.certificate(); err == nil && cert.Leaf.VerifyHostname(ip.String()) == nil {
			return id, nil
		}
	}
	return nil, fmt.Errorf("%q is not an identity that headway wrote for %s: remove it, or name another file", path, ip)
}

// newIdentity makes a CA as well as a certificate, since some TLS libraries refuse a
// server whose certificate is its own CA. client-go's helper for this makes RSA keys,
// which would delay every "headway run".
func newIdentity(ip net.IP) (*identity, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, err); err != nil {
		return nil, err
	}
	// Ten years is longer than any Pod lives.
	now := time.Now()
	from, until := now.Add(-time.Hour), now.AddDate(10, 0, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: fmt.Sprint(ip, caNameInfix, now.Unix())}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, SubjectKeyId: []byte(rand.Text()),
	}
	server := &x509.Certificate{
		Subject: pkix.Name{CommonName: ip.String()}, NotBefore: from, NotAfter: until,
		IPAddresses: []net.IP{ip}, DNSNames: []string{"localhost", "*" + serverNameDomain},
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	serverDER, serverErr := x509.CreateCertificate(rand.Reader, server, ca, key.Public(), caKey)
	keyPEM, keyErr := keyutil.MarshalPrivateKeyToPEM(key)
	toPEM := func(der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}) }
	return &identity{Token: rand.Text(), CA: toPEM(caDER), Cert: toPEM(serverDER), Key: keyPEM}, errors.Join(caErr, serverErr, keyErr)
}

// caNameInfix is in the name of every proxy's CA, after its address.
const caNameInfix = "-ca@"

// isProxyCA reports whether a certificate has the name that newIdentity gives its CA.
func isProxyCA(cert *x509.Certificate) bool {
	host, _, found := strings.Cut(cert.Subject.CommonName, caNameInfix)
	return found && net.ParseIP(host).IsLoopback()
}

// isProxyToken reports whether a token has the form of rand.Text's.
func isProxyToken(token string) bool {
	return len(token) == len(rand.Text()) && strings.Trim(token, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

func (id *identity) certificate() (tls.Certificate, error) { return tls.X509KeyPair(id.Cert, id.Key) }
