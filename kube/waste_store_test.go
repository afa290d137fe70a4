package kube_test

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

const storeLatency = 2 * time.Millisecond

// A store is an apiserver for virtual time. Every object is a ConfigMap that starts
// empty, and a patch merges into its data.
type store struct {
	mu       sync.Mutex
	revision int
	objects  map[string]*corev1.ConfigMap
	// garble, if set, changes each answer.
	garble func([]byte) []byte
}

func (s *store) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(storeLatency)
	var sent corev1.ConfigMap
	if req.Body != nil {
		defer req.Body.Close()
		if err := json.NewDecoder(req.Body).Decode(&sent); err != nil {
			return nil, err
		}
	}
	status, body := s.write(path.Base(req.URL.Path), sent.ResourceVersion, sent.Data)
	if s.garble != nil {
		body = s.garble(body)
	}
	header := http.Header{"Content-Type": {runtime.ContentTypeJSON}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(bytes.NewReader(body)), Request: req}, nil
}

func (s *store) write(name, base string, data map[string]string) (status int, body []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects == nil {
		s.objects = map[string]*corev1.ConfigMap{}
	}
	object := s.objects[name]
	if object == nil {
		object = &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: name}, Data: map[string]string{},
		}
		s.objects[name] = object
	}
	if base != "" && base != object.ResourceVersion {
		return http.StatusConflict, []byte("{}")
	}
	before := maps.Clone(object.Data)
	if maps.Copy(object.Data, data); !maps.Equal(before, object.Data) || object.ResourceVersion == "" {
		s.revision++
		object.ResourceVersion = strconv.Itoa(s.revision)
	}
	body, _ = json.Marshal(object) // A ConfigMap can be encoded.
	return http.StatusOK, body
}

// A writer is a wrapped client of a store, with no limit of its own.
type writer struct {
	t      *testing.T
	store  *store
	pacer  *headway.Pacer
	client *corev1client.CoreV1Client
	maps   corev1client.ConfigMapInterface

	mu    sync.Mutex
	loops []string // the log's lines about them
}

func newWriter(t *testing.T, policy headway.Policy, opts ...kube.Option) *writer {
	w := &writer{t: t, store: &store{}}
	var err error
	w.pacer, err = headway.New(policy, headway.WithLogger(funcr.New(func(_, line string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		if strings.Contains(line, "found a hot loop") {
			w.loops = append(w.loops, line)
		}
	}, funcr.Options{})))
	must(t, err)
	cfg := &rest.Config{Host: "http://apiserver.test", Transport: w.store, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON}}
	w.client = core(kube.Wrap(cfg, append(opts, kube.WithPacer(w.pacer))...))
	w.maps = w.client.ConfigMaps("ns")
	return w
}

func dataPatch(key, value string) []byte {
	return []byte(`{"data":{` + strconv.Quote(key) + ":" + strconv.Quote(value) + "}}")
}

func (w *writer) patch(name, key, value string) {
	_, err := w.maps.Patch(w.t.Context(), name, types.MergePatchType, dataPatch(key, value), metav1.PatchOptions{})
	must(w.t, err)
}

func (w *writer) update(name, key, value string) {
	object, err := w.maps.Get(w.t.Context(), name, metav1.GetOptions{})
	must(w.t, err)
	object.Data = map[string]string{key: value}
	_, err = w.maps.Update(w.t.Context(), object, metav1.UpdateOptions{})
	must(w.t, err)
}

// other is a write by another process.
func (w *writer) other(name, key, value string) {
	w.store.write(name, "", map[string]string{key: value})
}

func (w *writer) held() time.Duration { return w.pacer.Stats().Total.Waited }

func (w *writer) count(kind string) (n uint64) {
	for _, entry := range w.pacer.Stats().Waste {
		if entry.Kind == kind {
			n += entry.Count
		}
	}
	return n
}

// repeat calls step for d, and returns how often.
func repeat(d time.Duration, step func(i int)) (n int) {
	for start := time.Now(); time.Since(start) < d; n++ {
		step(n)
	}
	return n
}

func stamp() string { return time.Now().Format(time.RFC3339Nano) }
