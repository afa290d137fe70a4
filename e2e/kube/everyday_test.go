package kube_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	corev1informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/headway/headway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube"
)

// A transcript makes everyday calls in a namespace of its own, and records all
// that each returns.
type transcript struct {
	t       *testing.T
	cluster *cluster.Cluster
	ns      string
	// prepare turns a stock config into the kind under test.
	prepare func(*rest.Config) *rest.Config
	cfg     *rest.Config
	lines   []string
}

// varying matches what differs between two runs of the same calls.
var varying = regexp.MustCompile(`"(uid|resourceVersion|creationTimestamp|time|continue)":"[^"]*"|test-\d+`)

func succeeded(err error) bool { return err == nil }

// expect returns a function that records a call's result. It fails the test unless
// the error is as wanted, so that two runs can't agree by both going wrong.
func (r *transcript) expect(name string, wanted func(error) bool) func(any, error) {
	return func(value any, err error) {
		r.t.Helper()
		if !wanted(err) {
			r.t.Errorf("%s: unexpected result: %v", name, err)
		}
		var status *apierrors.StatusError
		if errors.As(err, &status) {
			value = status.ErrStatus
		}
		text, marshalErr := json.Marshal(value)
		must(r.t, marshalErr)
		r.lines = append(r.lines, varying.ReplaceAllString(fmt.Sprintf("%s: %s %T %v", name, text, err, err), "_"))
	}
}

func (r *transcript) HandleWarningHeader(code int, _, text string) {
	r.lines = append(r.lines, fmt.Sprint("warning ", code, " ", text))
}

func (r *transcript) typed(ctx context.Context) {
	api := clientFor(r.cfg).CoreV1().ConfigMaps(r.ns)
	fresh := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "typed"}, BinaryData: map[string][]byte{"big": make([]byte, 200<<10)}}
	r.expect("dry run", succeeded)(api.Create(ctx, fresh, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	r.expect("get after a dry run", apierrors.IsNotFound)(api.Get(ctx, "typed", metav1.GetOptions{}))
	created, err := api.Create(ctx, fresh, metav1.CreateOptions{})
	r.expect("create", succeeded)(created, err)
	r.expect("create again", apierrors.IsAlreadyExists)(api.Create(ctx, fresh, metav1.CreateOptions{}))
	r.expect("create invalid", apierrors.IsInvalid)(api.Create(ctx, &corev1.ConfigMap{}, metav1.CreateOptions{}))
	r.expect("get compressed", succeeded)(api.Get(ctx, "typed", metav1.GetOptions{}))
	created.BinaryData = nil
	r.expect("update", succeeded)(api.Update(ctx, created, metav1.UpdateOptions{}))
	r.expect("stale update", apierrors.IsConflict)(api.Update(ctx, created, metav1.UpdateOptions{}))
	r.expect("JSON patch", succeeded)(api.Patch(ctx, "typed", types.JSONPatchType, []byte(`[{"op":"add","path":"/data","value":{"a":"1"}}]`), metav1.PatchOptions{}))

	apply := applycorev1.ConfigMap("typed", r.ns).WithData(map[string]string{"a": "2"})
	r.expect("contested apply", apierrors.IsConflict)(api.Apply(ctx, apply, metav1.ApplyOptions{FieldManager: "rival"}))
	r.expect("forced apply", succeeded)(api.Apply(ctx, apply, metav1.ApplyOptions{FieldManager: "rival", Force: true}))

	before := len(r.lines)
	r.expect("unknown field", succeeded)(api.Patch(ctx, "typed", types.MergePatchType, []byte(`{"bogus":1}`), metav1.PatchOptions{}))
	if !strings.Contains(r.lines[before], "warning 299") {
		r.t.Error("an unknown field gave no warning")
	}

	for page := (metav1.ListOptions{Limit: 2}); ; {
		list, err := api.List(ctx, page)
		r.expect("page", succeeded)(list, err)
		if page.Continue = list.Continue; page.Continue == "" {
			break
		}
	}
	r.expect("bad selector", apierrors.IsBadRequest)(api.List(ctx, metav1.ListOptions{FieldSelector: "bogus=1"}))
	r.expect("delete", succeeded)(nil, api.Delete(ctx, "typed", metav1.DeleteOptions{}))
	r.expect("delete again", apierrors.IsNotFound)(nil, api.Delete(ctx, "typed", metav1.DeleteOptions{}))

	pods := clientFor(r.cfg).CoreV1().Pods(r.ns)
	r.expect("blocked eviction", apierrors.IsTooManyRequests)(nil, pods.EvictV1(ctx, guardedPod(r.t, clientFor(r.cluster.Admin()), r.ns)))
	r.expect("log of no pod", apierrors.IsNotFound)(pods.GetLogs("absent", &corev1.PodLogOptions{}).DoRaw(ctx))
}

func (r *transcript) untyped(ctx context.Context) {
	resource := corev1.SchemeGroupVersion.WithResource("configmaps")
	objects := dynamic.NewForConfigOrDie(r.cfg).Resource(resource).Namespace(r.ns)
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "dynamic"}}}
	r.expect("dynamic apply", succeeded)(objects.Apply(ctx, "dynamic", object, metav1.ApplyOptions{FieldManager: "test"}))
	r.expect("dynamic create", apierrors.IsAlreadyExists)(objects.Create(ctx, object, metav1.CreateOptions{}))
	r.expect("dynamic list", succeeded)(objects.List(ctx, metav1.ListOptions{}))

	names := metadata.NewForConfigOrDie(r.cfg).Resource(resource).Namespace(r.ns)
	r.expect("metadata list", succeeded)(names.List(ctx, metav1.ListOptions{}))
	r.expect("metadata get", apierrors.IsNotFound)(names.Get(ctx, "absent", metav1.GetOptions{}))
	r.expect("metadata delete", succeeded)(nil, names.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=dynamic"}))

	discovery := clientFor(r.cfg).Discovery()
	r.expect("version", succeeded)(discovery.ServerVersion())
	r.expect("groups", succeeded)(discovery.ServerGroups())
	r.expect("resources", succeeded)(discovery.ServerResourcesForGroupVersion("apps/v1"))
	r.expect("no such group", apierrors.IsNotFound)(discovery.ServerResourcesForGroupVersion("absent/v1"))
}

