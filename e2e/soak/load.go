package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1informers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"

	"github.com/headway/headway"
)

const (
	// burst creates start at once, so that a queue forms and the server rejects.
	burst = 200
	// patchesPerObject keeps each object that patches append to small.
	patchesPerObject = 200
)

// A load is the mixed traffic of one phase. Its objects carry the phase's name.
type load struct {
	client, admin kubernetes.Interface
	name          string

	creates, patches ledger
	// Only the goroutine that makes latest-wins writes touches these.
	newest, newestAcknowledged int
}

func newLoad(ctx context.Context, client, admin kubernetes.Interface, name string) (*load, error) {
	meta := metav1.ObjectMeta{Name: name}
	_, errSecret := admin.CoreV1().Secrets(namespace).Create(ctx, &corev1.Secret{ObjectMeta: meta}, metav1.CreateOptions{})
	_, errLease := admin.CoordinationV1().Leases(namespace).Create(ctx, &coordinationv1.Lease{ObjectMeta: meta}, metav1.CreateOptions{})
	return &load{client: client, admin: admin, name: name}, errors.Join(errSecret, errLease)
}

// start runs the load until ctx ends, which cancels the calls under way.
func (l *load) start(ctx context.Context) (wait func()) {
	var all sync.WaitGroup
	every := func(period time.Duration, work func(context.Context)) {
		all.Go(func() {
			for ctx.Err() == nil {
				work(ctx)
				pause(ctx, period)
			}
		})
	}
	every(4*time.Second, l.createBurst)
	every(20*time.Millisecond, l.appendEntries)
	every(20*time.Millisecond, l.overwrite)
	every(200*time.Millisecond, l.renew)
	every(time.Second, l.read)
	all.Go(func() {
		corev1informers.NewSecretInformer(l.client, namespace, 0, cache.Indexers{}).RunWithContext(ctx)
	})
	return all.Wait
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// impatient gives one call in ten a deadline that may pass at any point of its life.
func impatient(ctx context.Context) (context.Context, context.CancelFunc) {
	if rand.N(10) > 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, rand.N(300*time.Millisecond))
}

// createBurst uses generated names, so that a replay would leave a second object.
func (l *load) createBurst(ctx context.Context) {
	var calls sync.WaitGroup
	for range burst {
		calls.Go(func() {
			ctx, cancel := impatient(ctx)
			defer cancel()
			_ = l.creates.write(func(id int) error {
				meta := metav1.ObjectMeta{GenerateName: fmt.Sprintf("%s-%d-", l.name, id), Labels: map[string]string{l.name: strconv.Itoa(id)}}
				_, err := l.client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{})
				return err
			})
		})
	}
	calls.Wait()
}

// appendEntries patches a list, so that a replay would leave a second entry.
func (l *load) appendEntries(ctx context.Context) {
	accounts := l.client.CoreV1().ServiceAccounts(namespace)
	account, err := accounts.Create(ctx, &corev1.ServiceAccount{
		ObjectMeta:       metav1.ObjectMeta{GenerateName: "list-", Labels: map[string]string{l.name: ""}},
		ImagePullSecrets: []corev1.LocalObjectReference{{Name: "start"}},
	}, metav1.CreateOptions{})
	for i := 0; err == nil && i < patchesPerObject && ctx.Err() == nil; i++ {
		_ = l.patches.write(func(id int) error {
			patch := fmt.Appendf(nil, `[{"op":"add","path":"/imagePullSecrets/-","value":{"name":"%d"}}]`, id)
			_, err := accounts.Patch(ctx, account.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
			return err
		})
		pause(ctx, 50*time.Millisecond)
	}
}

// overwrite makes a few latest-wins writes at once. They carry the same value,
// since their order is open; a later round carries a higher one.
func (l *load) overwrite(ctx context.Context) {
	l.newest++
	patch := fmt.Appendf(nil, `{"stringData":{"value":"%d"}}`, l.newest)
	results := make(chan error, 5)
	for range cap(results) {
		go func() {
			ctx, cancel := impatient(headway.Supersede(ctx, "value"))
			defer cancel()
			_, err := l.client.CoreV1().Secrets(namespace).Patch(ctx, l.name, types.MergePatchType, patch, metav1.PatchOptions{})
			results <- err
		}()
	}
	for range cap(results) {
		if <-results == nil {
			l.newestAcknowledged = l.newest
		}
	}
}

// The calls below only add load. Faults make them fail, as they should.

func (l *load) renew(ctx context.Context) {
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().Format(metav1.RFC3339Micro))
	_, _ = l.client.CoordinationV1().Leases(namespace).Patch(ctx, l.name, types.MergePatchType, patch, metav1.PatchOptions{})
}

func (l *load) read(ctx context.Context) {
	ctx, cancel := impatient(headway.WithClass(ctx, headway.Background))
	defer cancel()
	_, _ = l.client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{Limit: 200})
	_, _ = l.client.CoreV1().Secrets(namespace).Get(ctx, l.name, metav1.GetOptions{})
}

// verify compares what the callers were told with what the server holds.
func (l *load) verify(ctx context.Context) (string, error) {
	core, ours := l.admin.CoreV1(), metav1.ListOptions{LabelSelector: l.name}
	created, appended := map[int]int{}, map[int]int{}
	tally := func(copies map[int]int, text string) {
		if id, err := strconv.Atoi(text); err == nil {
			copies[id]++
		}
	}
	err := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		return core.ConfigMaps(namespace).List(ctx, page)
	}).EachListItem(ctx, ours, func(object runtime.Object) error {
		tally(created, object.(*corev1.ConfigMap).Labels[l.name])
		return nil
	})
	accounts, errAccounts := core.ServiceAccounts(namespace).List(ctx, ours)
	secret, errSecret := core.Secrets(namespace).Get(ctx, l.name, metav1.GetOptions{})
	if err := errors.Join(err, errAccounts, errSecret); err != nil {
		return "", fmt.Errorf("reading back the writes: %w", err)
	}
	for _, account := range accounts.Items {
		for _, entry := range account.ImagePullSecrets {
			tally(appended, entry.Name)
		}
	}

	var faults []error
	if err := l.creates.audit(created); err != nil {
		faults = append(faults, fmt.Errorf("creates: %w", err))
	}
	if err := l.patches.audit(appended); err != nil {
		faults = append(faults, fmt.Errorf("patches: %w", err))
	}
	value, err := strconv.Atoi(string(secret.Data["value"]))
	if err != nil || value < l.newestAcknowledged {
		faults = append(faults, fmt.Errorf("latest-wins writes: %q is stored, but %d was acknowledged", secret.Data["value"], l.newestAcknowledged))
	}
	return fmt.Sprintf("creates:  %v\npatches:  %v\nlatest:   %d stored, %d acknowledged", &l.creates, &l.patches, value, l.newestAcknowledged), errors.Join(faults...)
}
