package harm

import (
	"k8s.io/client-go/rest"

	"github.com/headway/headway/kube"
)

// A peer is a way to configure the client.
type peer struct {
	name      string
	configure func(*run, *rest.Config) *rest.Config
}

var stock = peer{"stock", func(_ *run, cfg *rest.Config) *rest.Config { return cfg }}

var wrapped = peer{"wrapped", func(r *run, cfg *rest.Config) *rest.Config {
	return kube.Wrap(cfg, kube.WithPacer(r.pacer))
}}