func (r *transcript) informer(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	clientset := clientFor(r.cfg)
	informer := corev1informers.NewConfigMapInformer(clientset, r.ns, 0, cache.Indexers{})
	go informer.RunWithContext(ctx)
	eventually(r.t, "the informer has synced", informer.HasSynced)
	_, err := clientset.CoreV1().ConfigMaps(r.ns).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "watched"}}, metav1.CreateOptions{})
	must(r.t, err)
	eventually(r.t, "the informer has the new object", func() bool {
		object, found, err := informer.GetStore().GetByKey(r.ns + "/watched")
		if found {
			r.expect("informer", succeeded)([]any{object, len(informer.GetStore().List())}, err)
		}
		return found
	})
}

func (r *transcript) controllerRuntime(ctx context.Context) {
	c, err := client.New(r.cfg, client.Options{})
	must(r.t, err)
	labels := map[string]string{"app": "web"}
	web := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.ns, Name: "web"},
		Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "web"}}},
		}},
	}
	r.expect("manager's dry run", succeeded)(web, c.Create(ctx, web.DeepCopy(), client.DryRunAll))
	r.expect("manager's create", succeeded)(web, c.Create(ctx, web))
	stale := web.DeepCopy()
	web.Status.Replicas = 1
	r.expect("status update", succeeded)(web, c.Status().Update(ctx, web))
	r.expect("stale status update", apierrors.IsConflict)(stale, c.Status().Update(ctx, stale))
	scale := &autoscalingv1.Scale{}
	r.expect("scale get", succeeded)(scale, c.SubResource("scale").Get(ctx, web, scale))
	scale.Spec.Replicas = 3
	r.expect("scale update", succeeded)(scale, c.SubResource("scale").Update(ctx, web, client.WithSubResourceBody(scale)))
	applied := applycorev1.ConfigMap("applied", r.ns).WithData(labels)
	r.expect("manager's apply", succeeded)(applied, c.Apply(ctx, applied, client.FieldOwner("test")))
	list := &corev1.ConfigMapList{}
	r.expect("manager's page", succeeded)(list, c.List(ctx, list, client.InNamespace(r.ns), client.Limit(2)))
	r.expect("delete all", succeeded)(nil, c.DeleteAllOf(ctx, web, client.InNamespace(r.ns)))
}

