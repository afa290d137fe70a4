package cloud

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway/headwayenv"
)

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

// dial connects to the proxy, and returns the header that logs in.
func dial(t *testing.T, p *Proxy) (conn net.Conn, login string) {
	link := must(url.Parse(variable(p, "HTTPS_PROXY")))
	conn = must(net.Dial("tcp", link.Host))
	t.Cleanup(func() { _ = conn.Close() })
	req := http.Request{Header: http.Header{}}
	req.SetBasicAuth("headway", p.token)
	return conn, "Proxy-Authorization: " + req.Header.Get("Authorization") + "\r\n"
}

func exchange(conn io.ReadWriter, method, request string) *http.Response {
	must(io.WriteString(conn, request))
	return must(http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: method}))
}

func connectTo(t *testing.T, p *Proxy, target string) (net.Conn, int) {
	conn, login := dial(t, p)
	return conn, exchange(conn, http.MethodConnect, "CONNECT "+target+" HTTP/1.1\r\nHost: "+target+"\r\n"+login+"\r\n").StatusCode
}

func (w *world) secure(p *Proxy, host string) net.Conn {
	conn, _ := connectTo(w.t, p, host+":443")
	return tls.Client(conn, &tls.Config{ServerName: host, RootCAs: poolOf(p.authority.pem())})
}

func TestOnlyListedHostsAreOpened(t *testing.T) {
	w := newWorld(t, hello)
	p := w.start()
	for host, want := range map[string]bool{
		ec2Host: true, armHost: true, addedHost: true, addedHost + ":8443": true, "EC2.us-east-1.amazonaws.com": true,
		stsHost: false, ec2Host + ":8443": false, "sub." + addedHost: false, "ec2.s3-us-west-2.amazonaws.com": false,
	} {
		if got := opened(t, w.transport(p), host); got != want {
			t.Errorf("%s opened: %v, want %v", host, got, want)
		}
	}
	if summary := strings.Join(p.Summary(), "\n"); !strings.Contains(summary, stsHost+" (1)") || len(w.said()) > 0 {
		t.Errorf("want the tunnels in the summary, and no notice; got %q and %q", summary, w.said())
	}
}

func TestTheProxyNeedsItsToken(t *testing.T) {
	w := newWorld(t, func(http.ResponseWriter, *http.Request) { t.Error("a request got through") })
	p := w.start()
	for _, login := range []string{"", "Proxy-Authorization: Basic aGVhZHdheTo=\r\n", "Proxy-Authorization: Basic !\r\n"} {
		for _, line := range []string{"CONNECT " + ec2Host + ":443", "CONNECT " + stsHost + ":443", "GET https://" + ec2Host + "/"} {
			conn, _ := dial(t, p)
			resp := exchange(conn, http.MethodGet, line+" HTTP/1.1\r\nHost: x\r\n"+login+"\r\n")
			if resp.StatusCode != http.StatusProxyAuthRequired || resp.Header.Get("Proxy-Authenticate") == "" {
				t.Errorf("%s with %q got %s, want a challenge", line, login, resp.Status)
			}
		}
	}
}

func TestARequestArrivesAsItWasSigned(t *testing.T) {
	type seen struct {
		URI, Host, Body string
		Header          http.Header
	}
	got := make(chan seen, 1)
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		got <- seen{r.RequestURI, r.Host, string(must(io.ReadAll(r.Body))), r.Header}
		rw.Header()["Content-Type"] = nil
		fmt.Fprint(rw, "<html>")
	})
	p := w.start()
	for _, uri := range []string{"/a%2Fb/../c//d%3a?x=1;y=%zz&&z", "/{a}|b^?", "//a"} {
		resp := exchange(w.secure(p, ec2Host), http.MethodPost, "POST "+uri+" HTTP/1.1\r\nHost: "+ec2Host+":443\r\n"+
			"X-Forwarded-For: a\r\nX-Twice: 1\r\nX-Twice: 2\r\nContent-Length: 2\r\n\r\nhi")
		want := seen{uri, ec2Host + ":443", "hi", http.Header{"X-Forwarded-For": {"a"}, "X-Twice": {"1", "2"}, "Content-Length": {"2"}}}
		if diff := cmp.Diff(want, <-got); diff != "" {
			t.Errorf("the request changed (-sent +received):\n%s", diff)
		}
		if kind := resp.Header["Content-Type"]; kind != nil || text(resp) != "<html>" {
			t.Errorf("the answer changed, and has the type %q", kind)
		}
	}
}

