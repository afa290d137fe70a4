package cluster

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Operators is the group that may do anything but, unlike system:masters, is
// subject to flow control.
const Operators = "operators"

const tenants = 16

// tokenGroups returns the group of each user that has a static token.
func tokenGroups() map[string]string {
	groups := map[string]string{"admin": "system:masters", "user": Operators, "other": Operators, "nobody": "nobodies"}
	for i := range tenants {
		groups[tenantName(i)] = Operators
	}
	return groups
}

func tenantName(i int) string { return fmt.Sprintf("tenant-%d", i) }

// Admin returns a new config in system:masters, with the stock limiter off.
// Flow control exempts it, so use it to set up and inspect, never to measure.
func (c *Cluster) Admin() *rest.Config {
	cfg := c.config(c.creds.tokens["admin"])
	cfg.QPS = -1
	return cfg
}

// User returns a new config for "user" in [Operators], with a bearer token.
// As for every identity but Admin, QPS is unset: client-go's default of 5.
func (c *Cluster) User() *rest.Config { return c.config(c.creds.tokens["user"]) }

// Other is like User, for a second identity, "other".
func (c *Cluster) Other() *rest.Config { return c.config(c.creds.tokens["other"]) }

// Tenant is like User, for "tenant-0" to "tenant-15". Any other i gives a
// config without credentials.
func (c *Cluster) Tenant(i int) *rest.Config { return c.config(c.creds.tokens[tenantName(i)]) }

// Nobody returns a new config for "nobody", who authenticates but has no role.
func (c *Cluster) Nobody() *rest.Config { return c.config(c.creds.tokens["nobody"]) }

// CertUser returns a config with a new client certificate. Pass [Operators]
// as a group to give it permissions.
func (c *Cluster) CertUser(name string, groups ...string) (*rest.Config, error) {
	cert, key, err := c.creds.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	cfg := c.config("")
	cfg.CertData, cfg.KeyData = cert, key
	return cfg, nil
}

// ServiceAccount returns a config with a new token for a service account that
// may do anything. It creates the account if needed; the namespace must exist.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*rest.Config, error) {
	admin, err := kubernetes.NewForConfig(c.Admin())
	if err != nil {
		return nil, err
	}
	accounts := admin.CoreV1().ServiceAccounts(namespace)
	_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	_, err = admin.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "serviceaccount:" + namespace + ":" + name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := c.await(ctx, c.config(token.Status.Token), "/api/v1/namespaces/default"); err != nil {
		return nil, err
	}
	return c.config(token.Status.Token), nil
}

func (c *Cluster) config(token string) *rest.Config {
	return &rest.Config{
		Host:            "https://" + c.addr,
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: slices.Clone(c.creds.caPEM)},
	}
}

// WriteKubeconfig writes the host and credentials of cfg to a kubeconfig file
// with one context, "e2e".
func WriteKubeconfig(path string, cfg *rest.Config) error {
	const name = "e2e"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			Token: cfg.BearerToken, TokenFile: cfg.BearerTokenFile,
			ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData,
		}},
	}, path)
}
