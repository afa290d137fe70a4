package kube_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	cloudprovider "k8s.io/cloud-provider"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// The recipes of docs/migrating.md.

func newManager(cfg, leaderCfg *rest.Config, pacer *headway.Pacer, options manager.Options) (manager.Manager, error) {
	options.LeaderElectionConfig = kube.Wrap(leaderCfg, kube.WithPacer(pacer))
	return manager.New(kube.Wrap(cfg, kube.WithPacer(pacer)), options)
}

func TestRecipeSeparateLeaderElectionConfig(t *testing.T) {
	t.Parallel()
	c := server(t)
	ns, pacer := namespace(t, c, 0), newPacer(t, headway.Policy{})
	mgr, err := newManager(limited(c.User()), c.Other(), pacer, managerOptions(ns))
	must(t, err)
	fate(t, true, starveManager(t, mgr, ns))
	if stats := pacer.Stats(); stats.Classes[headway.Critical].Served < 3 || mainLane(pacer).Waiting == 0 {
		t.Errorf("want one Pacer to see both the renewals and the backlog, got %+v", stats.Classes)
	}
}

type pacedBuilder struct {
	inner cloudprovider.ControllerClientBuilder
	pacer *headway.Pacer
}

func (b pacedBuilder) Config(name string) (*rest.Config, error) {
	cfg, err := b.inner.Config(name)
	return kube.Wrap(cfg, kube.WithPacer(b.pacer)), err
}

func (b pacedBuilder) ConfigOrDie(name string) *rest.Config {
	return kube.Wrap(b.inner.ConfigOrDie(name), kube.WithPacer(b.pacer))
}

func (b pacedBuilder) Client(name string) (kubernetes.Interface, error) {
	cfg, err := b.Config(name)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(cfg)
}

func (b pacedBuilder) ClientOrDie(name string) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(b.ConfigOrDie(name))
}

// accountBuilder stands in for the builder of --use-service-account-credentials:
// it starts from an anonymous copy of the config, and adds each controller's token.
type accountBuilder struct {
	cloudprovider.ControllerClientBuilder
	base  *rest.Config
	token func(controller string) string
}

func (b accountBuilder) Config(name string) (*rest.Config, error) { return b.ConfigOrDie(name), nil }

func (b accountBuilder) ConfigOrDie(name string) *rest.Config {
	cfg := rest.AnonymousClientConfig(b.base)
	cfg.BearerToken = b.token(name)
	return cfg
}

func TestRecipeCloudControllerManager(t *testing.T) {
	t.Parallel()
	c := server(t)
	ns, pacer, kubeconfig := namespace(t, c, 0), newPacer(t, headway.Policy{}), c.User()
	kubeconfig.QPS, kubeconfig.Burst = 20, 30
	token := func(controller string) string {
		account, err := c.ServiceAccount(t.Context(), ns, controller)
		must(t, err)
		return account.BearerToken
	}
	if err := kube.Check(accountBuilder{base: kube.Wrap(kubeconfig), token: token}.ConfigOrDie("node")); err == nil {
		t.Error("wrapping the builder's input is enough, so the recipe is needless")
	}

	var builder cloudprovider.ControllerClientBuilder = pacedBuilder{accountBuilder{base: kubeconfig, token: token}, pacer}
	must(t, kube.Check(builder.ConfigOrDie("node")))
	node := builder.ClientOrDie("node")
	route, err := builder.Client("route")
	must(t, err)
	// Each controller keeps a ceiling of its own.
	backlog(t, starving, scenario.Creates(node, ns))
	eventually(t, "one controller has a backlog", func() bool { return mainLane(pacer).Waiting > starving/2 })
	must(t, scenario.Creates(route, ns)(t.Context(), 0))
	if mainLane(pacer).Waiting == 0 {
		t.Error("one controller waited for another's backlog")
	}
}

func tenantClient(kubeconfig []byte, pacer *headway.Pacer) (*kubernetes.Clientset, error) {
	cfg, err := clientcmd.RESTConfigFromKubeConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(kube.Wrap(cfg, kube.WithPacer(pacer)))
}

func TestRecipeConfigPerTenant(t *testing.T) {
	t.Parallel()
	c := server(t)
	// A second address makes the one server a second cluster, as far as a client can tell.
	relay, err := scenario.StartRelay(c.Addr(), 0)
	must(t, err)
	defer relay.Close()
	var kubeconfigs [][]byte
	for i, host := range []string{c.User().Host, relay.URL()} {
		cfg, file := c.Tenant(i), filepath.Join(t.TempDir(), "kubeconfig")
		cfg.Host = host
		must(t, cluster.WriteKubeconfig(file, cfg))
		kubeconfig, err := os.ReadFile(file)
		must(t, err)
		kubeconfigs = append(kubeconfigs, kubeconfig)
	}

	const n = 60
	pacer := newPacer(t, headway.Policy{})
	must(t, scenario.Start(t.Context(), n, func(ctx context.Context, i int) error {
		client, err := tenantClient(kubeconfigs[i%2], pacer)
		if err != nil {
			return err
		}
		return getNamespace(ctx, client)
	}).Wait().Err)
	if stats := pacer.Stats(); stats.Total.Served != n || len(stats.Lanes) != 2*len(kubeconfigs) {
		t.Errorf("want %d requests in the two lanes of each cluster, got %+v", n, stats)
	}
}
