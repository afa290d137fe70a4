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
	"time"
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
		return id, writePrivate(path, data)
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

// newIdentity makes a CA as well as a certificate, since some TLS libraries
// refuse a server whose certificate is its own CA.
func newIdentity(ip net.IP) (*identity, error) {
	caKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// The certificates must outlast any Pod, and a clock that is set back.
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(10, 0, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "headway proxy CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err != nil {
		return nil, err
	}
	if ca, err = x509.ParseCertificate(caDER); err != nil {
		return nil, err
	}
	certDER, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "headway proxy"}, NotBefore: from, NotAfter: until,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IPAddresses: []net.IP{ip}, DNSNames: []string{"localhost"},
	}, ca, key.Public(), caKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	return &identity{
		Token: rand.Text(),
		CA:    encode("CERTIFICATE", caDER), Cert: encode("CERTIFICATE", certDER), Key: encode("PRIVATE KEY", keyDER),
	}, nil
}

func (id *identity) certificate() (tls.Certificate, error) { return tls.X509KeyPair(id.Cert, id.Key) }
