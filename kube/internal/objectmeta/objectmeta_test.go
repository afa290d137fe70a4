package objectmeta

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
)

// inPieces gives a body to a Head, and returns its result and the bytes it took.
func inPieces(h Head, body []byte, size int) (meta Meta, took int) {
	for piece := range slices.Chunk(body, size) {
		if took += len(piece); h.Add(piece) {
			break
		}
	}
	return h.End(), took
}

func packed(body []byte) []byte {
	var b bytes.Buffer
	w, _ := gzip.NewWriterLevel(&b, gzip.BestSpeed)
	_, _ = w.Write(body)
	w.Close()
	return b.Bytes()
}

type apiObject interface{ Marshal() ([]byte, error) }

// encodings returns an object as a built-in type's JSON, the same indented, a custom
// resource's JSON with its sorted keys, and protobuf. None can fail on these types.
func encodings(object apiObject) [][]byte {
	plain, _ := json.Marshal(object)
	indented, _ := json.MarshalIndent(object, "", "\t")
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	sorted, _ := json.Marshal(fields)
	raw, _ := object.Marshal()
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Kind"}, Raw: raw}).Marshal()
	return [][]byte{plain, indented, sorted, append([]byte("k8s\x00"), envelope...)}
}

func TestHeadAgreesWithTheEncoders(t *testing.T) {
	decoys := rapid.SampledFrom([]string{"metadata", "resourceVersion", "deletionTimestamp", "7", `\`, `\\"`, `"}`, `{"metadata":{"resourceVersion":"7"}}`})
	texts := rapid.OneOf(decoys, rapid.String())
	rapid.Check(t, func(t *rapid.T) {
		want := Meta{Version: rapid.Uint64Min(1).Draw(t, "version"), Deleting: rapid.Bool().Draw(t, "deleting")}
		version, now := strconv.FormatUint(want.Version, 10), metav1.Unix(1700000000, 0)
		object := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Name: texts.Draw(t, "name"), ResourceVersion: version, Generation: rapid.Int64().Draw(t, "generation"), CreationTimestamp: now,
				Annotations:     rapid.MapOfN(texts, texts, 0, 5).Draw(t, "annotations"),
				OwnerReferences: []metav1.OwnerReference{{Name: texts.Draw(t, "owner")}},
			},
			Data: rapid.MapOfN(texts, texts, 0, 5).Draw(t, "data"),
		}
		if want.Deleting {
			object.DeletionTimestamp = &now
		}
		size, compress := rapid.IntRange(1, 600).Draw(t, "size"), rapid.Bool().Draw(t, "gzip")
		check := func(shape Shape, want Meta, bodies ...[]byte) {
			for _, body := range bodies {
				sent := body
				if compress {
					sent = packed(body)
				}
				if got, _ := inPieces(Head{Shape: shape, Gzip: compress}, sent, size); got != want {
					t.Fatalf("got %+v, want %+v, from %q", got, want, body)
				}
			}
		}
		check(Object(), want, encodings(object)...)
		check(DeleteOptions(), Meta{Version: want.Version}, encodings(&metav1.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &metav1.Preconditions{ResourceVersion: &version}})...)
		check(List(), Meta{Version: want.Version}, encodings(&corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: version}})...)
		check(Object(), Meta{}, encodings(&metav1.Status{Message: texts.Draw(t, "message")})...)
	})
}

func TestUnreadableBodiesHaveNoVersion(t *testing.T) {
	for _, body := range []string{
		"", "null", "<html>", "metadata:\n  resourceVersion: \"7\"", "\xd9\xd9\xf7\xa1", "k8s\x00\xff\xff",
		`[{"metadata":{"resourceVersion":"7"}}]`, `{"spec":{"metadata":{"resourceVersion":"7"}}}`, `{"metadata":null}`,
		`{"metadata":{"resourceVersion":7}}`, `{"metadata":{"resourceVersion":"-7"}}`, `{"metadata":{"resourceVersion":"abc"}}`,
		`{"metadata":{"resourceVersion":"18446744073709551616"}}`, `{"metadata":{"resourceVersion":"7`, `{"metadata":{"resourceVersion":"7","gen`,
	} {
		for _, compressed := range []bool{false, true} {
			if got, _ := inPieces(Head{Shape: Object(), Gzip: compressed}, []byte(body), 5); got != (Meta{}) {
				t.Errorf("%q gave %+v", body, got)
			}
		}
	}
}

func TestHeadLooksOnlyAtTheStart(t *testing.T) {
	large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "7"}, Data: map[string]string{"a": strings.Repeat("x", 1<<20)}}
	bodies := encodings(large)
	for _, body := range [][]byte{bodies[0], bodies[3]} {
		if got, took := inPieces(Head{Shape: Object()}, body, 512); got.Version != 7 || took != 512 {
			t.Errorf("got %+v after %d bytes, want version 7 from the first piece", got, took)
		}
		rest := bytes.NewReader(body)
		if got, _ := Object().Read(rest); got.Version != 7 || len(body)-rest.Len() > 2<<10 {
			t.Errorf("got %+v after %d bytes", got, len(body)-rest.Len())
		}
	}
	// With sorted keys the data comes first.
	if got, took := inPieces(Head{Shape: Object()}, bodies[2], 512); got != (Meta{}) || took != Object().Limit {
		t.Errorf("got %+v after %d bytes, want nothing at the limit", got, took)
	}
	h := Head{Shape: Object(), Gzip: true}
	if !h.Add(packed(bodies[2])) || h.start != nil || h.End() != (Meta{}) {
		t.Error("unpacking must stop at the limit, and keep nothing")
	}
}

// FuzzHead checks that no body panics, that the result doesn't depend on how the
// body is cut or whether it is compressed, and that a version was in the body.
func FuzzHead(f *testing.F) {
	now := metav1.Unix(1700000000, 0)
	for _, body := range encodings(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: `a\"`, ResourceVersion: "42", DeletionTimestamp: &now}}) {
		f.Add(body, uint8(3))
		f.Add(packed(body), uint8(40))
	}
	f.Fuzz(func(t *testing.T, body []byte, size uint8) {
		for _, shape := range []Shape{Object(), List(), DeleteOptions()} {
			inPieces(Head{Shape: shape, Gzip: true}, body, int(size)+1)
			whole, _ := inPieces(Head{Shape: shape}, body, len(body)+1)
			if cut, _ := inPieces(Head{Shape: shape}, body, int(size)+1); cut != whole {
				t.Errorf("in pieces %+v, whole %+v", cut, whole)
			}
			if whole.Version != 0 && !bytes.Contains(body, strconv.AppendUint(nil, whole.Version, 10)) {
				t.Errorf("version %d is not in the body", whole.Version)
			}
			if shape == Object() && len(body) < shape.Limit/2 {
				if unpacked, _ := inPieces(Head{Shape: shape, Gzip: true}, packed(body), int(size)+1); unpacked != whole {
					t.Errorf("compressed %+v, plain %+v", unpacked, whole)
				}
			}
		}
	})
}
