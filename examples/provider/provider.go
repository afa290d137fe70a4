package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/headway/headway"
)

// A provider manages ConfigMaps for a host that may send Cancel, and later
// Configure, to the same process.
type provider struct {
	configMaps coreclient.ConfigMapInterface
	onAdd      func(name string)
	work       headway.Canceler
}

func (p *provider) Cancel()    { p.work.Cancel("the host's Cancel call") }
func (p *provider) Configure() { p.work.Reset() }

func (p *provider) Create(ctx context.Context, name string) error {
	ctx, done, err := p.work.Begin(ctx)
	if err != nil {
		return err
	}
	defer done()
	_, err = p.configMaps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	return err
}

// Watch reports ConfigMaps until ctx ends. An informer can't be started twice, so
// each Configure after a Cancel gets a new one.
func (p *provider) Watch(ctx context.Context) {
	p.work.Keep(ctx, func(ctx context.Context) {
		p.newInformer().RunWithContext(ctx)
	})
}

func (p *provider) newInformer() cache.Controller {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
				return p.configMaps.List(ctx, opts)
			},
			WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
				return p.configMaps.Watch(ctx, opts)
			},
		},
		ObjectType: &corev1.ConfigMap{},
		Handler:    cache.ResourceEventHandlerFuncs{AddFunc: func(obj any) { p.onAdd(obj.(*corev1.ConfigMap).Name) }},
	})
	return informer
}
