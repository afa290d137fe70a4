// Package cluster starts a real etcd and kube-apiserver on loopback, for the
// end-to-end tests, the demo and the benchmarks. No controllers and no kubelet
// run.
//
// On Linux the kernel kills both servers when the process that started them
// dies, however it dies. Elsewhere they share its process group, so Ctrl-C
// reaches them, but they outlive a kill of the parent alone.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// startTimeout is generous because tests run on loaded machines.
const startTimeout = 3 * time.Minute

// Options configures a cluster. The zero value is a default server.
type Options struct {
	// Small turns priority and fairness off and allows 20 reads and 10
	// writes in flight. Requests past that are rejected, not queued.
	Small bool
	// Audit logs every request at the Metadata level to [Cluster.AuditLog].
	Audit bool
	// Cores, if set, is how many the apiserver may use.
	Cores int
	// Flags are added to the end of the apiserver's command line.
	Flags []string
}

// A Cluster is a running etcd and kube-apiserver. It is safe for concurrent use.
type Cluster struct {
	dir       string
	addr      string
	creds     *credentials
	apiserver []string // the command line, kept for restarts
	env       []string // and what is added to its environment

	mu      sync.Mutex
	etcd    *process
	server  *process
	stopped bool
}

// New starts a cluster that stops when the test ends. It skips the test under
// -short, and fails it if the binaries are missing.
func New(tb testing.TB, opts Options) *Cluster {
	tb.Helper()
	if testing.Short() {
		tb.Skip("needs a real kube-apiserver")
	}
	c, err := Start(tb.Context(), opts)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.Stop)
	return c
}

// Start starts a cluster and returns once every identity can use it. The
// context bounds only the start. The caller must call [Cluster.Stop].
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for attempt := 1; ; attempt++ {
		dir, err := os.MkdirTemp("", "headway-cluster-")
		if err != nil {
			return nil, err
		}
		c := &Cluster{dir: dir}
		if err = c.start(ctx, opts); err == nil {
			return c, nil
		}
		c.Stop()
		// Another process can take a port between our choice and its use.
		if !errors.Is(err, errPortTaken) || attempt == 3 {
			return nil, fmt.Errorf("starting the cluster: %w", err)
		}
	}
}

func (c *Cluster) start(ctx context.Context, opts Options) error {
	etcd, err := Tool("etcd")
	if err != nil {
		return err
	}
	apiserver, err := Tool("kube-apiserver")
	if err != nil {
		return err
	}
	if c.creds, err = newCredentials(c.dir); err != nil {
		return err
	}
	addrs, err := FreeAddrs(3)
	if err != nil {
		return err
	}
	client, peer := "http://"+addrs[0], "http://"+addrs[1]
	c.addr = addrs[2]
	flags, err := c.apiserverFlags(client, opts)
	if err != nil {
		return err
	}
	c.apiserver = append([]string{apiserver}, flags...)
	if opts.Cores > 0 {
		c.env = []string{fmt.Sprint("GOMAXPROCS=", opts.Cores)}
	}

	c.etcd, err = startProcess(c.path("etcd.log"), []string{
		etcd, "--data-dir=" + c.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=" + client, "--advertise-client-urls=" + client,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
	})
	if err != nil {
		return err
	}
	if err := c.StartAPIServer(ctx); err != nil {
		return err
	}
	return c.authorize(ctx)
}

func (c *Cluster) apiserverFlags(etcdURL string, opts Options) ([]string, error) {
	host, port, err := net.SplitHostPort(c.addr)
	if err != nil {
		return nil, err
	}
	flags := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + c.path(servingCertFile), "--tls-private-key-file=" + c.path(servingKeyFile),
		"--client-ca-file=" + c.path(caFile), "--token-auth-file=" + c.path(tokenFile),
		"--authorization-mode=RBAC",
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		// No controller creates the default service account that Pods need.
		"--disable-admission-plugins=ServiceAccount",
		"--service-account-issuer=https://localhost",
		"--service-account-key-file=" + c.path(signingKeyFile),
		"--service-account-signing-key-file=" + c.path(signingKeyFile),
	}
	if opts.Small {
		flags = append(flags, "--enable-priority-and-fairness=false",
			"--max-requests-inflight=20", "--max-mutating-requests-inflight=10")
	}
	if opts.Audit {
		const policy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n"
		file := c.path("audit-policy.yaml")
		if err := os.WriteFile(file, []byte(policy), 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--audit-policy-file="+file, "--audit-log-path="+c.AuditLog())
	}
	return append(flags, opts.Flags...), nil
}

// authorize lets the operators group do anything, and waits until it can.
func (c *Cluster) authorize(ctx context.Context) error {
	admin, err := kubernetes.NewForConfig(c.Admin())
	if err != nil {
		return err
	}
	_, err = admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: Operators},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: Operators}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("binding the %s group: %w", Operators, err)
	}
	return c.await(ctx, c.User(), "/api/v1/namespaces/default")
}

// await polls until a GET of path succeeds, a server exits or ctx ends.
func (c *Cluster) await(ctx context.Context, cfg *rest.Config, path string) error {
	cfg.QPS, cfg.Timeout = -1, 10*time.Second
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return err
	}
	c.mu.Lock()
	etcd, server := c.etcd, c.server
	c.mu.Unlock()
	for {
		err := client.RESTClient().Get().AbsPath(path).MaxRetries(0).Do(ctx).Error()
		if err == nil {
			return nil
		}
		select {
		case <-etcd.exited:
			return etcd.failure()
		case <-server.exited:
			return server.failure()
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; its last answer: %w", path, context.Cause(ctx), err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// StartAPIServer starts the apiserver after [Cluster.StopAPIServer], with the
// same port, credentials and data, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	if err := c.launch(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return c.await(ctx, c.Admin(), "/readyz")
}

func (c *Cluster) launch() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.stopped:
		return errors.New("the cluster is stopped")
	case c.server != nil && c.server.running():
		return errors.New("the apiserver is already running")
	}
	server, err := startProcess(c.path("apiserver.log"), c.apiserver, c.env...)
	if err == nil {
		c.server = server
	}
	return err
}

// StopAPIServer asks the apiserver to shut down and kills it after grace. With
// no grace it is a crash. etcd keeps running.
func (c *Cluster) StopAPIServer(grace time.Duration) {
	c.mu.Lock()
	server := c.server
	c.mu.Unlock()
	server.stop(grace)
}

// RestartAPIServer is [Cluster.StopAPIServer], then [Cluster.StartAPIServer].
func (c *Cluster) RestartAPIServer(ctx context.Context, grace time.Duration) error {
	c.StopAPIServer(grace)
	return c.StartAPIServer(ctx)
}

// Stop kills both servers and removes their files. It may be called twice.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	for _, p := range []*process{c.server, c.etcd} {
		if p != nil {
			p.stop(0)
		}
	}
	_ = os.RemoveAll(c.dir) // a leftover temporary folder harms nothing
}

// Addr returns the apiserver's host and port.
func (c *Cluster) Addr() string { return c.addr }

// AuditLog returns the path of the audit log, which needs [Options.Audit].
func (c *Cluster) AuditLog() string { return c.path("audit.jsonl") }

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

// FreeAddrs returns n distinct loopback addresses that nothing listens on.
func FreeAddrs(n int) ([]string, error) {
	addrs := make([]string, n)
	for i := range addrs {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addrs[i] = l.Addr().String()
	}
	return addrs, nil
}
