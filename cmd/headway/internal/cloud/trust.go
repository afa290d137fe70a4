package cloud

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// systemBundles are where Linux distributions, macOS and the BSDs keep their roots.
func systemBundles() []string {
	return []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", "/etc/ssl/cert.pem", "/usr/local/etc/ssl/cert.pem",
	}
}

// A trust has the certificates, as PEM, that the user's clients trust, by the
// variable that can give them others.
type trust map[string][]byte

// readTrust finds what each kind of client trusts today.
func readTrust(getenv func(string) string, system []string, notify func(string)) (trust, error) {
	read := func(setting, path string) []byte {
		certs, err := readCertificates(path)
		if err != nil {
			notify(fmt.Sprintf("warning: can't read the roots that %s names: %v", setting, err))
		}
		return certs
	}
	t := trust{}
	for _, name := range []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS",
		// These are set only if they already were. They beat the three above, and
		// AWS_CA_BUNDLE stops Go programs that bring their own HTTP client.
		"AWS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "HTTPLIB2_CA_CERTS", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
	} {
		if path := getenv(name); path != "" {
			t[name] = read(name, path)
		}
	}

	var roots []byte
	for _, path := range system {
		if roots, _ = readCertificates(path); roots != nil {
			break
		}
	}
	roots = firstOf(roots, t["SSL_CERT_FILE"], t["REQUESTS_CA_BUNDLE"])
	if roots == nil {
		// With only our CA in their bundles, clients would refuse every tunnelled host.
		return nil, errors.New("found no file of root certificates on this system: set SSL_CERT_FILE to one, such as certifi's cacert.pem")
	}
	t["SSL_CERT_FILE"] = firstOf(t["SSL_CERT_FILE"], roots)
	t["REQUESTS_CA_BUNDLE"] = firstOf(t["REQUESTS_CA_BUNDLE"], t["CURL_CA_BUNDLE"], roots)
	t["NODE_EXTRA_CA_CERTS"] = firstOf(t["NODE_EXTRA_CA_CERTS"]) // Node adds these to its own.

	profiles := readProfileBundles(getenv)
	if getenv("AWS_CA_BUNDLE") == "" && profiles[cmp.Or(getenv("AWS_PROFILE"), getenv("AWS_DEFAULT_PROFILE"), "default")] != "" {
		// The variable beats every profile's setting, so it must serve them all.
		for _, path := range slices.Compact(slices.Sorted(maps.Values(profiles))) {
			certs := t["REQUESTS_CA_BUNDLE"]
			if path != "" {
				certs = read("an AWS profile's ca_bundle", path)
			}
			t["AWS_CA_BUNDLE"] = append(t["AWS_CA_BUNDLE"], certs...)
		}
	}
	return t, nil
}

func firstOf(bundles ...[]byte) []byte {
	for _, bundle := range bundles {
		if bundle != nil {
			return bundle
		}
	}
	return nil
}

const byteOrderMark = "\ufeff"

// readCertificates returns the certificates in a file, or in a folder's files. It
// leaves out all else, since such a file may also hold a private key.
func readCertificates(path string) (certs []byte, err error) {
	if entries, err := os.ReadDir(path); err == nil {
		for _, entry := range entries {
			text, _ := os.ReadFile(filepath.Join(path, entry.Name())) // OpenSSL skips what it can't read.
			certs = append(certs, certificatesIn(text)...)
		}
		return certs, nil
	}
	text, err := os.ReadFile(path)
	if cause := (*fs.PathError)(nil); errors.As(err, &cause) {
		return nil, fmt.Errorf("%q: %w", path, cause.Err)
	}
	if certs = certificatesIn(text); certs == nil {
		return nil, fmt.Errorf("%q has no certificate in PEM form", path)
	}
	return certs, nil
}

func certificatesIn(text []byte) (certs []byte) {
	text = bytes.ReplaceAll(text, []byte(byteOrderMark), nil)
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			certs = append(certs, pem.EncodeToMemory(block)...)
		}
	}
	return certs
}

// write puts a bundle for each variable in dir, with ca added, and returns the
// variables as NAME=value.
func (t trust) write(dir string, ca []byte) (environ []string, err error) {
	for _, name := range slices.Sorted(maps.Keys(t)) {
		path := filepath.Join(dir, strings.ToLower(name)+".pem")
		if err := os.WriteFile(path, slices.Concat(t[name], ca), 0o644); err != nil {
			return nil, err
		}
		environ = append(environ, name+"="+path)
	}
	return environ, nil
}

// roots returns a function that gives the roots against which a host is verified.
// Parsing them takes a while, so it waits for the first host.
func (t trust) roots() func(host string) *x509.CertPool {
	all := sync.OnceValue(func() *x509.CertPool {
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		for _, certs := range t {
			pool.AppendCertsFromPEM(certs)
		}
		return pool
	})
	aws := sync.OnceValue(func() *x509.CertPool {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM(t["AWS_CA_BUNDLE"])
		return pool
	})
	return func(host string) *x509.CertPool {
		if t["AWS_CA_BUNDLE"] != nil && isAWSControlPlane(host) {
			return aws()
		}
		return all()
	}
}
