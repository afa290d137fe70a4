// Package scenario holds the loads, probes and faults that the end-to-end
// tests, the demo and the benchmarks share. It knows nothing of Headway, so a
// scenario runs the same for a stock client and a wrapped one.
package scenario

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// An Op makes the i-th call of a job.
type Op func(ctx context.Context, i int) error

// Creates returns an Op that creates a ConfigMap with a generated name, so a
// replayed call would show as an extra object.
func Creates(client kubernetes.Interface, namespace string) Op {
	return func(ctx context.Context, _ int) error {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "bulk-"}}
		_, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, object, metav1.CreateOptions{})
		return err
	}
}

// Patches returns an Op that patches the i-th ConfigMap made by [Seed].
func Patches(client kubernetes.Interface, namespace string) Op {
	return func(ctx context.Context, i int) error {
		// The server skips storage for a patch that changes nothing.
		patch := fmt.Appendf(nil, `{"data":{"value":%q}}`, rand.Text())
		_, err := client.CoreV1().ConfigMaps(namespace).Patch(ctx, ObjectName(i), types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	}
}

// ObjectName returns the name of the i-th ConfigMap made by [Seed].
func ObjectName(i int) string { return fmt.Sprintf("object-%d", i) }

// Seed creates a namespace with n ConfigMaps, which may be none.
func Seed(ctx context.Context, admin kubernetes.Interface, namespace string, n int) error {
	_, err := admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i := range n {
		group.Go(func() error {
			object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: ObjectName(i)}}
			_, err := admin.CoreV1().ConfigMaps(namespace).Create(ctx, object, metav1.CreateOptions{})
			return err
		})
	}
	return group.Wait()
}

// CountObjects returns the number of ConfigMaps in a namespace.
func CountObjects(ctx context.Context, admin kubernetes.Interface, namespace string) (int, error) {
	list, err := admin.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	return len(list.Items), nil
}

// A Job is a backlog of calls that all start at once.
type Job struct {
	succeeded, failed atomic.Int64
	done              chan struct{}
	elapsed           time.Duration
	firstErr          error
}

// A Result is the outcome of a [Job].
type Result struct {
	Elapsed           time.Duration
	Succeeded, Failed int
	Err               error // the first failure
}

// Start makes n calls of op, each in its own goroutine, and does not wait.
func Start(ctx context.Context, n int, op Op) *Job {
	job := &Job{done: make(chan struct{})}
	start := time.Now()
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() {
			if err := op(ctx, i); err == nil {
				job.succeeded.Add(1)
			} else if job.failed.Add(1) == 1 {
				job.firstErr = err
			}
		})
	}
	go func() {
		calls.Wait()
		job.elapsed = time.Since(start)
		close(job.done)
	}()
	return job
}

// Succeeded returns how many calls have succeeded so far.
func (j *Job) Succeeded() int { return int(j.succeeded.Load()) }

// Done is closed when every call has returned.
func (j *Job) Done() <-chan struct{} { return j.done }

// Wait blocks until every call has returned.
func (j *Job) Wait() Result {
	<-j.done
	return Result{Elapsed: j.elapsed, Succeeded: j.Succeeded(), Failed: int(j.failed.Load()), Err: j.firstErr}
}