func (r *transcript) identities(ctx context.Context) {
	whoAmI := func(cfg *rest.Config) (string, error) {
		review, err := clientFor(cfg).AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		return review.Status.UserInfo.Username, err
	}
	is := func(name, want string, cfg *rest.Config) {
		got, err := whoAmI(cfg)
		if r.expect(name, succeeded)(got, err); got != want {
			r.t.Errorf("%s: the server took us for %q, want %q", name, got, want)
		}
	}
	guest := rest.CopyConfig(r.cfg)
	guest.Impersonate.UserName = "guest"
	is("impersonation", "guest", guest)
	r.expect("impersonated read", apierrors.IsForbidden)(clientFor(guest).CoreV1().ConfigMaps(r.ns).Get(ctx, scenario.ObjectName(0), metav1.GetOptions{}))

	certified, err := r.cluster.CertUser("certified")
	must(r.t, err)
	is("client certificate", "certified", r.prepare(certified))

	// The plug-in is run again only if the 401 reaches client-go.
	rotating := r.cluster.User()
	issue := withPlugin(r.t, rotating)
	rotating = r.prepare(rotating)
	issue(r.cluster.User().BearerToken, true)
	is("first token", "user", rotating)
	issue("revoked", false)
	r.expect("revoked token", apierrors.IsUnauthorized)(whoAmI(rotating))
	issue(r.cluster.Other().BearerToken, false)
	r.expect("the 401 that fetches a new token", apierrors.IsUnauthorized)(whoAmI(rotating))
	is("rotated token", "other", rotating)
}

func TestEverydayCallsReturnWhatStockDoes(t *testing.T) {
	t.Parallel()
	for name, dialect := range map[string]func(*rest.Config){
		"protobuf over HTTP2": func(*rest.Config) {}, // the default for built-in types
		"JSON over HTTP1.1, with a timeout": func(cfg *rest.Config) {
			cfg.ContentType, cfg.NextProtos, cfg.Timeout = runtime.ContentTypeJSON, []string{"http/1.1"}, time.Minute
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := server(t)
			record := func(wrap func(*rest.Config) *rest.Config) []string {
				r := &transcript{t: t, cluster: c, ns: namespace(t, c, 4)}
				r.prepare = func(cfg *rest.Config) *rest.Config {
					dialect(cfg)
					cfg.WarningHandler = r
					return wrap(unlimited(cfg))
				}
				r.cfg = r.prepare(c.User())
				for _, part := range []func(context.Context){r.typed, r.untyped, r.informer, r.controllerRuntime, r.identities} {
					part(t.Context())
				}
				return r.lines
			}
			stock := record(rest.CopyConfig)
			for mode, option := range map[string]kube.Option{"wrapped": nil, "shadow": kube.Shadow()} {
				pacer := newPacer(t, headway.Policy{})
				got := record(func(cfg *rest.Config) *rest.Config { return kube.Wrap(cfg, kube.WithPacer(pacer), option) })
				if diff := cmp.Diff(stock, got); diff != "" {
					t.Errorf("-stock +%s:\n%s", mode, diff)
				}
				if paced := int(pacer.Stats().Total.Requests); paced < len(stock)-1 {
					t.Errorf("%s: the Pacer saw %d requests for %d results", mode, paced, len(stock))
				}
			}
			t.Logf("%d results agree", len(stock))
		})
	}
}