func TestAWholeURLIsForwardedWithoutTheToken(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		fmt.Fprint(rw, r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))
	})
	p := w.start()
	for _, host := range []string{addedHost, stsHost} {
		conn, login := dial(t, p)
		if got := text(exchange(conn, http.MethodGet, "GET https://"+host+"/a?b HTTP/1.1\r\nHost: "+host+"\r\n"+login+"\r\n")); got != host+"/a?b" {
			t.Errorf("the server saw %q", got)
		}
	}
	if p.Requests() != 1 {
		t.Errorf("%d calls were paced, want only that to the listed host", p.Requests())
	}
}

func TestAnUpgradePassesThrough(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(rw).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 4)
	})
	conn := w.secure(w.start(), addedHost)
	resp := exchange(conn, http.MethodGet, "GET / HTTP/1.1\r\nHost: x\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
	fmt.Fprint(conn, "ping")
	if echo, _ := io.ReadAll(conn); resp.StatusCode != http.StatusSwitchingProtocols || string(echo) != "ping" {
		t.Errorf("got %s and %q", resp.Status, echo)
	}
}

func TestATunnelCarriesAnyProtocolAndAHalfClose(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			all, _ := io.ReadAll(conn)
			_, _ = conn.Write(bytes.ToUpper(all))
			_ = conn.Close()
		}
	}()
	target := listener.Addr().String()
	for _, listed := range []bool{false, true} {
		p := newWorld(t, hello).start(func(o *Options) {
			if listed {
				o.Hosts = []string{target}
			}
		})
		p.trials.put(addressOf(&url.URL{Host: target}), func() (string, error) { return "", nil })
		conn, login := dial(t, p)
		// The client doesn't wait for the proxy's answer.
		fmt.Fprint(conn, "CONNECT "+target+" HTTP/1.1\r\nHost: x\r\n"+login+"\r\nnot tls at all")
		check(conn.(*net.TCPConn).CloseWrite())
		if got := string(must(io.ReadAll(conn))); !strings.HasSuffix(got, "\r\n\r\nNOT TLS AT ALL") {
			t.Errorf("listed %v: got %q", listed, got)
		}
	}
}

func TestAClientOfOnlyHTTP2IsTunnelled(t *testing.T) {
	w := newWorld(t, hello)
	conn, _ := connectTo(t, w.start(), ec2Host+":443")
	secure := tls.Client(conn, &tls.Config{ServerName: ec2Host, RootCAs: poolOf(w.ca.pem()), NextProtos: []string{"h2"}})
	if err := secure.Handshake(); err != nil || secure.ConnectionState().NegotiatedProtocol != "h2" {
		t.Errorf("the client didn't get HTTP/2 from the server itself: %v", err)
	}
	w.wantNotice("doesn't offer HTTP/1.1")
}

func TestAServerThatTheRootsDontCoverIsLeftToTheClient(t *testing.T) {
	w := newWorld(t, hello)
	w.env["SSL_CERT_FILE"] = writeFile(t, string(must(newAuthority([]string{"example.com"})).pem()))
	p := w.start()
	if first, second := opened(t, w.transport(p), ec2Host), opened(t, w.transport(p), ec2Host); first || second {
		t.Error("the proxy vouched for a server that it couldn't verify")
	}
	w.wantNotice("your roots don't vouch")
}

func TestAServerThatWantsAClientCertificateIsTunnelled(t *testing.T) {
	w := newWorld(t, hello)
	w.server.TLS.ClientAuth = tls.RequestClientCert
	if opened(t, w.transport(w.start()), addedHost) {
		t.Error("the host was opened")
	}
	w.wantNotice("client certificate")
}

func TestAClientThatRefusesTheCAIsTunnelledNextTime(t *testing.T) {
	w := newWorld(t, hello)
	p := w.start()
	wary := w.transport(p)
	wary.TLSClientConfig = &tls.Config{RootCAs: poolOf(w.ca.pem()), CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}}
	if _, err := wary.RoundTrip(awsCall(t.Context(), "DescribeVpcs", "")); err == nil {
		t.Fatal("the client accepted a CA that it doesn't have")
	}
	eventually(t, "the notice", func() bool { return len(w.said()) > 0 })
	if opened(t, wary, ec2Host) {
		t.Error("the client that refused was opened")
	}
	if !opened(t, w.transport(p), ec2Host) {
		t.Error("another kind of client is no longer paced")
	}
	w.wantNotice("$SSL_CERT_FILE")
}

