package proxy

import (
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"time"

	certutil "k8s.io/client-go/util/cert"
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
	chain, key, err := certutil.GenerateSelfSignedCertKeyWithOptions(certutil.SelfSignedCertKeyOptions{
		Host: ip.String(), AlternateDNS: []string{"localhost"},
		MaxAge: 10 * 365 * 24 * time.Hour, // longer than any Pod lives
	})
	if err != nil {
		return nil, err
	}
	_, ca := pem.Decode(chain)
	return &identity{Token: rand.Text(), CA: ca, Cert: chain[:len(chain)-len(ca)], Key: key}, nil
}

func (id *identity) certificate() (tls.Certificate, error) { return tls.X509KeyPair(id.Cert, id.Key) }
