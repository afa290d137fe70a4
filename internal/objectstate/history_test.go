package objectstate

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
)

var now = time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)

// The encoders can't fail on a Pod.
var encodings = map[string]func(*corev1.Pod) []byte{
	"JSON": func(pod *corev1.Pod) []byte {
		body, _ := json.Marshal(pod)
		return body
	},
	"protobuf": func(pod *corev1.Pod) []byte {
		raw, _ := pod.Marshal()
		return envelope("Pod", raw)
	},
}

func envelope(kind string, raw []byte) []byte {
	body, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: kind}, Raw: raw}).Marshal()
	return append([]byte(protobufMagic), body...)
}

// podAt returns a Pod whose bookkeeping is that of its i-th write.
func podAt(i int) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "a", ResourceVersion: strconv.Itoa(i + 1), Generation: int64(i + 1),
			Annotations: map[string]string{"deployment.kubernetes.io/revision": strconv.Itoa(i), "owner": "x"},
		},
		Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "main"}}},
		Status: corev1.PodStatus{ObservedGeneration: int64(i + 1), Conditions: []corev1.PodCondition{{Type: "Ready"}}},
	}
}

func add(t rapid.TB, h *History, body []byte) Change {
	t.Helper()
	s, err := Read(body, now)
	if err != nil {
		t.Fatal(err)
	}
	return h.Add(s)
}

func TestChangesAreClassifiedAndNamed(t *testing.T) {
	annotate := func(value func(i int) string) func(*corev1.Pod, int) {
		return func(p *corev1.Pod, i int) { p.Annotations["example.com/a"] = value(i) }
	}
	at := func(i int) time.Time { return now.Add(time.Duration(i-20) * 1001 * time.Millisecond) }
	annotation := []string{"metadata.annotations[example.com/a]"}
	for name, tc := range map[string]struct {
		edit func(p *corev1.Pod, i int)
		want Change
	}{
		"bookkeeping alone":         {func(*corev1.Pod, int) {}, Change{Kind: Rewritten}},
		"the same version":          {func(p *corev1.Pod, _ int) { p.ResourceVersion = "7" }, Change{Kind: Unchanged}},
		"a counter":                 {annotate(strconv.Itoa), Change{Kind: Progress, Paths: annotation}},
		"a large counter":           {annotate(func(i int) string { return strconv.Itoa(1_700_000_000 + i) }), Change{Kind: Progress, Paths: annotation}},
		"a counter beside the time": {annotate(func(i int) string { return fmt.Sprint(at(i).Format(time.DateTime), " ", i) }), Change{Kind: Progress, Paths: annotation}},
		"a cycle of nine":           {annotate(func(i int) string { return strconv.Itoa(i % 9) }), Change{Kind: Progress, Paths: annotation}},
		"a cycle of eight":          {annotate(func(i int) string { return strconv.Itoa(i % 8) }), Change{Kind: Returned, Paths: annotation}},
		"RFC 3339":                  {annotate(func(i int) string { return at(i).Format(time.RFC3339Nano) }), Change{Kind: Timestamps, Paths: annotation}},
		"RFC 1123":                  {annotate(func(i int) string { return at(i).Format(time.RFC1123) }), Change{Kind: Timestamps, Paths: annotation}},
		"Time.String":               {annotate(func(i int) string { return time.Now().Add(time.Duration(i)).String() }), Change{Kind: Timestamps, Paths: annotation}},
		"a time in a message":       {annotate(func(i int) string { return "synced at " + at(i).Format(time.StampMicro) + "." }), Change{Kind: Timestamps, Paths: annotation}},
		"Unix nanoseconds":          {annotate(func(i int) string { return fmt.Sprint(at(i).UnixNano()) }), Change{Kind: Timestamps, Paths: annotation}},
		"Unix seconds as a number": {
			func(p *corev1.Pod, i int) {
				p.Spec.ActiveDeadlineSeconds = new(int64)
				*p.Spec.ActiveDeadlineSeconds = at(i).Unix()
			},
			Change{Kind: Timestamps, Paths: []string{"spec.activeDeadlineSeconds"}},
		},
		"a condition's time": {
			func(p *corev1.Pod, i int) { p.Status.Conditions[0].LastProbeTime = metav1.NewTime(at(i)) },
			Change{Kind: Timestamps, Paths: []string{"status.conditions[0].lastProbeTime"}},
		},
		"a field that comes and goes": {
			func(p *corev1.Pod, i int) {
				if i%2 == 0 {
					p.Labels = map[string]string{"tier": "a"}
				}
			},
			Change{Kind: Returned, Paths: []string{"metadata.labels.tier"}},
		},
		"a field of an inlined struct": {
			func(p *corev1.Pod, i int) {
				p.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: fmt.Sprint(i)}}}}
			},
			Change{Kind: Progress, Paths: []string{"spec.volumes[0].hostPath.path"}},
		},
		"a fight": {
			func(p *corev1.Pod, i int) {
				p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{"cpu": *resource.NewQuantity(int64(1+i%2), resource.DecimalSI)}
				p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "bystander"}, {Manager: []string{"left", "right"}[i%2]}}
			},
			Change{Kind: Returned, Paths: []string{"spec.containers[0].resources.limits.cpu"}, Managers: []string{"left", "right"}},
		},
	} {
		for encoding, encode := range encodings {
			var h History
			for i := range 20 {
				pod := podAt(i)
				tc.edit(pod, i)
				got := add(t, &h, encode(pod))
				if i == 0 && got.Kind != First {
					t.Errorf("%s in %s: the first version is %v", name, encoding, got.Kind)
				}
				if diff := cmp.Diff(tc.want, got); i >= recentStates && diff != "" {
					t.Fatalf("%s in %s, write %d (-want +got):\n%s", name, encoding, i, diff)
				}
			}
		}
	}
}