func TestAHangUpInTheHandshakeIsNoRefusalFromAClientThatTrustsUs(t *testing.T) {
	var trust clientTrust
	kind := clientKind{offer: "python"}
	if !trust.failed(kind, io.EOF) || !trust.refuses(kind) {
		t.Error("a first hang-up wasn't taken for a refusal")
	}
	if trust.accepted(kind); trust.failed(kind, io.EOF) || trust.refuses(kind) {
		t.Error("a hang-up after a success was taken for a refusal")
	}
}

func TestTheUsersProxyDecides(t *testing.T) {
	w := newWorld(t, hello)
	if _, status := connectTo(t, w.start(), "blocked.example.com:443"); status != http.StatusForbidden {
		t.Errorf("got %d, want the 403 of the user's proxy", status)
	}
	w.wantNotice("your own proxy answered 403")

	w = newWorld(t, hello)
	w.env["HTTPS_PROXY"] = strings.Replace(w.env["HTTPS_PROXY"], "p%40ss", "wrong", 1)
	if _, status := connectTo(t, w.start(), ec2Host+":443"); status != http.StatusBadGateway || strings.Contains(w.said()[0], "wrong") {
		t.Errorf("got %d and %q, want a 502 and no password", status, w.said())
	}
	w.wantNotice("answered 407")
}

func TestEachKindOfUsersProxyIsFollowed(t *testing.T) {
	w := newWorld(t, hello)
	target := w.server.Listener.Addr().String()
	secure := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		tunnel(t.Context(), must(accept(rw)), must(net.Dial("tcp", target)))
	}))
	t.Cleanup(secure.Close)
	w.env["NODE_EXTRA_CA_CERTS"] = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))

	socks := must(net.Listen("tcp", "127.0.0.1:0"))
	defer socks.Close()
	go func() {
		for conn, err := socks.Accept(); err == nil; conn, err = socks.Accept() {
			for _, reply := range []string{"\x05\x00", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"} { // no login; connected
				must(conn.Read(make([]byte, 512)))
				fmt.Fprint(conn, reply)
			}
			go tunnel(t.Context(), conn, must(net.Dial("tcp", target)))
		}
	}()

	bare := strings.TrimPrefix(w.env["HTTPS_PROXY"], "http://")
	delete(w.env, "HTTPS_PROXY")
	for name, value := range map[string]string{"HTTPS_PROXY": secure.URL, "https_proxy": " " + bare, "ALL_PROXY": "socks5h://" + socks.Addr().String()} {
		w.env[name] = value
		if p := w.start(); !opened(t, w.transport(p), ec2Host) || opened(t, w.transport(p), stsHost) {
			t.Errorf("%s: want one host opened and the other tunnelled", name)
		}
		delete(w.env, name)
	}
}

func TestLoopbackIsReachedDirectly(t *testing.T) {
	local := httptest.NewServer(http.HandlerFunc(hello))
	defer local.Close()
	conn, _ := connectTo(t, newWorld(t, nil).start(), local.Listener.Addr().String())
	if resp := exchange(conn, http.MethodGet, "GET / HTTP/1.1\r\nHost: x\r\n\r\n"); resp.Header.Get("Server") != "test" {
		t.Errorf("got %s", resp.Status)
	}
}

func TestNoProxyIsKeptAndNamed(t *testing.T) {
	w := newWorld(t, hello)
	w.env["NO_PROXY"] = "localhost, .amazonaws.com"
	if p := w.start(); variable(p, "NO_PROXY")+variable(p, "no_proxy")+variable(p, "HTTP_PROXY")+variable(p, "http_proxy") != "" {
		t.Errorf("the variables are %q", p.Environ())
	}
	w.wantNotice("such as those to " + ec2Host)
}

func TestABadProxyVariableIsNamedAndNotQuoted(t *testing.T) {
	for _, value := range []string{"http://user:secret@", "socks4://user:secret@host", "http://user:secret@host:port"} {
		w := newWorld(t, hello)
		w.env["HTTPS_PROXY"] = value
		if _, err := Start(w.options()); err == nil || !strings.Contains(err.Error(), "HTTPS_PROXY") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: the error is %v", value, err)
		}
	}
}

