package proxy

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// These match a product in a User-Agent. Go's default is the program's file name, and
// so has a provider's version or a download's platform in it. Controllers such as
// pulumi-kubernetes-operator and argocd-image-updater store no address, and don't match.
var (
	pulumiAgent    = regexp.MustCompile(`(?i)(^|\s)pulumi(-kubernetes|-cli|-(resource|language)-\S+?)?(\.exe)?(/|\s|$)`)
	terraformAgent = regexp.MustCompile(`(?i)(^|\s)(terraform|opentofu|tofu|terragrunt)(-provider-\S+?)?(\.exe)?(/|\s|$)`)
	argoAgent      = regexp.MustCompile(`(?i)(^|\s)argocd(-(linux|darwin|windows)-\w+)?(\.exe)?(/|\s|$)`)
)

// refuseAgent stops the tools that would take the proxy for the cluster. A private
// proxy sees them only if a paced program has passed its kubeconfig on.
func refuseAgent(userAgent string, private bool) *refusal {
	// Most requests come from none of them, and this is far quicker than the patterns.
	lower := strings.ToLower(userAgent)
	if !slices.ContainsFunc([]string{"pulumi", "terra", "tofu", "argocd"}, func(word string) bool { return strings.Contains(lower, word) }) {
		return nil
	}
	advice := "give it your own kubeconfig"
	if private {
		advice = "start it by name through PATH, or from a shell script, and it gets your own kubeconfig"
	}
	var why string
	switch {
	case pulumiAgent.MatchString(userAgent):
		why = "Pulumi is not served, because it stores the cluster's address and replaces resources when that changes"
	case private && terraformAgent.MatchString(userAgent):
		why = "Terraform and OpenTofu are not served by headway run, because their providers mix a kubeconfig with settings of their own"
	case private && argoAgent.MatchString(userAgent):
		why = "argocd is not served by headway run, because it stores the cluster's address"
	default:
		return nil
	}
	return &refusal{http.StatusForbidden, why + ": " + advice}
}
