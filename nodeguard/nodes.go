package nodeguard

import (
	"cmp"
	"strings"
	"sync/atomic"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

const (
	providerIDIndex = "headway/providerID"
	// unknownMark is on a Node that was made up of a provider ID alone.
	unknownMark = "headway/unknown"
)

func isUnknown(node *v1.Node) bool { return metav1.HasAnnotation(node.ObjectMeta, unknownMark) }

// nodes finds the Node behind a question of the older Instances interface, which
// shows neither its age nor whether its name has been reused. Without an informer
// it returns a Node that has only what was asked for.
type nodes struct {
	indexer atomic.Pointer[cache.Indexer]
	// latest is the last Node for which InstanceID answered. If that Node has no
	// provider ID, the controller makes one of the answer, and asks about that next.
	latest atomic.Pointer[identifiedNode]
}

type identifiedNode struct {
	node       *v1.Node
	instanceID string
}

func (n *nodes) identified(node *v1.Node, instanceID string) {
	n.latest.Store(&identifiedNode{node, instanceID})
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

// withProviderID returns the newest Node that has the ID, since a stale one may
// still share it.
func (n *nodes) withProviderID(id string) *v1.Node {
	var newest *v1.Node
	if indexer := n.indexer.Load(); indexer != nil {
		found, _ := (*indexer).ByIndex(providerIDIndex, id)
		for _, obj := range found {
			if node, ok := obj.(*v1.Node); ok && (newest == nil || newer(node, newest)) {
				newest = node
			}
		}
	}
	if newest != nil {
		return newest
	}
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{unknownMark: ""}}}
	if latest := n.latest.Load(); latest != nil && strings.HasSuffix(id, "://"+latest.instanceID) {
		node = latest.node.DeepCopy()
	}
	node.Spec.ProviderID = id
	return node
}

// newer breaks a tie by name, so that each pass picks the same Node.
func newer(a, b *v1.Node) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name)) > 0
}
