package kube_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

var configMaps = corev1.SchemeGroupVersion.WithResource("configmaps")

// everyClient has a call for each way in which client-go decodes an error.
var everyClient = map[string]func(context.Context, *rest.Config) error{
	"typed, protobuf": func(ctx context.Context, cfg *rest.Config) error { return create(ctx, core(cfg)) },
	"typed, JSON": func(ctx context.Context, cfg *rest.Config) error {
		cfg = rest.CopyConfig(cfg)
		cfg.ContentType = runtime.ContentTypeJSON
		return get(ctx, core(cfg))
	},
	"watch": func(ctx context.Context, cfg *rest.Config) error {
		_, err := core(cfg).ConfigMaps("ns").Watch(ctx, metav1.ListOptions{})
		return err
	},
	"stream": func(ctx context.Context, cfg *rest.Config) error {
		_, err := core(cfg).RESTClient().Get().Resource("configmaps").Stream(ctx)
		return err
	},
	"dynamic": func(ctx context.Context, cfg *rest.Config) error {
		_, err := dynamic.NewForConfigOrDie(cfg).Resource(configMaps).List(ctx, metav1.ListOptions{})
		return err
	},
	"metadata": func(ctx context.Context, cfg *rest.Config) error {
		_, err := metadata.NewForConfigOrDie(cfg).Resource(configMaps).Get(ctx, "a", metav1.GetOptions{})
		return err
	},
	"discovery": func(_ context.Context, cfg *rest.Config) error {
		_, err := discovery.NewDiscoveryClientForConfigOrDie(cfg).ServerResourcesForGroupVersion("apps/v1")
		return err
	},
}

func TestLastRejectionReadsAsInStock(t *testing.T) {
	encoded := func(mediaType string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), mediaType)
			status := apierrors.NewTooManyRequests("come back later", 2).ErrStatus
			w.Header().Set("Content-Type", mediaType)
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
			_ = scheme.Codecs.EncoderForVersion(info.Serializer, corev1.SchemeGroupVersion).Encode(&status, w)
		}
	}
	for name, answer := range map[string]http.HandlerFunc{
		"text": reject("2"), "JSON": encoded(runtime.ContentTypeJSON), "protobuf": encoded(runtime.ContentTypeProtobuf),
		"a page past what is read of an error": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "2")
			http.Error(w, strings.Repeat("x", 100<<10), http.StatusServiceUnavailable)
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cfg := newBackend(t, answer).config()
				want := get(t.Context(), core(cfg)).(*apierrors.StatusError).ErrStatus
				got := get(t.Context(), core(kube.Wrap(cfg))).(*apierrors.StatusError).ErrStatus
				got.Message, _, _ = strings.Cut(got.Message, " (headway: the server rejected ")
				got.TypeMeta = want.TypeMeta
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("-stock +wrapped:\n%s", diff)
				}
			})
		})
	}
}

func TestFullQueueShedsWithAStatus(t *testing.T) {
	for name, call := range everyClient {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBackend(t, hang)
				policy := rule(headway.Rule{MaxInFlight: 1})
				policy.MaxQueue = 1
				cfg := kube.Wrap(b.config(), kube.WithPacer(newPacer(t, policy)))
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				for range 2 {
					go func() { _ = get(headway.WithClass(ctx, headway.Critical), core(cfg)) }()
				}
				synctest.Wait()

				start := time.Now()
				err := call(ctx, cfg)
				delay, _ := apierrors.SuggestsClientDelay(err)
				if !apierrors.IsTooManyRequests(err) || delay < 1 || !strings.Contains(err.Error(), "headway") || !strings.Contains(err.Error(), "queue is full") {
					t.Errorf("got %#v, want a 429 that names Headway and its queue", err)
				}
				if time.Since(start) > 0 || len(b.seen()) != 1 {
					t.Errorf("it took %v, and %d requests were sent", time.Since(start), len(b.seen()))
				}
			})
		})
	}
}
