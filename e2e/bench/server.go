package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

const (
	workNamespace      = "work"
	largeNamespace     = "large"
	neighbourNamespace = "neighbour"
	neighbourWorkers   = 500
)

// A server is one row's own cluster. An apiserver remembers each priority level's
// demand for minutes, so a shared one would make a row depend on those before it.
type server struct {
	cluster  *cluster.Cluster
	admin    kubernetes.Interface
	host     string // what measured clients dial
	cleanups []func()
	level    *scenario.Level // of the measured clients, if they have their own
}

// startServer starts one with that many ConfigMaps, and notes its version in result.
func startServer(ctx context.Context, opts cluster.Options, objects int, result *rowResult) (_ *server, err error) {
	c, err := cluster.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	s := &server{cluster: c, host: c.Admin().Host, cleanups: []func(){c.Stop}}
	defer func() {
		if err != nil {
			s.stop()
		}
	}()
	if s.admin, err = kubernetes.NewForConfig(c.Admin()); err != nil {
		return nil, err
	}
	version, err := s.admin.Discovery().ServerVersion()
	if err != nil {
		return nil, err
	}
	result.Server = version.GitVersion
	if err := scenario.Seed(ctx, s.admin, workNamespace, objects); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *server) stop() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *server) addWebhook(ctx context.Context, delay time.Duration) error {
	hook, err := scenario.StartWebhook(ctx, s.admin, workNamespace, "configmaps", scenario.Delay(delay))
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = hook.Close() }) // the cluster goes next
	return nil
}

func slowWebhook(ctx context.Context, s *server) error {
	return s.addWebhook(ctx, 100*time.Millisecond)
}

func seatHoldingWebhook(ctx context.Context, s *server) error {
	return s.addWebhook(ctx, 30*time.Millisecond)
}

func distance(_ context.Context, s *server) error {
	relay, err := scenario.StartRelay(s.cluster.Addr(), 50*time.Millisecond)
	if err != nil {
		return err
	}
	s.host, s.cleanups = relay.URL(), append(s.cleanups, relay.Close)
	return nil
}

func seedNeighbour(ctx context.Context, s *server) error {
	return scenario.Seed(ctx, s.admin, neighbourNamespace, neighbourWorkers)
}

// busyNeighbour gives the neighbour a second's head start.
func busyNeighbour(ctx context.Context, s *server, _ progress) (stopper, error) {
	cfg, closeAll, err := scenario.Isolate(s.cluster.Other())
	if err != nil {
		return nil, err
	}
	cfg.QPS = -1
	client, err := kubernetes.NewForConfig(cfg)
	if err != nil {
		return nil, err
	}
	patch := scenario.Patches(client, neighbourNamespace)
	if err := patch(ctx, 0); err != nil {
		closeAll()
		return nil, fmt.Errorf("the neighbour's first patch: %w", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	for i := range neighbourWorkers {
		workers.Go(func() {
			for ctx.Err() == nil {
				_ = patch(ctx, i) // the neighbour is load; its failures are its own
			}
		})
	}
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return func() error {
		cancel()
		workers.Wait()
		closeAll()
		return nil
	}, nil
}

func seedLarge(ctx context.Context, s *server) error {
	if err := scenario.Seed(ctx, s.admin, largeNamespace, 0); err != nil {
		return err
	}
	const writers, objectsEach, size = 20, 50, 2000
	return scenario.Start(ctx, writers, func(ctx context.Context, _ int) error {
		for range objectsEach {
			// Random, so that the server's compression can't shrink it to nothing.
			var data strings.Builder
			for data.Len() < size {
				data.WriteString(rand.Text())
			}
			_, err := s.admin.CoreV1().ConfigMaps(largeNamespace).Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{GenerateName: "large-"},
				Data:       map[string]string{"value": data.String()},
			}, metav1.CreateOptions{})
			if err != nil {
				return err
			}
		}
		return nil
	}).Wait().Err
}

func patchesAndLists(client kubernetes.Interface, namespace string) scenario.Op {
	patch := scenario.Patches(client, namespace)
	return func(ctx context.Context, i int) error {
		if i%100 != 0 {
			return patch(ctx, i)
		}
		_, err := client.CoreV1().ConfigMaps(largeNamespace).List(ctx, metav1.ListOptions{})
		return err
	}
}
