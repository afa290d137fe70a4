package scenario

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
)

// YoungCRD is the age up to which the apiserver delays each create of a CRD's kind by 2 s.
const YoungCRD = 5 * time.Second

func kindName(i int) string { return fmt.Sprintf("Kind%d", i) }

func kindResource(i int) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "workloads.headway.test", Version: "v1", Resource: fmt.Sprintf("kind%ds", i)}
}

// installKinds defines n custom kinds, unless they exist. It returns their resources'
// names once the server handles them at full speed.
func installKinds(ctx context.Context, admin kubernetes.Interface, n int) (resources []string, err error) {
	const definition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"%[1]s.%[2]s"},
		"spec":{"group":"%[2]s","scope":"Namespaced","names":{"plural":"%[1]s","kind":"%[3]s"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object"}}}]}}`
	api := admin.Discovery().RESTClient()
	var settle time.Duration
	for i := range n {
		r := kindResource(i)
		resources = append(resources, r.Resource)
		err := api.Post().AbsPath("/apis/apiextensions.k8s.io/v1/customresourcedefinitions").SetHeader("Content-Type", "application/json").
			Body(fmt.Appendf(nil, definition, r.Resource, r.Group, kindName(i))).Do(ctx).Error()
		if err == nil {
			settle = YoungCRD
		} else if !apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("defining %s: %w", r.Resource, err)
		}
	}
	for i := range n {
		r := kindResource(i)
		err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return api.Get().AbsPath("/apis", r.Group, r.Version, r.Resource).MaxRetries(0).Do(ctx).Error() == nil, nil
		})
		if err != nil {
			return nil, fmt.Errorf("waiting until %s are served: %w", r.Resource, err)
		}
	}
	return resources, Delay(settle)(ctx, nil)
}

func createOfKind(ctx context.Context, client dynamic.Interface, namespace string, kind int) error {
	var object unstructured.Unstructured
	object.SetGroupVersionKind(kindResource(kind).GroupVersion().WithKind(kindName(kind)))
	object.SetGenerateName("object-")
	_, err := client.Resource(kindResource(kind)).Namespace(namespace).Create(ctx, &object, metav1.CreateOptions{})
	return err
}

// CustomCreates defines a custom kind, and returns an Op that creates an object of it
// with a generated name.
func CustomCreates(ctx context.Context, admin kubernetes.Interface, client dynamic.Interface, namespace string) (Op, error) {
	_, err := installKinds(ctx, admin, 1)
	return func(ctx context.Context, _ int) error { return createOfKind(ctx, client, namespace, 0) }, err
}
