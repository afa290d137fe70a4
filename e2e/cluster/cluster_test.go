package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/e2e/cluster"
)

func TestIdentitiesSurviveRestart(t *testing.T) {
	ctx := t.Context()
	c := cluster.New(t, cluster.Options{Audit: true})
	cert, err := c.CertUser("certified", cluster.Operators)
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := cluster.WriteKubeconfig(kubeconfig, cert); err != nil {
		t.Fatal(err)
	}
	if cert, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		t.Fatal(err)
	}
	account, err := c.ServiceAccount(ctx, "default", "robot")
	if err != nil {
		t.Fatal(err)
	}
	identities := map[string]*rest.Config{
		"admin": c.Admin(), "user": c.User(), "other": c.Other(), "tenant-7": c.Tenant(7),
		"nobody": c.Nobody(), "certified": cert, "system:serviceaccount:default:robot": account,
	}
	if err := c.RestartAPIServer(ctx, 0); err != nil {
		t.Fatal(err)
	}

	for name, cfg := range identities {
		client := kubernetes.NewForConfigOrDie(cfg)
		_, err := client.CoreV1().ConfigMaps("default").List(ctx, metav1.ListOptions{})
		if name == "nobody" && !apierrors.IsForbidden(err) || name != "nobody" && err != nil {
			t.Errorf("%s: list gave %v", name, err)
		}
		review, err := client.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		user := review.Status.UserInfo
		if user.Username != name || slices.Contains(user.Groups, "system:masters") != (name == "admin") {
			t.Errorf("%s authenticated as %s in %v", name, user.Username, user.Groups)
		}
	}
	log, err := os.ReadFile(c.AuditLog())
	if err != nil || !strings.Contains(string(log), `"username":"certified"`) {
		t.Errorf("the audit log lacks the certificate's user (error: %v)", err)
	}
}

func TestBadFlagIsNamed(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a real kube-apiserver")
	}
	_, err := cluster.Start(t.Context(), cluster.Options{Flags: []string{"--no-such-flag"}})
	if err == nil || !strings.Contains(err.Error(), "--no-such-flag") {
		t.Errorf("got %v, want the apiserver's complaint", err)
	}
}

func TestMissingBinaryIsNamed(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("KUBEBUILDER_ASSETS", t.TempDir())
	t.Setenv("PATH", "")
	_, err := cluster.Start(t.Context(), cluster.Options{})
	if err == nil || !strings.Contains(err.Error(), "etcd is not in") {
		t.Errorf("got %v, want an error that names etcd", err)
	}
}
