package main

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	copiesLabel = "example.com/copies"
	maxCopies   = 10_000
)

// A copier creates the copies that a ConfigMap lacks. It never changes or removes
// one: they go when their owner is deleted.
type copier struct {
	client client.Client
}

func (c *copier) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	var source corev1.ConfigMap
	if err := c.client.Get(ctx, req.NamespacedName, &source); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	label, ok := source.Labels[copiesLabel]
	if !ok || !source.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, nil
	}
	n, err := strconv.Atoi(label)
	if err != nil || n < 0 || n > maxCopies {
		return ctrl.Result{}, reconcile.TerminalError(fmt.Errorf("%s must be a number from 0 to %d, but is %q", copiesLabel, maxCopies, label))
	}

	// No worker pool and no QPS: Headway sends these as fast as the server takes them.
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return c.ensureCopy(ctx, &source, i) })
	}
	return ctrl.Result{}, group.Wait()
}

func (c *copier) ensureCopy(ctx context.Context, source *corev1.ConfigMap, i int) error {
	key := client.ObjectKey{Namespace: source.Namespace, Name: fmt.Sprintf("%s-%d", source.Name, i)}
	if err := c.client.Get(ctx, key, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		return err
	}
	duplicate := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
		Data:       source.DeepCopy().Data,
	}
	if err := ctrl.SetControllerReference(source, duplicate, c.client.Scheme()); err != nil {
		return err
	}
	// The cache may not show a copy that the last pass made.
	return client.IgnoreAlreadyExists(c.client.Create(ctx, duplicate))
}
