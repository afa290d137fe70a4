package scale

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"pgregory.net/rapid"
)

var databases = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "databases"}

// A database is a custom resource whose specReplicasPath is .spec.shards.
type database struct {
	spec          string
	version, gets int
	watch         *io.PipeWriter
}

func (d *database) object(apiVersion, kind, spec string) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"namespace":"default","name":"web","uid":"1","resourceVersion":"%d"},"spec":%s}`,
		apiVersion, kind, d.version, spec)
}

func (d *database) shards() int32 {
	var spec struct{ Shards int32 }
	_ = json.Unmarshal([]byte(d.spec), &spec)
	return spec.Shards
}

func (d *database) RoundTrip(req *http.Request) (*http.Response, error) {
	switch query := req.URL.Query(); {
	case path.Base(req.URL.Path) == "scale":
		d.gets++
		return respond(http.StatusOK, d.object("autoscaling/v1", "Scale", fmt.Sprintf(`{"replicas":%d}`, d.shards()))), nil
	case query.Has("sendInitialEvents"):
		return status(http.StatusUnprocessableEntity), nil
	case query.Has("watch"):
		resp := respond(http.StatusOK, "")
		body, watch := io.Pipe()
		resp.Body, d.watch = body, watch
		go func() { <-req.Context().Done(); _ = watch.Close() }()
		return resp, nil
	default:
		return respond(http.StatusOK, fmt.Sprintf(`{"apiVersion":"example.com/v1","kind":"DatabaseList","metadata":{"resourceVersion":"%d"},"items":[%s]}`,
			d.version, d.object("example.com/v1", "Database", d.spec))), nil
	}
}

func (d *database) change(spec string) {
	d.spec = spec
	d.version++
	_, _ = fmt.Fprintf(d.watch, `{"type":"MODIFIED","object":%s}`, d.object("example.com/v1", "Database", spec))
	synctest.Wait()
}

func TestAMissingOrWrongPathGivesNoWrongCount(t *testing.T) {
	for name, tc := range map[string]struct {
		path  string
		specs []string // each is read twice
		gets  int
	}{
		"no field named replicas":        {"", []string{`{"shards":7}`}, 2},
		"another field named replicas":   {"", []string{`{"shards":7,"replicas":2}`}, 2},
		"equal by chance at first":       {"", []string{`{"shards":3,"replicas":3}`, `{"shards":7,"replicas":3}`}, 3},
		"zero, and left out at first":    {"", []string{`{"replicas":0}`, `{"shards":7,"replicas":0}`}, 3},
		"a wrong path":                   {".spec.pool.size", []string{`{"shards":3,"pool":{"size":3}}`, `{"shards":3,"pool":{"size":9}}`}, 3},
		"the right path":                 {".spec.shards", []string{`{"shards":7,"replicas":2}`, `{"shards":2,"replicas":2}`, `{"shards":0}`}, 1},
		"the right path, equal at first": {".spec.shards", []string{`{"shards":2,"replicas":2}`, `{"shards":7,"replicas":2}`, `{"shards":8}`}, 2},
	} {
		for _, informer := range []string{"own", "shared"} {
			t.Run(name+"/"+informer, func(t *testing.T) {
				scenario(t, func(t *testing.T, f fixture) {
					d, opts := &database{spec: tc.specs[0], version: 1}, Options{ReplicasPath: tc.path}
					f.cfg.Transport = d
					if informer == "shared" {
						shared := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(f.cfg), databases, "", 0, nil, nil).Informer()
						go shared.RunWithContext(f.ctx)
						opts.Informer = shared
					}
					c, err := New(f.ctx, f.cfg, databases, opts)
					if err != nil {
						t.Fatal(err)
					}
					time.Sleep(5 * time.Second)
					synctest.Wait()
					for _, spec := range tc.specs {
						d.change(spec)
						for range 2 {
							if got, err := c.Replicas(f.ctx, web); got != d.shards() || err != nil {
								t.Errorf("Replicas = %d, %v for %s", got, err, spec)
							}
						}
					}
					if d.gets != tc.gets {
						t.Errorf("%d GETs, want %d", d.gets, tc.gets)
					}
				})
			})
		}
	}
}

// The fields take few values, so they are often equal by chance.
func TestNoPathGivesAWrongCount(t *testing.T) {
	paths := [][]string{{"spec", "replicas"}, {"spec", "shards"}, {"spec", "pool", "size"}, {"spec", "pool", "zone", "size"}}
	rapid.Check(t, func(t *rapid.T) {
		truePath := rapid.SampledFrom(paths).Draw(t, "true path")
		v := newView(databases.GroupResource(), rapid.SampledFrom(paths).Draw(t, "path"), time.Hour, logr.Discard())
		for version := 1; version < 20; version++ {
			obj := &unstructured.Unstructured{}
			obj.SetResourceVersion(strconv.Itoa(version))
			for _, path := range paths {
				if n := rapid.Int64Range(-1, 2).Draw(t, "value"); n >= 0 {
					_ = unstructured.SetNestedField(obj.Object, n, path...)
				}
			}
			want, _, _ := unstructured.NestedInt64(obj.Object, truePath...)
			trim(obj, v.path)
			v.observe(web, objectCount(obj, v.path))
			if got, ok := v.read(web, time.Now(), current); !ok {
				v.confirm(v.begin(web), count{version: obj.GetResourceVersion(), replicas: int32(want), known: true})
			} else if int64(got) != want {
				t.Fatalf("read %d, and the count is %d", got, want)
			}
		}
	})
}
