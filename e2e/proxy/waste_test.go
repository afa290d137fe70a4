//go:build unix

package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/headway/headway/e2e/cluster"
)

// gzipCounter counts the responses that net/http unpacked.
type gzipCounter struct {
	next  http.RoundTripper
	count *int
}

func (g gzipCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := g.next.RoundTrip(req)
	if err == nil && resp.Uncompressed {
		*g.count++
	}
	return resp, err
}

// The object is large, so the apiserver compresses it, and the proxy passes it on so.
func TestSummaryNamesWaste(t *testing.T) {
	u, ctx := newUser(t, cluster.New(t, cluster.Options{}).User()), t.Context()
	p := u.start(u.command(headway, "run", "--pace", "sh", "--", "sh", "-c", `echo "$KUBECONFIG"; read line`))
	config := must(clientcmd.BuildConfigFromFlags("", p.line()))
	config.QPS = -1
	var compressed int
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return gzipCounter{next, &compressed} })
	for _, config.ContentType = range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		maps := must(kubernetes.NewForConfig(config)).CoreV1().ConfigMaps("default")
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "waste-"}, Data: map[string]string{"key": strings.Repeat("x", 300_000)}}
		object = must(maps.Create(ctx, object, metav1.CreateOptions{}))
		for range 3 {
			must(maps.Get(ctx, object.Name, metav1.GetOptions{}))
			must(maps.Update(ctx, object, metav1.UpdateOptions{}))
		}
	}
	fmt.Fprintln(p.stdin)
	p.wait()
	if compressed == 0 {
		t.Error("no answer was compressed")
	}
	for _, want := range []string{"waste: 6 no-op writes in update configmaps. Compare", "waste: 4 repeated reads in get configmaps. Read from a cache"} {
		if !strings.Contains(p.stderr.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, &p.stderr)
		}
	}
}