func TestProgressInAFieldOfANewerServerIsSeen(t *testing.T) {
	for _, kind := range []string{"Pod", "KindOfTheFuture"} {
		var h History
		for i := range 3 {
			raw, _ := podAt(i).Marshal()
			raw = protowire.AppendVarint(protowire.AppendTag(raw, 99, protowire.VarintType), uint64(i))
			if c := add(t, &h, envelope(kind, raw)); i > 0 && (c.Kind != Progress || c.Paths[len(c.Paths)-1] != "#99") {
				t.Errorf("%s: got %+v", kind, c)
			}
		}
	}
}

func TestEncodingsAreNotComparedWithEachOther(t *testing.T) {
	var h History
	for i, encoding := range []string{"JSON", "protobuf", "JSON"} {
		if c := add(t, &h, encodings[encoding](podAt(i))); c.Kind != First {
			t.Errorf("write %d is %v", i, c.Kind)
		}
	}
}

func TestHeartbeatsAreKnownByName(t *testing.T) {
	for want, changes := range map[bool][]Change{
		true: {{Kind: Timestamps, Paths: []string{"spec.renewTime", "status.conditions[0].lastHeartbeatTime"}}},
		false: {
			{Kind: Timestamps}, {Kind: Returned, Paths: []string{"data.heartbeat"}},
			{Kind: Timestamps, Paths: []string{"data.heartbeat", "data.synced"}},
		},
	} {
		for _, c := range changes {
			if c.Heartbeat() != want {
				t.Errorf("%+v: want %v", c, want)
			}
		}
	}
}

func TestOneNewValueAmongAnyNumberIsProgress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fields := rapid.SampledFrom([]int{1, 30, 2 * maxFields}).Draw(t, "fields")
		encode := encodings[rapid.SampledFrom([]string{"JSON", "protobuf"}).Draw(t, "encoding")]
		var h History
		for i := range 3 {
			pod := podAt(i)
			pod.Spec.Containers[0].Args = make([]string, fields)
			changed := rapid.IntRange(0, fields-1).Draw(t, "changed")
			pod.Spec.Containers[0].Args[changed] = fmt.Sprint("hunter", i)
			if c := add(t, &h, encode(pod)); i > 0 && (c.Kind != Progress || len(c.Paths) > 2) {
				t.Fatalf("got %+v", c)
			}
			if kept := fmt.Sprintf("%+v", h); len(h.fields) > maxFields || strings.Contains(kept, "hunter") {
				t.Fatalf("the history keeps %d fields: %.200s", len(h.fields), kept)
			}
		}
	})
}

func TestUnreadableBodiesAreErrors(t *testing.T) {
	whole, wire := string(encodings["JSON"](podAt(1))), string(encodings["protobuf"](podAt(1)))
	for _, body := range []string{
		"", "null", "[]", "<html>", `{"kind":"Status"}`, `{"metadata":7}`, "\xd9\xd9\xf7\xa1", protobufMagic, protobufMagic + "\xff",
		whole[:len(whole)-1], whole + whole, wire[:len(wire)/2], `{"a":` + strings.Repeat("[", 1<<20),
	} {
		if s, err := Read([]byte(body), now); err == nil {
			t.Errorf("%.40q gave %+v", body, s)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, encode := range encodings {
		f.Add(encode(podAt(1)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		first, err := Read(body, now)
		if err != nil {
			return
		}
		var h History
		h.Add(first)
		again, _ := Read(body, now)
		again.Version += "0"
		if c := h.Add(again); c.Kind != Rewritten {
			t.Errorf("the same body again is %+v", c)
		}
	})
}