func TestOffOpensNothing(t *testing.T) {
	w := newWorld(t, hello)
	p := w.start(func(o *Options) { o.Mode = headwayenv.Off })
	if opened(t, w.transport(p), ec2Host) || variable(p, "SSL_CERT_FILE") != "" {
		t.Errorf("a host was opened, or the roots were changed: %q", p.Environ())
	}
}

const ec2Throttle = "<Response><Errors><Error><Code>RequestLimitExceeded</Code></Error></Errors></Response>"

func TestACompressedThrottleIsAbsorbed(t *testing.T) {
	var attempts atomic.Int32
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) > 1 {
			_, _ = io.Copy(rw, r.Body)
			return
		}
		rw.Header().Set("Content-Encoding", "gzip")
		rw.WriteHeader(http.StatusServiceUnavailable)
		zipped := gzip.NewWriter(rw)
		fmt.Fprint(zipped, ec2Throttle)
		_ = zipped.Close()
	})
	if got := text(must(w.transport(w.start()).RoundTrip(awsCall(t.Context(), "CreateVpc", "1")))); got != "Action=CreateVpc" {
		t.Errorf("the client got %q", got)
	}
}

func TestALargeBodyIsStreamedAndNotRetried(t *testing.T) {
	var received atomic.Int64
	w := newWorld(t, func(rw http.ResponseWriter, r *http.Request) {
		received.Add(must(io.Copy(io.Discard, r.Body)))
		http.Error(rw, ec2Throttle, http.StatusServiceUnavailable)
	})
	transport := w.transport(w.start())
	for _, length := range []int64{maxKept + 1, -1} {
		req := awsCall(t.Context(), "", "1")
		req.Body, req.GetBody, req.ContentLength = io.NopCloser(bytes.NewReader(make([]byte, maxKept+1))), nil, length
		if got := text(must(transport.RoundTrip(req))); !strings.Contains(got, ec2Throttle) || received.Swap(0) != maxKept+1 {
			t.Errorf("length %d: the body wasn't sent exactly once, or the client got %q", length, got)
		}
	}
}

func TestABrokenConnectionReachesTheClientAsOne(t *testing.T) {
	var attempts atomic.Int32
	w := newWorld(t, func(http.ResponseWriter, *http.Request) {
		attempts.Add(1)
		panic(http.ErrAbortHandler)
	})
	if _, err := w.transport(w.start()).RoundTrip(awsCall(t.Context(), "CreateVpc", "1")); err == nil || attempts.Load() != 1 {
		t.Errorf("got the error %v after %d attempts, want one of each", err, attempts.Load())
	}
}

func TestNothingSecretIsShownOrWritten(t *testing.T) {
	w := newWorld(t, func(rw http.ResponseWriter, _ *http.Request) { http.Error(rw, "SECRET", http.StatusForbidden) })
	opts := w.options()
	p := w.start(func(o *Options) { *o = opts })
	for _, host := range []string{ec2Host, addedHost, armHost} {
		req := must(http.NewRequest(http.MethodPut, "https://"+host+"/SECRET/SECRET?SECRET", strings.NewReader("SECRET")))
		req.Header.Set("Authorization", "Bearer SECRET")
		_ = text(must(w.transport(p).RoundTrip(req)))
	}
	shown := fmt.Sprint(p.Summary(), w.said(), opts.Pacer.Stats())
	for _, path := range must(filepath.Glob(filepath.Join(opts.Dir, "*"))) {
		shown += string(must(os.ReadFile(path)))
	}
	if p.Requests() != 3 {
		t.Errorf("%d calls that can't be named were paced, want 3", p.Requests())
	}
	for _, secret := range []string{"SECRET", "secret", "PRIVATE KEY", p.token} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q was shown or written", secret)
		}
	}
}

func TestDrainFinishesACall(t *testing.T) {
	arrived, release := make(chan bool), make(chan bool)
	w := newWorld(t, func(rw http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-release
		fmt.Fprint(rw, "done")
	})
	p := w.start()
	answer := make(chan string)
	go func() { answer <- text(must(w.transport(p).RoundTrip(awsCall(t.Context(), "CreateVpc", "1")))) }()
	<-arrived
	ended, cancel := context.WithCancel(t.Context())
	if cancel(); p.Drain(ended) != 1 {
		t.Error("a drain that was cut short didn't count the call")
	}
	close(release)
	if unfinished, got := p.Drain(t.Context()), <-answer; unfinished != 0 || got != "done" {
		t.Errorf("%d calls were unfinished, and the client got %q", unfinished, got)
	}
}
