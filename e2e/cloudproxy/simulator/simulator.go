// Package simulator plays AWS and Azure behind a company's HTTPS proxy, on loopback.
//
// Clients find it through HTTPS_PROXY and trust it through their CA variables, so
// they use the clouds' real host names, and Headway needs no hook for tests. It
// refuses every host that it doesn't simulate, and never dials.
package simulator

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Options configure a Cloud.
type Options struct {
	// Quota is the one bucket that all control-plane calls draw on.
	Quota Quota
	// Neighbour is the share of the quota's rate that someone else asks for, at random
	// times, however often they are throttled.
	Neighbour float64
	// Latency is the mean time that a call takes.
	Latency time.Duration
	// Pages is the length of a listing.
	Pages int
}

// A Cloud is the proxy, and the services behind it.
type Cloud struct {
	// ProxyURL is for HTTPS_PROXY, and CA is the PEM of the services' root.
	ProxyURL string
	CA       []byte

	options Options
	hosts   map[string]http.HandlerFunc
	conns   chan net.Conn

	mu     sync.Mutex
	bucket bucket
	counts Counts
	writes map[string]int
}

// Counts say what the control planes saw.
type Counts struct {
	Served, Throttled int
	// Doubled counts the writes that were done more than once.
	Doubled int
	// BadSignatures counts the AWS calls that didn't arrive as they were signed.
	BadSignatures int
	First, Last   time.Time
}

// DownloadHost serves as many zeros as its path says.
const DownloadHost = "bucket.s3.us-east-1.amazonaws.com"

// New starts a Cloud, which stops when the test ends.
func New(tb testing.TB, options Options) *Cloud {
	c := &Cloud{options: options, conns: make(chan net.Conn), writes: map[string]int{}}
	c.hosts = map[string]http.HandlerFunc{
		"route53.amazonaws.com":       c.route53,
		"ec2.us-east-1.amazonaws.com": c.ec2,
		"sts.us-east-1.amazonaws.com": sts,
		"management.azure.com":        c.resourceManager,
		"login.microsoftonline.com":   signIn,
		DownloadHost:                  download,
	}
	cert, ca, err := certify(slices.Collect(maps.Keys(c.hosts)))
	if err != nil {
		tb.Fatal(err)
	}
	proxy := httptest.NewServer(http.HandlerFunc(c.connect))
	c.ProxyURL, c.CA = proxy.URL, ca
	services := &http.Server{
		Handler:  http.HandlerFunc(c.route),
		ErrorLog: log.New(io.Discard, "", 0), // Clients that time out leave handshakes unfinished.
	}
	tunnels := &tunnelListener{Listener: proxy.Listener, conns: c.conns, closed: tb.Context().Done()}
	go func() {
		_ = services.Serve(tls.NewListener(tunnels, &tls.Config{Certificates: []tls.Certificate{cert}}))
	}()
	tb.Cleanup(func() {
		_ = services.Close()
		proxy.Close()
	})
	return c
}

// Counts returns what has happened so far.
func (c *Cloud) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.counts
}

func (c *Cloud) connect(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodConnect || r.URL.Port() != "443" || c.hosts[r.URL.Hostname()] == nil {
		http.Error(w, "not simulated", http.StatusForbidden)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	select {
	case c.conns <- conn:
	case <-time.After(time.Minute): // The test has ended.
		_ = conn.Close()
	}
}

func (c *Cloud) route(w http.ResponseWriter, r *http.Request) {
	if serve := c.hosts[r.Host]; serve != nil {
		serve(w, r)
		return
	}
	http.Error(w, "not simulated", http.StatusMisdirectedRequest)
}

// A tunnelListener yields the connections that the proxy has accepted.
type tunnelListener struct {
	net.Listener // for its address
	conns        chan net.Conn
	closed       <-chan struct{}
}

func (l *tunnelListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (*tunnelListener) Close() error { return nil }

func download(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.Path[1:])
	w.Header().Set("Content-Length", strconv.Itoa(size))
	for zeros := make([]byte, 1<<20); size > 0; size -= len(zeros) {
		if _, err := w.Write(zeros[:min(size, len(zeros))]); err != nil {
			return
		}
	}
}

// certify returns a certificate for hosts, and the PEM of its CA.
func certify(hosts []string) (cert tls.Certificate, caPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return cert, nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "simulated cloud"}, NotBefore: from, NotAfter: until, SubjectKeyId: []byte("ca"),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, &key.PublicKey, key)
	if err != nil {
		return cert, nil, err
	}
	leaf := &x509.Certificate{Subject: pkix.Name{CommonName: "services"}, NotBefore: from, NotAfter: until, DNSNames: hosts}
	der, err := x509.CreateCertificate(rand.Reader, leaf, ca, &key.PublicKey, key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER}), err
}
