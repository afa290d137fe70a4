//go:build unix

package proxy

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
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
func TestSummaryNamesWasteAndALoopIsCalmed(t *testing.T) {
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
	calmsALoop(t, config)
	fmt.Fprintln(p.stdin)
	p.wait()
	if compressed == 0 {
		t.Error("no answer was compressed")
	}
	for _, want := range []string{
		"waste: 6 no-op writes in update configmaps. The objects were already up to date", "waste: 4 repeated reads in get configmaps. The program asks again",
		"hot loop: flipper keeps rewriting default/hot (patch configmaps); fields: data.key",
	} {
		if !strings.Contains(p.stderr.String(), want) {
			t.Errorf("the summary lacks %q:\n%s", want, &p.stderr)
		}
	}
}

// calmsALoop flips a value until eight writes in a row have taken as long as they do at five a second.
func calmsALoop(t *testing.T, config *rest.Config) {
	config.UserAgent = "flipper/v1"
	maps := must(kubernetes.NewForConfig(config)).CoreV1().ConfigMaps("default")
	must(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "hot"}}, metav1.CreateOptions{}))
	var times []time.Time
	for i := range 400 {
		must(maps.Patch(t.Context(), "hot", types.MergePatchType, fmt.Appendf(nil, `{"data":{"key":"%d"}}`, i%2), metav1.PatchOptions{}))
		if times = append(times, time.Now()); i > 60 && time.Since(times[i-8]) > 1500*time.Millisecond {
			return
		}
	}
	t.Error("400 writes were never held")
}
