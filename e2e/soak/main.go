// Soak runs mixed load through Headway against a real kube-apiserver, while the
// server restarts, connections are cut and the policy file changes. It fails
// unless goroutines, heap and connections end where they began, and every write
// that was acknowledged is stored exactly once.
//
//	go run ./soak -duration 10m
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

const (
	namespace = "soak"
	// warmUp fills the caches of encoders and TLS, which would pass for a leak.
	warmUp = 3 * time.Second
	// remembered is more objects than Headway keeps the history of, to find hot loops.
	// The warm-up creates that many, so that any growth afterwards is a leak.
	remembered = 2500
	// shortest leaves time for every kind of fault.
	shortest = 30 * time.Second
)

func main() {
	duration := flag.Duration("duration", 10*time.Minute, "how long to keep up the load and the faults")
	flag.Parse()
	if *duration < shortest || flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "soak: the only argument is -duration, of at least %v\n", shortest)
		os.Exit(2)
	}
	klog.SetLogger(logr.Discard()) // the informer would report every fault
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Stdout, *duration)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak: FAIL:", err)
		os.Exit(1)
	}
	fmt.Println("PASS")
}

// A soak is the server, the network and the client under test.
type soak struct {
	out        io.Writer
	cluster    *cluster.Cluster
	relay      *scenario.Relay
	pacer      *headway.Pacer
	policyFile string
	dialer     countingDialer
	// client goes through Headway and the relay, and admin through neither.
	client, admin *kubernetes.Clientset
}

func run(ctx context.Context, out io.Writer, duration time.Duration) error {
	dir, err := os.MkdirTemp("", "headway-soak-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &soak{out: out, policyFile: filepath.Join(dir, "policy.yaml")}

	fmt.Fprintln(out, "Starting etcd and a kube-apiserver that rejects past 10 writes in flight...")
	if s.cluster, err = cluster.Start(ctx, cluster.Options{Small: true}); err != nil {
		return err
	}
	defer s.cluster.Stop()
	if s.relay, err = scenario.StartRelay(s.cluster.Addr(), 0); err != nil {
		return err
	}
	defer s.relay.Close()
	if err := s.connect(ctx); err != nil {
		return err
	}

	filler := &load{client: s.client, name: "fill"}
	for created := 0; created < remembered; created += burst {
		filler.createBurst(ctx)
	}
	if _, err := s.phase(ctx, "warm-up", warmUp, false); err != nil {
		return err
	}
	before := s.settle(nil)
	summary, err := s.phase(ctx, "soak", duration, true)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	after := s.settle(&before)
	fmt.Fprintf(out, "%s\nrequests: %+v\nbefore:   %v\nafter:    %v\n", summary, s.pacer.Stats().Total, before, after)
	return errors.Join(err, after.leaks(before))
}

func (s *soak) connect(ctx context.Context) (err error) {
	if s.pacer, err = headway.New(headway.Policy{}, headway.WithLogger(logr.Discard())); err != nil {
		return err
	}
	cfg := s.cluster.User()
	cfg.Host, cfg.Dial, cfg.Timeout = s.relay.URL(), s.dialer.dial, 30*time.Second
	if s.client, err = kubernetes.NewForConfig(kube.Wrap(cfg, kube.WithPacer(s.pacer))); err != nil {
		return err
	}
	if s.admin, err = kubernetes.NewForConfig(s.cluster.Admin()); err != nil {
		return err
	}
	return scenario.Seed(ctx, s.admin, namespace, 0)
}

// phase keeps up the load for a time, and then checks what it left in the server.
func (s *soak) phase(ctx context.Context, name string, duration time.Duration, faulty bool) (summary string, err error) {
	l, err := newLoad(ctx, s.client, s.admin, name)
	if err != nil {
		return "", err
	}
	running, stop := context.WithTimeout(ctx, duration)
	defer stop()
	if err := s.watchPolicy(running); err != nil {
		return "", err
	}
	wait := l.start(running)
	if faulty {
		if summary, err = s.disturb(ctx, running, duration, l); err != nil {
			stop()
		}
	}
	wait()
	if err != nil {
		return summary, err
	}
	verdict, err := l.verify(ctx)
	return summary + "\n" + verdict, err
}
