package nodeguard

import (
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

const providerIDIndex = "headway/providerID"

// nodes finds the Node behind a question of the older Instances interface, which
// shows neither its age nor whether its name has been reused. Without an informer
// it returns a Node that has only what was asked for.
type nodes struct {
	indexer atomic.Pointer[cache.Indexer]
}

func (n *nodes) watch(factory informers.SharedInformerFactory) {
	informer := factory.Core().V1().Nodes().Informer()
	// If the index can't be added and isn't there, lookups find nothing.
	_ = informer.AddIndexers(cache.Indexers{providerIDIndex: func(obj any) ([]string, error) {
		if node, ok := obj.(*v1.Node); ok && node.Spec.ProviderID != "" {
			return []string{node.Spec.ProviderID}, nil
		}
		return nil, nil
	}})
	indexer := informer.GetIndexer()
	n.indexer.Store(&indexer)
}

func (n *nodes) named(name string) *v1.Node {
	if indexer := n.indexer.Load(); indexer != nil {
		obj, _, _ := (*indexer).GetByKey(name)
		if node, ok := obj.(*v1.Node); ok {
			return node
		}
	}
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (n *nodes) withProviderID(id string) *v1.Node {
	if indexer := n.indexer.Load(); indexer != nil {
		if found, _ := (*indexer).ByIndex(providerIDIndex, id); len(found) == 1 {
			if node, ok := found[0].(*v1.Node); ok {
				return node
			}
		}
	}
	return &v1.Node{Spec: v1.NodeSpec{ProviderID: id}}
}
