package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"

	"github.com/headway/headway/e2e/scenario"
)

const flavor = "default"

func queueName(i int) string { return fmt.Sprint("queue-", i) }

// createQueues gives each queue room for all Workloads, and returns once all are active.
func (j job) createQueues(ctx context.Context, admin client.Client) error {
	// This fails until Kueue serves its webhooks.
	err := await(ctx, func() error {
		return admin.Create(ctx, &kueue.ResourceFlavor{ObjectMeta: metav1.ObjectMeta{Name: flavor}})
	})
	if err != nil {
		return err
	}
	quota := kueue.ResourceQuota{Name: corev1.ResourceCPU, NominalQuota: *resource.NewQuantity(int64(j.workloads), resource.DecimalSI)}
	var locals []*kueue.LocalQueue
	for i := range j.queues {
		cluster := &kueue.ClusterQueue{ObjectMeta: metav1.ObjectMeta{Name: queueName(i)}, Spec: kueue.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			ResourceGroups: []kueue.ResourceGroup{{
				CoveredResources: []corev1.ResourceName{corev1.ResourceCPU},
				Flavors:          []kueue.FlavorQuotas{{Name: flavor, Resources: []kueue.ResourceQuota{quota}}},
			}},
		}}
		local := &kueue.LocalQueue{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: queueName(i)},
			Spec:       kueue.LocalQueueSpec{ClusterQueue: kueue.ClusterQueueReference(queueName(i))},
		}
		if err := errors.Join(admin.Create(ctx, cluster), admin.Create(ctx, local)); err != nil {
			return err
		}
		locals = append(locals, local)
	}
	for _, local := range locals {
		err := await(ctx, func() error {
			err := admin.Get(ctx, client.ObjectKeyFromObject(local), local)
			if err == nil && !meta.IsStatusConditionTrue(local.Status.Conditions, kueue.LocalQueueActive) {
				err = fmt.Errorf("%s is not active", local.Name)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	// Kueue's limiter has spent its burst on the queues, and gets it back in 2 s.
	return scenario.Delay(2*time.Second)(ctx, nil)
}

// await repeats try until it succeeds.
func await(ctx context.Context, try func() error) error {
	var last error
	if wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		last = try()
		return last == nil, nil
	}) != nil {
		return errors.Join(context.Cause(ctx), last)
	}
	return nil
}

// createWorkloads keeps to the job's rate, as far as the server can.
func (j job) createWorkloads(ctx context.Context, admin client.Client) error {
	creates, creating := errgroup.WithContext(ctx)
	creates.SetLimit(16)
	start := time.Now()
	for i := 0; i < j.workloads && creating.Err() == nil; i++ {
		time.Sleep(time.Until(start.Add(time.Duration(float64(i) / j.perSecond * float64(time.Second)))))
		creates.Go(func() error { return admin.Create(creating, workload(i, queueName(i%j.queues))) })
	}
	err := creates.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

func workload(i int, queue string) *kueue.Workload {
	pod := corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
		Name: "none", Image: "none",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}},
	}}}
	return &kueue.Workload{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: fmt.Sprint("workload-", i)},
		Spec: kueue.WorkloadSpec{
			QueueName: kueue.LocalQueueName(queue),
			PodSets:   []kueue.PodSet{{Name: kueue.DefaultPodSetName, Count: 1, Template: corev1.PodTemplateSpec{Spec: pod}}},
		},
	}
}

// admissions follows the Workloads that the server has stored as admitted.
type admissions struct {
	all chan struct{} // closed when there are as many as wanted

	mu    sync.Mutex
	names sets.Set[string]
}

// watchAdmissions runs until ctx ends.
func watchAdmissions(ctx context.Context, cfg *rest.Config, scheme *runtime.Scheme, want int) (*admissions, error) {
	a := &admissions{all: make(chan struct{}), names: sets.New[string]()}
	informers, err := cache.New(cfg, cache.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	informer, err := informers.GetInformer(ctx, &kueue.Workload{})
	if err != nil {
		return nil, err
	}
	saw := func(object any) {
		w := object.(*kueue.Workload)
		a.mu.Lock()
		defer a.mu.Unlock()
		if !meta.IsStatusConditionTrue(w.Status.Conditions, kueue.WorkloadAdmitted) || a.names.Has(w.Name) {
			return
		}
		if a.names.Insert(w.Name); len(a.names) == want {
			close(a.all)
		}
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: saw, UpdateFunc: func(_, object any) { saw(object) }}); err != nil {
		return nil, err
	}
	go func() { _ = informers.Start(ctx) }() // It fails only if started twice.
	if !informers.WaitForCacheSync(ctx) {
		return nil, context.Cause(ctx)
	}
	return a, nil
}

func (a *admissions) count() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.names)
}
