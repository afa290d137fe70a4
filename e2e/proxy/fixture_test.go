package proxy

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/proxy/world"
	"github.com/headway/headway/e2e/scenario"
)

// patience bounds every wait. It is long because tests run on loaded machines.
const patience = 2 * time.Minute

// headway is the path of the command under test.
var headway string

func TestMain(m *testing.M) {
	if role := os.Getenv("PLAY"); role != "" {
		os.Exit(play(role))
	}
	world.Main(m, &headway)
}

// These are short names, since nearly every line of the tests has one.
func must[T any](value T, err error) T { return world.Must(value, err) }
func check(err error)                  { world.Check(err) }

// A user has an empty home and temporary folder, and a kubeconfig in $KUBECONFIG.
// Nothing of the real environment but PATH reaches its commands.
type user struct {
	testing.TB
	dir, home, tmp, kubeconfig string
	env                        []string
}

func newUser(tb testing.TB, cfg *rest.Config) *user {
	dir := tb.TempDir()
	u := &user{TB: tb, dir: dir, home: filepath.Join(dir, "home"), tmp: filepath.Join(dir, "tmp"), kubeconfig: filepath.Join(dir, "config")}
	check(errors.Join(os.Mkdir(u.home, 0o700), os.Mkdir(u.tmp, 0o700), cluster.WriteKubeconfig(u.kubeconfig, cfg)))
	u.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.home, "TMPDIR=" + u.tmp, "KUBECONFIG=" + u.kubeconfig}
	return u
}

func (u *user) write(name, content string) string {
	path := filepath.Join(u.dir, name)
	check(world.WriteExecutable(path, content))
	return path
}

func (u *user) command(args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	u.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.dir, u.env, time.Second
	return cmd
}

type result struct {
	Stdout, Stderr string
	Status         int
}

func (u *user) run(args ...string) result { return finish(u.command(args...)) }

func finish(cmd *exec.Cmd) result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		panic(err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// A process runs in the background, until the test ends at the latest.
type process struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	stderr scenario.Transcript
	done   chan struct{}
}

func (u *user) start(cmd *exec.Cmd) *process {
	r, w, err := os.Pipe()
	check(err)
	defer w.Close()
	p := &process{Cmd: cmd, stdin: must(cmd.StdinPipe()), stdout: bufio.NewReader(r), done: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = w, &p.stderr
	check(cmd.Start())
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // ProcessState says how it ended.
	}()
	u.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.done
		r.Close()
	})
	return p
}

func (p *process) line() string {
	line, _ := p.stdout.ReadString('\n') // An early end shows as a wrong line.
	return strings.TrimSpace(line)
}

func (p *process) wait() *os.ProcessState {
	<-p.done
	return p.ProcessState
}

// A proxy is a running "headway proxy".
type proxy struct {
	*process
	kubeconfig string
	config     *rest.Config // with the limiter off
}

func (u *user) startProxy(flags ...string) *proxy {
	u.Helper()
	p := &proxy{kubeconfig: filepath.Join(u.dir, "paced")}
	p.process = u.start(u.command(append([]string{headway, "proxy", "--write-kubeconfig", p.kubeconfig}, flags...)...))
	eventually(u, "the kubeconfig", func() bool {
		select {
		case <-p.done:
			u.Fatalf("the proxy ended: %s", &p.stderr)
		default:
		}
		return exists(p.kubeconfig)
	})
	p.config = must(clientcmd.RESTConfigFromKubeConfig(must(os.ReadFile(p.kubeconfig))))
	p.config.QPS = -1
	return p
}

func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

const backendToken = "backend-secret"

// backend stands in for an apiserver where a test needs one that it can steer.
// handler may be nil.
func backend(tb testing.TB, handler http.HandlerFunc) *rest.Config {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+backendToken:
			w.WriteHeader(http.StatusUnauthorized)
		case handler != nil && r.URL.Path != "/version":
			handler(w, r)
		}
	}))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	server.StartTLS()
	tb.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	cfg := &rest.Config{Host: server.URL, BearerToken: backendToken}
	cfg.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return cfg
}

func freeAddr() string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	return l.Addr().String()
}

func tool(tb testing.TB, name string) string {
	if testing.Short() {
		tb.Skip("needs " + name)
	}
	return must(cluster.Tool(name))
}

func configMap(namespace, name, value string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %q, name: %q}\ndata: {key: %q}\n", namespace, name, value)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
