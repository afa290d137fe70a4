package proxy

import (
	"net/http"
	"strings"
	"testing"
)

func TestToolsThatStoreTheAddressAreRefusedByUserAgent(t *testing.T) {
	for agent, want := range map[string]struct{ byRun, byProxy bool }{
		"pulumi-kubernetes/v4.21.0 (linux/amd64) client-go/v0.32.0":                  {true, true},
		"pulumi-resource-kubernetes/v0.0.0 (linux/amd64) kubernetes/$Format":         {true, true},
		"HashiCorp/1.0 Terraform/1.9.2":                                              {true, false},
		"OpenTofu/1.11.5":                                                            {true, false},
		"terraform-provider-kubectl_v1.14.0/v0.0.0 (linux/amd64) kubernetes/$Format": {true, false},
		"argocd/v0.0.0 (linux/amd64) kubernetes/$Format":                             {true, false},
		"argocd-linux-amd64/v0.0.0 (linux/amd64) kubernetes/$Format":                 {true, false},
		"pulumi-kubernetes-operator/v0.0.0 (linux/amd64) kubernetes/$Format":         {},
		"argocd-image-updater/v0.0.0 (linux/amd64) kubernetes/$Format":               {},
		"tofu-controller/v0.0.0 (linux/amd64) kubernetes/$Format":                    {},
		"kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1":                           {},
	} {
		for control, refused := range map[*http.ServeMux]bool{http.NewServeMux(): want.byRun, nil: want.byProxy} {
			opts := Options{}
			if control != nil {
				opts.Control = control
			}
			cfg := clientConfig(must(startServer(t, opts).standIn(twoClusters(t), nil, "")), "a")
			cfg.UserAgent = agent
			got := ask(cfg)
			explained := strings.Contains(got, `"reason":"Forbidden"`) && strings.Contains(got, "because")
			if refused && !explained || !refused && got != "a alice-secret" {
				t.Errorf("%s, by a private proxy (%t): got %s", agent, control != nil, got)
			}
		}
	}
}
