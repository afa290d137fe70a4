package kube_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/headway/headway"
	"github.com/headway/headway/kube"
)

// wantWaste takes the whole report, added up over its call sites, which must all be in this file.
func wantWaste(t *testing.T, pacer *headway.Pacer, want ...string) {
	t.Helper()
	sums := map[string]uint64{}
	for _, w := range pacer.Stats().Waste {
		if sums[w.Kind+" "+w.Operation] += w.Count; !strings.Contains(w.CallSite, "/waste_test.go:") {
			t.Errorf("the call site of %+v is elsewhere", w)
		}
	}
	var got []string
	for name, n := range sums {
		got = append(got, fmt.Sprint(n, " ", name))
	}
	if diff := cmp.Diff(want, got, cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("the report differs (-want +got):\n%s", diff)
	}
}

// checks returns functions that take a call's results: ok returns the object of a
// success, and conflicts requires a conflict.
func checks[T any](t *testing.T) (ok func(T, error) T, conflicts func(T, error)) {
	ok = func(object T, err error) T {
		t.Helper()
		must(t, err)
		return object
	}
	return ok, func(_ T, err error) {
		t.Helper()
		if !apierrors.IsConflict(err) {
			t.Fatalf("got %v, want a conflict", err)
		}
	}
}

func TestKnownWasteIsCountedExactly(t *testing.T) {
	c := server(t)
	for _, tc := range []struct {
		name, format string
		size         int
		mode         kube.Option
	}{
		{"JSON", runtime.ContentTypeJSON, 10, nil},
		{"protobuf", runtime.ContentTypeProtobuf, 10, nil},
		{"large JSON", runtime.ContentTypeJSON, 300_000, nil},
		{"large protobuf in shadow mode", runtime.ContentTypeProtobuf, 300_000, kube.Shadow()},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ns, ctx, pacer := namespace(t, c, 0), t.Context(), newPacer(t, headway.Policy{})
			cfg := unlimited(c.User())
			cfg.ContentType = tc.format
			ours, theirs := clientFor(kube.Wrap(cfg, kube.WithPacer(pacer), tc.mode)).CoreV1().ConfigMaps(ns), clientFor(c.Admin()).CoreV1().ConfigMaps(ns)
			ok, conflicts := checks[*corev1.ConfigMap](t)
			update, patch := metav1.UpdateOptions{}, metav1.PatchOptions{}
			set := func(value string) []byte { return fmt.Appendf(nil, `{"data":{"key":%q}}`, value) }
			fresh := func(name string) *corev1.ConfigMap {
				return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": "1", "bulk": strings.Repeat("x", tc.size)}}
			}

			// Useful work, and what only looks like waste.
			unseen := ok(theirs.Create(ctx, fresh("unseen"), metav1.CreateOptions{}))
			ok(theirs.Create(ctx, fresh("unseen-too"), metav1.CreateOptions{}))
			first := ok(ours.Create(ctx, fresh("a"), metav1.CreateOptions{}))
			ok(ours.Patch(ctx, "a", types.MergePatchType, set("2"), patch))
			latest := ok(ours.Get(ctx, "a", metav1.GetOptions{}))
			ok(ours.Update(ctx, latest, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}}))
			applied := applycorev1.ConfigMap("applied", ns).WithData(map[string]string{"key": "1"})
			ok(ours.Apply(ctx, applied, metav1.ApplyOptions{FieldManager: "test"}))
			if _, err := ours.Create(ctx, fresh("a"), metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
				t.Fatal(err)
			}
			held := fresh("held")
			held.Finalizers = []string{"example.com/hold"}
			ok(ours.Create(ctx, held, metav1.CreateOptions{}))
			must(t, ours.Delete(ctx, "held", metav1.DeleteOptions{}))
			held = ok(ours.Get(ctx, "held", metav1.GetOptions{}))
			held.Finalizers = nil
			ok(ours.Update(ctx, held, update))
			wantWaste(t, pacer)

			for range 6 {
				ok(ours.Get(ctx, "a", metav1.GetOptions{}))
			}
			for range 4 {
				ok(ours.Update(ctx, latest, update))
			}
			ok(ours.Update(ctx, unseen, update))
			ok(ours.Patch(ctx, "a", types.MergePatchType, set("2"), patch))
			ok(ours.Patch(ctx, "a", types.JSONPatchType, []byte(`[{"op":"replace","path":"/data/key","value":"2"}]`), patch))
			ok(ours.Patch(ctx, "unseen-too", types.StrategicMergePatchType, set("1"), patch))
			// A no-op apply may be stored all the same, with a new time in managedFields.
			// So the server's versions decide what this one is.
			noOpPatches, before := 3, ok(theirs.Get(ctx, "applied", metav1.GetOptions{}))
			if ok(ours.Apply(ctx, applied, metav1.ApplyOptions{FieldManager: "test"})).ResourceVersion == before.ResourceVersion {
				noOpPatches++
			}
			for range 2 {
				conflicts(ours.Update(ctx, first, update))
			}
			conflicts(ours.Patch(ctx, "a", types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, first.ResourceVersion), patch))
			conflicts(nil, ours.Delete(ctx, "a", *metav1.NewRVDeletionPrecondition(first.ResourceVersion)))
			ok(theirs.Patch(ctx, "a", types.MergePatchType, set("3"), patch))
			conflicts(ours.Update(ctx, latest, update))
			ok(ours.Get(ctx, "a", metav1.GetOptions{}))

			wantWaste(t, pacer,
				"6 repeated_read get configmaps",
				"5 unchanged_write update configmaps",
				fmt.Sprint(noOpPatches, " unchanged_write patch configmaps"),
				"2 foreseeable_conflict update configmaps",
				"1 foreseeable_conflict delete configmaps",
				"1 foreseeable_conflict patch configmaps",
				"1 conflict update configmaps",
			)
		})
	}
}

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.waste.example.com}
spec:
  group: waste.example.com
  scope: Cluster
  names: {plural: gadgets, kind: Gadget}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

