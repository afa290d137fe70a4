package proxy

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
)

func listenLoopback(addr string) (net.Listener, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, fmt.Errorf("can't listen on %q: give a host and a port, such as 127.0.0.1:8443", addr)
	}
	if host == "localhost" {
		host = "127.0.0.1"
	}
	if !net.ParseIP(host).IsLoopback() {
		return nil, fmt.Errorf("won't listen on %q: the proxy holds your credentials, so it takes only a loopback address, such as 127.0.0.1:8443", addr)
	}
	return listen(net.JoinHostPort(host, port))
}

// fixedPort reports whether an address to listen on names its port.
func fixedPort(addr string) bool { return addr != "" && !strings.HasSuffix(addr, ":0") }

func listen(addr string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr)
	if err == nil {
		return listener, nil
	}
	var cause *os.SyscallError
	if errors.As(err, &cause) {
		err = cause.Err
	}
	return nil, plain(fmt.Errorf("can't listen on %s: %w", addr, err))
}
