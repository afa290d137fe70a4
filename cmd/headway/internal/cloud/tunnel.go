package cloud

import (
	"context"
	"errors"
	"io"
	"net"
)

// A prefixedConn gives back bytes that were read from it too early.
type prefixedConn struct {
	net.Conn
	prefix []byte
}

func (c *prefixedConn) Read(p []byte) (int, error) {
	if len(c.prefix) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.prefix)
	c.prefix = c.prefix[n:]
	return n, nil
}

// unwrap returns the connection itself, and what must be read before it.
func unwrap(conn net.Conn) (net.Conn, []byte) {
	if c, ok := conn.(*prefixedConn); ok {
		return c.Conn, c.prefix
	}
	return conn, nil
}

// tunnel copies each way until both sides have finished, one has failed, or ctx ends.
func tunnel(ctx context.Context, client, server net.Conn) {
	// Between bare TCP connections, Linux copies in the kernel.
	client, fromClient := unwrap(client)
	server, fromServer := unwrap(server)
	closeBoth := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()

	relay := func(to, from net.Conn, early []byte) {
		_, err := to.Write(early)
		if err == nil {
			_, err = io.Copy(to, from)
		}
		if half, ok := to.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		relay(server, client, fromClient)
	}()
	relay(client, server, fromServer)
	<-sent
}

// brokeOff reports whether a TLS handshake ended because the connection did, and
// not for a reason that either side gave.
func brokeOff(err error) bool {
	var op *net.OpError
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.As(err, &op) && (op.Op == "read" || op.Op == "write")
}
