package scale

import (
	"strconv"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
)

var specReplicas = []string{"spec", "replicas"}

func testView() *view {
	return newView(deployments.GroupResource(), specReplicas, time.Hour, logr.Discard())
}

// Answers arrive in any order, and the informer at any lag. A count equals its
// version, so a read shows which state it came from.
func TestReadsNeverGoBelowAnAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		type call struct {
			request
			version int32
		}
		var (
			v                = testView()
			exists           = []bool{false, true} // by version
			delivered, floor int32
			calls            []call
		)
		at := func(n int32) count { return count{version: strconv.Itoa(int(n)), replicas: n, known: true} }
		for range 100 {
			head := int32(len(exists) - 1)
			switch rapid.SampledFrom([]string{"write", "call", "return", "deliver", "sweep", "delete", "relist", "invalidate"}).Draw(t, "step") {
			case "write":
				exists = append(exists, true)
			case "delete":
				exists = append(exists, false)
			case "call":
				if exists[head] {
					calls = append(calls, call{v.begin(web), head})
				}
			case "return":
				if len(calls) > 0 {
					i := rapid.IntRange(0, len(calls)-1).Draw(t, "call")
					v.confirm(calls[i].request, at(calls[i].version))
					floor = max(floor, calls[i].version)
					calls = append(calls[:i], calls[i+1:]...)
				}
			case "deliver":
				if delivered = min(delivered+1, head); exists[delivered] {
					v.observe(web, at(delivered))
				} else {
					v.forget(web)
				}
			case "relist":
				all := map[types.NamespacedName]count{}
				if delivered = rapid.Int32Range(delivered, head).Draw(t, "version"); exists[delivered] {
					all[web] = at(delivered)
				}
				v.replace(all)
			case "sweep":
				v.sweep()
			case "invalidate":
				v.invalidate(web, "")
			}
			if got, ok := v.read(web, time.Now(), current); ok && got < max(floor, delivered) {
				t.Fatalf("read version %d after answer %d and event %d", got, floor, delivered)
			}
		}
	})
}

func TestSweptWriteStillHidesOlderEvents(t *testing.T) {
	v := testView()
	slow := v.begin(web)
	v.confirm(v.begin(web), count{version: "20", replicas: 2, known: true})
	v.sweep()
	if len(v.answers) != 0 {
		t.Error("kept an answer about an object that the informer doesn't hold")
	}
	v.confirm(slow, count{version: "19", replicas: 1, known: true})
	v.observe(web, count{version: "19", replicas: 1, known: true})
	if got, ok := v.read(web, time.Now(), current); ok {
		t.Errorf("read %d, from before the write", got)
	}
}

func TestUnorderedVersionsGoToTheServerUntilTheyMatch(t *testing.T) {
	v := testView()
	v.observe(web, count{version: "zebra", replicas: 1, known: true})
	v.confirm(v.begin(web), count{version: "apple", replicas: 2, known: true})
	if got, ok := v.read(web, time.Now(), current); ok {
		t.Errorf("guessed %d", got)
	}
	v.observe(web, count{version: "apple", replicas: 2, known: true})
	if got, ok := v.read(web, time.Now(), current); !ok || got != 2 {
		t.Errorf("read %d, %v; want 2", got, ok)
	}
}

func TestWrongPathTurnsTheCacheOff(t *testing.T) {
	v := testView()
	v.observe(web, count{version: "1", replicas: 3, known: true})
	v.confirm(v.begin(web), count{version: "1", replicas: 7, known: true})
	v.observe(web, count{version: "2", replicas: 3, known: true})
	if got, ok := v.read(web, time.Now(), current); ok {
		t.Errorf("read %d from the wrong field", got)
	}
}

func TestObjectCountKnowsOnlyValidCounts(t *testing.T) {
	for _, value := range []any{nil, "3", 1.5, int64(-1), int64(1 << 31)} {
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"replicas": value}}}
		if n := objectCount(obj, specReplicas); n.known {
			t.Errorf("%#v gave %+v", value, n)
		}
	}
	var set appsv1.StatefulSet
	if n := objectCount(&set, specReplicas); n.known {
		t.Errorf("an unset count gave %+v", n)
	}
	set.Spec.Replicas = new(int32)
	if n := objectCount(&set, specReplicas); n != (count{known: true}) {
		t.Errorf("zero gave %+v", n)
	}
}

func TestTrimKeepsOnlyWhatIsNeeded(t *testing.T) {
	var got, want unstructured.Unstructured
	for obj, text := range map[*unstructured.Unstructured]string{
		&got:  `{"apiVersion":"a/v1","kind":"K","metadata":{"name":"n","resourceVersion":"7","labels":{"a":"b"}},"spec":{"replicas":3,"template":{}},"status":{}}`,
		&want: `{"apiVersion":"a/v1","kind":"K","metadata":{"name":"n","resourceVersion":"7"},"spec":{"replicas":3}}`,
	} {
		if err := obj.UnmarshalJSON([]byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	trim(&got, specReplicas)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzParsePath(f *testing.F) {
	for _, path := range []string{".spec.replicas", ".spec.", "", ".spec.a[0]"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		fields, err := parsePath(path)
		if err != nil {
			return
		}
		obj := &unstructured.Unstructured{Object: map[string]any{}}
		if err := unstructured.SetNestedField(obj.Object, int64(3), fields...); err != nil {
			t.Fatal(err)
		}
		trim(obj, fields)
		if n := objectCount(obj, fields); n.replicas != 3 {
			t.Errorf("%q lost the count: %v", path, obj)
		}
	})
}
