//go:build linux

package quota

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/valkey-io/valkey-go"
)

// patience is for what happens at once on an idle machine.
const patience = 30 * time.Second

// A server is a real valkey-server on loopback.
type server struct {
	t    testing.TB
	addr string
	argv []string
	cmd  *exec.Cmd
}

func freePort(t testing.TB) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func newServer(t testing.TB, args ...string) *server { return newServerAt(t, freePort(t), args...) }

func newServerAt(t testing.TB, port string, args ...string) *server {
	if testing.Short() {
		t.Skip("needs valkey-server")
	}
	var path string
	var err error
	for _, dir := range []string{os.Getenv("KUBEBUILDER_ASSETS"), "../.tools/bin", ""} {
		if path, err = exec.LookPath(filepath.Join(dir, "valkey-server")); err == nil {
			break
		}
	}
	if err != nil {
		t.Fatalf("`scripts/tools valkey-server` installs it: %v", err)
	}
	s := &server{t: t, addr: "127.0.0.1:" + port}
	s.argv = append([]string{path, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir()}, args...)
	s.start()
	t.Cleanup(s.kill)
	return s
}

func (s *server) start() {
	s.cmd = exec.Command(s.argv[0], s.argv[1:]...)
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	must(s.t, s.cmd.Start())
	eventually(s.t, "the server listens", func() bool {
		conn, err := net.Dial("tcp", s.addr)
		return err == nil && conn.Close() == nil
	})
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill()
	_ = s.cmd.Wait()
}

func (s *server) signal(sig syscall.Signal) { must(s.t, s.cmd.Process.Signal(sig)) }
func (s *server) url() string               { return "redis://" + s.addr }

func (s *server) do(args ...string) valkey.ValkeyResult {
	s.t.Helper()
	c, err := valkey.NewClient(valkey.ClientOption{InitAddress: []string{s.addr}, ForceSingleClient: true, DisableCache: true})
	must(s.t, err)
	defer c.Close()
	result := c.Do(context.Background(), c.B().Arbitrary(args...).Build())
	must(s.t, result.NonValkeyError())
	return result
}

func (s *server) strings(args ...string) []string {
	s.t.Helper()
	values, err := s.do(args...).AsStrSlice()
	must(s.t, err)
	return values
}

func open(t testing.TB, o Options) *Quota {
	o.Name, o.Rate, o.Timeout = cmp.Or(o.Name, "q"), cmp.Or(o.Rate, 100), cmp.Or(o.Timeout, patience)
	if o.Logger.IsZero() {
		o.Logger = silent()
	}
	q, err := New(o)
	must(t, err)
	t.Cleanup(q.Close)
	return q
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// silent stands in for logr.Discard, which is the zero value and so gets the default.
func silent() logr.Logger { return logr.FromSlogHandler(slog.DiscardHandler) }
