package scale

import (
	"errors"
	"fmt"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// count is all that is kept of an object.
type count struct {
	version  string
	replicas int32
	known    bool // false if only the server can say what replicas is
	// ambiguous means that another field of the object's spec has the same value.
	ambiguous bool
}

// newer reports whether version a is certainly later than b. Versions rise
// across a whole resource, so they also order an object and its replacement of
// the same name. An aggregated API may use versions that have no order.
func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// objectCount reads the count at path from a typed or unstructured object.
func objectCount(obj metav1.Object, path []string) count {
	n := count{version: obj.GetResourceVersion()}
	// For an unstructured object this is its own map, not a copy.
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return n
	}
	if replicas, found, err := unstructured.NestedInt64(fields, path...); found && err == nil && replicas >= 0 && replicas <= math.MaxInt32 {
		n.replicas, n.known = int32(replicas), true
		n.ambiguous = otherField(fields["spec"], []string{"spec"}, path, replicas) != nil
	}
	return n
}

// otherField returns the path of a field in node that holds value and isn't at
// path, or nil. at is the path of node. Lists are skipped, as a CRD's
// specReplicasPath can't lead into one.
func otherField(node any, at, path []string, value int64) []string {
	switch node := node.(type) {
	case int64:
		if node == value && !slices.Equal(at, path) {
			return at
		}
	case map[string]any:
		for name, child := range node {
			if found := otherField(child, append(at, name), path, value); found != nil {
				return found
			}
		}
	}
	return nil
}

// scaleCount reads a Scale, which leaves out a count of zero.
func scaleCount(scale *unstructured.Unstructured) (count, error) {
	if kind := scale.GetKind(); kind != "Scale" {
		return count{}, fmt.Errorf("the server sent a %q, not a Scale", kind)
	}
	replicas, _, err := unstructured.NestedInt64(scale.Object, "spec", "replicas")
	if err != nil || replicas < 0 || replicas > math.MaxInt32 {
		return count{}, errors.New("the server sent a Scale with an invalid spec.replicas")
	}
	return count{version: scale.GetResourceVersion(), replicas: int32(replicas), known: true}, nil
}

// trim cuts obj down to what objectCount and a reflector read, so that a sync
// doesn't hold every pod template at once.
func trim(obj *unstructured.Unstructured, path []string) {
	var slim unstructured.Unstructured
	slim.SetGroupVersionKind(obj.GroupVersionKind())
	slim.SetNamespace(obj.GetNamespace())
	slim.SetName(obj.GetName())
	slim.SetResourceVersion(obj.GetResourceVersion())
	if n := objectCount(obj, path); n.known {
		// These can't fail: slim has no spec yet, and both paths fit into obj's.
		value := int64(n.replicas)
		_ = unstructured.SetNestedField(slim.Object, value, path...)
		if n.ambiguous {
			_ = unstructured.SetNestedField(slim.Object, value, otherField(obj.Object["spec"], []string{"spec"}, path, value)...)
		}
	}
	obj.Object = slim.Object
}