// A custom resource has its resourceVersion after its annotations and managedFields.
func TestKnownWasteOfACustomResourceIsCountedExactly(t *testing.T) {
	c, ctx, pacer := server(t), t.Context(), newPacer(t, headway.Policy{})
	ok, conflicts := checks[*unstructured.Unstructured](t)
	definition := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal([]byte(gadgetDefinition), definition))
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	ok(dynamic.NewForConfigOrDie(c.Admin()).Resource(definitions).Apply(ctx, definition.GetName(), definition, metav1.ApplyOptions{FieldManager: "test"}))

	gadgets := dynamic.NewForConfigOrDie(kube.Wrap(c.Admin(), kube.WithPacer(pacer))).
		Resource(schema.GroupVersionResource{Group: "waste.example.com", Version: "v1", Resource: "gadgets"})
	eventually(t, "gadgets are served", func() bool {
		_, err := gadgets.List(ctx, metav1.ListOptions{})
		return err == nil
	})
	gadget := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "waste.example.com/v1", "kind": "Gadget"}}
	gadget.SetGenerateName("a-")
	gadget.SetAnnotations(map[string]string{"copy": strings.Repeat(`{"metadata":{"resourceVersion":"1"}}`, 3000)})
	first := ok(gadgets.Create(ctx, gadget, metav1.CreateOptions{}))
	for range 4 {
		ok(gadgets.Patch(ctx, first.GetName(), types.MergePatchType, []byte(`{"status":{"ready":true}}`), metav1.PatchOptions{}, "status"))
	}
	for range 3 {
		ok(gadgets.Get(ctx, first.GetName(), metav1.GetOptions{}))
	}
	conflicts(gadgets.Update(ctx, first, metav1.UpdateOptions{}))
	wantWaste(t, pacer,
		"3 unchanged_write patch gadgets.waste.example.com/status",
		"2 repeated_read get gadgets.waste.example.com",
		"1 foreseeable_conflict update gadgets.waste.example.com",
	)
}
