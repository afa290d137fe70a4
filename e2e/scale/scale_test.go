package scale

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/headway/headway/e2e/scenario"
	"github.com/headway/headway/kube/scale"
)

func TestClient(t *testing.T) {
	e := start(t)
	t.Run("the default path gives the true count", e.defaultPathGivesTheTrueCount)
	for _, k := range []kind{deployment, pool} {
		t.Run("loops cost at most ten requests/"+k.name, func(t *testing.T) { e.loopsCostAtMostTenRequests(t, k) })
		t.Run("status writes don't stop a removal/"+k.name, func(t *testing.T) { e.statusWritesDontStopARemoval(t, k) })
		t.Run("the count and the identity stop a write/"+k.name, func(t *testing.T) { e.countAndIdentityStopAWrite(t, k) })
	}
	for _, k := range []kind{deployment, statefulSet, pool} {
		t.Run("follows an object's life/"+k.name, func(t *testing.T) { e.followsAnObjectsLife(t, k) })
	}
	t.Run("own write outlives an earlier object of the same name", e.ownWriteOutlivesEarlierObject)
	t.Run("concurrent resizes each count once", e.concurrentResizesEachCountOnce)
	t.Run("controller-runtime's informer fits", e.controllerRuntimeInformerFits)
	t.Run("objects outside the selector are read live", e.objectsOutsideTheSelectorAreReadLive)
	t.Run("an unset count is an error", e.unsetCountIsAnError)
	t.Run("a role without patch still resizes", e.roleWithoutPatchStillResizes)
	t.Run("missing permissions are named", e.missingPermissionsAreNamed)
}

// A pool's spec.replicas is 77, and its count is elsewhere.
func (e env) defaultPathGivesTheTrueCount(t *testing.T) {
	o := e.object(t, pool, e.namespace(t), "web", 77)
	unset := pool
	unset.path = ""
	for _, informer := range []string{"own", "shared"} {
		o.set(77)
		c := unset.client(t, e.user(), o.key.Namespace, informer)
		o.wantRead(c, 77)
		o.set(7)
		eventually(t, "the new count is read", func() bool {
			n, err := c.Replicas(t.Context(), o.key)
			return n == 7 && err == nil
		})
		o.wantRead(unset.client(t, e.user(), o.key.Namespace, informer), 7)
	}
}

func (e env) loopsCostAtMostTenRequests(t *testing.T, k kind) {
	ns := e.namespace(t)
	var groups []object
	for i := range int32(5) {
		groups = append(groups, e.object(t, k, ns, fmt.Sprint("group-", i), i))
	}
	loop := func(read func(types.NamespacedName) (int32, error)) {
		for range 288 {
			for i, group := range groups {
				if n, err := read(group.key); n != int32(i) || err != nil {
					t.Fatalf("%v has %d replicas, %v; want %d", group.key, n, err, i)
				}
			}
		}
	}

	var wire scenario.Wire
	cfg := e.user()
	wire.Tap(cfg)
	stock := e.stock(t, cfg).Scales(ns)
	loop(func(key types.NamespacedName) (int32, error) {
		s, err := stock.Get(t.Context(), k.resource.GroupResource(), key.Name, metav1.GetOptions{})
		if err != nil {
			return 0, err
		}
		return s.Spec.Replicas, nil
	})
	t.Logf("stock: %d requests", wire.Requests())
	if wire.Requests() != 1440 {
		t.Error("want 1440")
	}

	for _, informer := range []string{"own", "shared"} {
		var wire scenario.Wire
		cfg := e.user()
		wire.Tap(cfg)
		c := k.client(t, cfg, ns, informer)
		loop(func(key types.NamespacedName) (int32, error) { return c.Replicas(t.Context(), key) })
		t.Logf("%s informer: %d requests", informer, wire.Requests())
		if wire.Requests() > 10 {
			t.Error("want at most 10")
		}
	}
}

