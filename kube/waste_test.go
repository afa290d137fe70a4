package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

const versionedJSON = `{"kind":"ConfigMap","apiVersion":"v1","metadata":{"name":"a","resourceVersion":"7"},"data":{"a":"b"}}`

// answering returns a config whose requests all get a 200, with no network.
func answering(header http.Header, body func() io.Reader) *rest.Config {
	return &rest.Config{Host: "http://apiserver.test", Transport: opaque(func(req *http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Header: header, Body: io.NopCloser(body()), Request: req}, nil
	})}
}

func versioned() io.Reader { return strings.NewReader(versionedJSON) }

func fetchBody(t *testing.T, cfg *rest.Config, path string) io.ReadCloser {
	t.Helper()
	client, err := rest.HTTPClientFor(cfg)
	must(t, err)
	resp, err := client.Get(cfg.Host + path)
	must(t, err)
	return resp.Body
}

const configMapPath = "/api/v1/namespaces/ns/configmaps/a"

func wasteCount(p *headway.Pacer) (n uint64) {
	for _, w := range p.Stats().Waste {
		n += w.Count
	}
	return n
}

func TestBodyThatCannotBeReadForWasteIsPassedOnUntouched(t *testing.T) {
	broken := errors.New("connection reset")
	for _, tc := range []struct {
		name, encoding, body string
		err                  error
	}{
		{name: "empty"},
		{name: "a gateway's page", body: "<html>hello</html>"},
		{name: "CBOR", body: "\xd9\xd9\xf7\xa1\x48metadata"},
		{name: "broken protobuf", body: "k8s\x00\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"},
		{name: "not gzip after all", encoding: "gzip", body: versionedJSON},
		{name: "an unknown encoding", encoding: "br", body: "\x1b\x03"},
		{name: "endless nesting", body: `{"a":` + strings.Repeat("[", 1<<20)},
		{name: "cut off", body: versionedJSON[:80], err: broken},
	} {
		p := newPacer(t, headway.Policy{})
		cfg := kube.Wrap(answering(http.Header{"Content-Encoding": {tc.encoding}}, func() io.Reader {
			if tc.err != nil {
				return io.MultiReader(strings.NewReader(tc.body), iotest.ErrReader(tc.err))
			}
			return strings.NewReader(tc.body)
		}), kube.WithPacer(p))
		for range 2 {
			if got, err := io.ReadAll(fetchBody(t, cfg, configMapPath)); string(got) != tc.body || !errors.Is(err, tc.err) {
				t.Errorf("%s: got %.40q, %v", tc.name, got, err)
			}
		}
		if n := wasteCount(p); n != 0 {
			t.Errorf("%s: counted %d wasted requests", tc.name, n)
		}
	}
}

// A read-ahead, or a lock held during a Read, would deadlock the bubble.
func TestWasteReportDelaysNoReadOrClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		more := make(chan struct{})
		b := newBackend(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-more
			_, _ = io.WriteString(w, "{")
			w.(http.Flusher).Flush()
			hang(w, r)
		})
		body := fetchBody(t, kube.Wrap(b.config()), configMapPath)
		close(more)
		if n, err := body.Read(make([]byte, 512)); n != 1 || err != nil {
			t.Errorf("got %d bytes and %v, want the one that was sent", n, err)
		}
		go func() { _, _ = body.Read(make([]byte, 512)) }()
		synctest.Wait()
		must(t, body.Close())
	})
}

func TestWasteIsCountedOncePerPacer(t *testing.T) {
	server := answering(nil, versioned)
	for name, wrap := range map[string]func(kube.Option) *rest.Config{
		"once":          func(p kube.Option) *rest.Config { return kube.Wrap(server, p) },
		"twice":         func(p kube.Option) *rest.Config { return kube.Wrap(kube.Wrap(server, p), p) },
		"twice, hidden": func(p kube.Option) *rest.Config { return kube.Wrap(hidden(kube.Wrap(server, p)), p) },
		"twice, hidden, in shadow": func(p kube.Option) *rest.Config {
			return kube.Wrap(hidden(kube.Wrap(server, p, kube.Shadow())), p, kube.Shadow())
		},
	} {
		p := newPacer(t, headway.Policy{})
		for range 3 { // Each has a config and a client of its own.
			_, err := io.ReadAll(fetchBody(t, wrap(kube.WithPacer(p)), configMapPath))
			must(t, err)
		}
		if n := wasteCount(p); n != 2 {
			t.Errorf("wrapped %s: %d of 3 reads were repeated, want 2", name, n)
		}
	}
}

func TestOnlyReadsOfObjectsCanBeRepeated(t *testing.T) {
	p := newPacer(t, headway.Policy{})
	cfg := kube.Wrap(answering(nil, versioned), kube.WithPacer(p))
	for _, path := range []string{
		"/apis/coordination.k8s.io/v1/namespaces/ns/leases/leader", "/api/v1/namespaces/ns/pods/a/log",
		"/api/v1/namespaces/ns/services/a/proxy/x", "/api/v1/pods", "/api/v1/pods?watch=true", "/apis/apps/v1", "/healthz",
	} {
		for range 2 {
			_, err := io.ReadAll(fetchBody(t, cfg, path))
			must(t, err)
		}
		if n := wasteCount(p); n != 0 {
			t.Fatalf("%s counts as waste", path)
		}
	}
}

func Example_waste() {
	cfg := answering(nil, versioned) // an apiserver whose ConfigMap never changes
	pacer, _ := headway.New(headway.Policy{})
	client := core(kube.Wrap(cfg, kube.WithPacer(pacer)))
	for range 3 {
		_ = get(context.Background(), client)
	}

	w := pacer.Stats().Waste[0]
	file, _, _ := strings.Cut(path.Base(w.CallSite), ":")
	fmt.Println(w.Count, w.Kind, w.Operation, file, w.Cure)
	// Output: 2 repeated_read get configmaps fixture_test.go Read from a cache, such as an informer's lister, or watch instead of polling.
}

func Example_wasteReport() {
	pacer, _ := headway.New(headway.Policy{})
	for _, w := range pacer.Stats().Waste {
		fmt.Println(w.Count, w.Kind, w.Operation, w.CallSite, w.Cure)
	}
}

func TestEachLineHasItsOwnEntry(t *testing.T) {
	p := newPacer(t, headway.Policy{})
	cfg := kube.Wrap(answering(nil, versioned), kube.WithPacer(p))
	// A RoundTripper of the program's own is not a call site.
	maps := core(hidden(cfg)).ConfigMaps("ns")
	_, file, line, _ := runtime.Caller(0)
	for range 3 {
		_, _ = maps.Get(t.Context(), "a", metav1.GetOptions{})
		_, _ = maps.Get(t.Context(), "a", metav1.GetOptions{})
	}
	var got []string
	for _, w := range p.Stats().Waste {
		got = append(got, fmt.Sprint(w.Count, " ", w.CallSite))
	}
	if want := []string{fmt.Sprintf("3 %s:%d", file, line+3), fmt.Sprintf("2 %s:%d", file, line+2)}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