func (o object) awaitRead(c *scale.Client, want int32) {
	o.tb.Helper()
	eventually(o.tb, fmt.Sprint("the count is ", want), func() bool {
		n, err := c.Replicas(o.tb.Context(), o.key)
		return n == want && err == nil
	})
}

func (o object) wantRead(c *scale.Client, want int32) {
	o.tb.Helper()
	if n, err := c.Replicas(o.tb.Context(), o.key); n != want || err != nil {
		o.tb.Errorf("read %d, %v; want %d", n, err, want)
	}
}

func (e env) followsAnObjectsLife(t *testing.T, k kind) {
	ns := e.namespace(t)
	c := k.client(t, e.user(), ns, "own")
	o := e.object(t, k, ns, "web", 1)
	o.wantRead(c, 1)

	change, err := c.Resize(t.Context(), o.key, wide, oneLess)
	if change != (scale.Change{From: 1, To: 0}) || err != nil || o.stored() != 0 {
		t.Errorf("scale to zero: %+v, %v", change, err)
	}
	o.wantRead(c, 0)
	o.set(7)
	o.awaitRead(c, 7)

	_, err = c.Resize(t.Context(), o.key, wide, func(n int32) (int32, error) {
		o.remove()
		return n + 1, nil
	})
	if !errors.Is(err, scale.ErrNotApplied) || !apierrors.IsNotFound(err) {
		t.Errorf("resize of a deleted object: %v", err)
	}
	if n, err := c.Replicas(t.Context(), o.key); !apierrors.IsNotFound(err) {
		t.Errorf("read of a deleted object: %d, %v", n, err)
	}
}

func (e env) ownWriteOutlivesEarlierObject(t *testing.T) {
	o := e.object(t, deployment, e.namespace(t), "web", 9)
	g, cfg := newGate(), e.user()
	defer g.open()
	cfg.Wrap(g.wrap)
	c := deployment.client(t, cfg, o.key.Namespace, "own")

	g.allow(0)
	o.remove()
	o.create(4)
	o.wantRead(c, 9)
	_, err := c.Resize(t.Context(), o.key, wide, oneLess)
	must(t, err)
	o.wantRead(c, 3)

	o.set(20)
	g.open()
	for n := int32(3); n != 20; {
		n, err = c.Replicas(t.Context(), o.key)
		if n != 3 && n != 20 || err != nil {
			t.Fatalf("read %d, %v while the watch caught up", n, err)
		}
	}
}

func (e env) concurrentResizesEachCountOnce(t *testing.T) {
	o := e.object(t, pool, e.namespace(t), "web", 100)
	c, err := scale.New(t.Context(), e.user(), pool.resource, scale.Options{ReplicasPath: pool.path, Attempts: 20})
	must(t, err)
	var wg sync.WaitGroup
	for range 20 {
		wg.Go(func() {
			if _, err := c.Resize(t.Context(), o.key, wide, oneLess); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	o.wantRead(c, 80)
}

func (e env) controllerRuntimeInformerFits(t *testing.T) {
	o := e.object(t, deployment, e.namespace(t), "web", 3)
	informers, err := ctrlcache.New(e.user(), ctrlcache.Options{DefaultNamespaces: map[string]ctrlcache.Config{o.key.Namespace: {}, "default": {}}})
	must(t, err)
	informer, err := informers.GetInformer(t.Context(), &appsv1.Deployment{})
	must(t, err)
	var wire scenario.Wire
	cfg := e.user()
	wire.Tap(cfg)
	c, err := scale.New(t.Context(), cfg, deployment.resource, scale.Options{Informer: informer})
	must(t, err)
	go func() { _ = informers.Start(t.Context()) }() // WaitForSync shows a failure
	must(t, c.WaitForSync(t.Context()))

	o.wantRead(c, 3)
	o.set(4)
	o.awaitRead(c, 4)
	if wire.Requests() > 1 {
		t.Errorf("%d requests, want at most 1", wire.Requests())
	}
}

func (e env) objectsOutsideTheSelectorAreReadLive(t *testing.T) {
	o := e.object(t, deployment, e.namespace(t), "web", 3)
	var wire scenario.Wire
	cfg := e.user()
	wire.Tap(cfg)
	c, err := scale.New(t.Context(), cfg, deployment.resource, scale.Options{LabelSelector: "tier=db"})
	must(t, err)
	must(t, c.WaitForSync(t.Context()))
	before := wire.Requests()
	o.wantRead(c, 3)
	o.set(4)
	o.wantRead(c, 4)
	if n := wire.Requests() - before; n != 2 {
		t.Errorf("%d requests, want 2", n)
	}
}

func (e env) unsetCountIsAnError(t *testing.T) {
	unset := pool
	unset.spec = `{"replicas":%d}`
	o := e.object(t, unset, e.namespace(t), "web", 3)
	if n, err := pool.client(t, e.user(), o.key.Namespace, "own").Replicas(t.Context(), o.key); !strings.Contains(fmt.Sprint(err), pool.path) {
		t.Errorf("read %d, %v; want an error that names the field", n, err)
	}
}

// grant lets "nobody" use a verb on Deployments, or on their subresource.
func (e env) grant(t *testing.T, namespace, verb, subresource string) {
	t.Helper()
	const header = `"apiVersion":"rbac.authorization.k8s.io/v1","kind":%q,"metadata":{"namespace":%q,"name":%q}`
	rbac := schema.GroupVersion{Group: "rbac.authorization.k8s.io", Version: "v1"}
	e.apply(t, rbac.WithResource("roles"), fmt.Sprintf(`{`+header+`,"rules":[{"apiGroups":["apps"],"resources":[%q],"verbs":[%[3]q]}]}`,
		"Role", namespace, verb, strings.TrimSuffix("deployments/"+subresource, "/")))
	e.apply(t, rbac.WithResource("rolebindings"), fmt.Sprintf(`{`+header+`,"roleRef":{"kind":"Role","name":%[3]q},"subjects":[{"kind":"User","name":"nobody"}]}`,
		"RoleBinding", namespace, verb))
	reviews := kubernetes.NewForConfigOrDie(e.Admin()).AuthorizationV1().SubjectAccessReviews()
	eventually(t, "the role applies", func() bool {
		review, err := reviews.Create(t.Context(), &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               "nobody",
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: "apps", Resource: "deployments", Subresource: subresource},
		}}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed
	})
}

func (e env) missingPermissionsAreNamed(t *testing.T) {
	o := e.object(t, deployment, e.namespace(t), "web", 3)
	ns := o.key.Namespace
	forbidden := func(err error, want string) {
		t.Helper()
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q forbidden", err, want)
		}
	}
	client := func() *scale.Client {
		c, err := scale.New(t.Context(), e.Nobody(), deployment.resource, scale.Options{Namespace: ns})
		must(t, err)
		return c
	}

	c := client()
	_, err := c.Replicas(t.Context(), o.key)
	forbidden(err, "get deployments.apps/scale")
	eventually(t, "the list is refused", func() bool {
		return strings.Contains(fmt.Sprint(c.WaitForSync(t.Context())), "list deployments.apps")
	})

	e.grant(t, ns, "get", "scale")
	o.wantRead(c, 3)
	_, err = c.Resize(t.Context(), o.key, wide, oneLess)
	forbidden(err, "resize not applied: update deployments.apps/scale")

	e.grant(t, ns, "list", "")
	forbidden(client().WaitForSync(t.Context()), "watch deployments.apps")

	e.grant(t, ns, "watch", "")
	e.grant(t, ns, "update", "scale")
	c = client()
	must(t, c.WaitForSync(t.Context()))
	_, err = c.Resize(t.Context(), o.key, wide, oneLess)
	must(t, err)
}
