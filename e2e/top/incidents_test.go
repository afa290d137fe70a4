package top

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/scenario"
)

// patches creates a ConfigMap, and returns an op that sends it each patch that body makes.
func (s site) patches(as *rest.Config, name, manager string, body func() string) scenario.Op {
	s.kubectl(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {a: b}}", namespace, name),
		"apply", "--server-side", "--validate=false", "-f", "-")
	configMaps := s.client(as).CoreV1().ConfigMaps(namespace)
	return func(ctx context.Context, _ int) error {
		_, err := configMaps.Patch(ctx, name, types.MergePatchType, []byte(body()), metav1.PatchOptions{FieldManager: manager})
		return err
	}
}

func timestampPatch() string {
	return fmt.Sprintf(`{"metadata":{"annotations":{"synced":%q}}}`, time.Now().Format(time.RFC3339Nano))
}

func (s site) stamps(as *rest.Config, name, manager string) scenario.Op {
	return s.patches(as, name, manager, timestampPatch)
}

func (s site) counts(as *rest.Config, name string) scenario.Op {
	var n atomic.Int64
	return s.patches(as, name, "counter", func() string { return fmt.Sprintf(`{"data":{"done":"%d"}}`, n.Add(1)) })
}

func (s site) refusesFence(client, reason string) {
	s.Helper()
	out, err := s.run(s.Admin(), "", headway, "top", "--for", "1s", "--print", "fence", "--client", client)
	if out != "" || err == nil || !strings.Contains(err.Error(), reason) {
		s.Errorf("a fence for %q gave the error %v, want %q, and printed:\n%s", client, err, reason, out)
	}
}

func busyIsHealthy(s site) {
	s.elect(s.Other())
	s.repeat(1, every(20*time.Millisecond, s.counts(s.User(), "progress")))
	s.repeat(1, every(time.Second, s.stamps(s.User(), "heartbeat", "agent")))
	configMaps := s.client(s.User()).CoreV1().ConfigMaps(namespace)
	s.repeat(2, every(10*time.Millisecond, func(ctx context.Context, _ int) error {
		_, err := configMaps.Get(ctx, "progress", metav1.GetOptions{})
		return err
	}))
	s.repeat(1, every(20*time.Millisecond, func(ctx context.Context, _ int) error {
		stale := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "progress", ResourceVersion: "1"}}
		_, _ = configMaps.Update(ctx, stale, metav1.UpdateOptions{}) // it conflicts, and must not back off
		return nil
	}))

	r := s.report(s.Admin(), "none", "")
	for _, want := range []operation{{Verb: "GET", Code: 200}, {Verb: "PUT", Code: 409}, {Verb: "PATCH", Code: 200}} {
		if !slices.ContainsFunc(r.Operations, func(op operation) bool {
			return op.Verb == want.Verb && op.Code == want.Code && op.Resource == "configmaps" && op.PerSecond > 1
		}) {
			s.Errorf("the operations lack %s %d: %+v", want.Verb, want.Code, r.Operations)
		}
	}
	if len(r.Objects) > 0 || r.Verdict.ThinEvidence {
		s.Errorf("got %s", r.json)
	}
}

func exemptFloodIsNamed(s site) {
	// The webhook keeps many in flight, so this is a flood on a machine that is too busy for a high rate.
	s.slowWrites(50 * time.Millisecond)
	s.repeat(24, s.creates(s.Admin()))
	r := s.report(s.Nobody(), "exempt-flood", "admin")
	if !strings.Contains(r.Verdict.Explanation, "no fence can help") || strings.Contains(r.json, "--print fence") {
		s.Errorf("got %s", r.json)
	}
	if out, err := s.run(s.Nobody(), "", headway, "top", "--for", "2s", "--print", "fence"); err == nil || !strings.Contains(err.Error(), "no fence can help") {
		s.Errorf("the error is %v, and it printed:\n%s", err, out)
	}
	s.refusesFence("admin", "no fence can help")
}

func hotLoopsAreFound(s site) {
	const value = "swordfish"
	sets := func(manager string) scenario.Op {
		return s.patches(s.User(), "fought", manager, func() string { return fmt.Sprintf(`{"data":{"mode":"%s-%s"}}`, value, manager) })
	}
	helm, operator := sets("helm"), sets("operator")
	s.repeat(1, every(100*time.Millisecond, func(ctx context.Context, i int) error {
		if err := helm(ctx, i); err != nil {
			return err
		}
		return operator(ctx, i)
	}))
	s.repeat(1, every(200*time.Millisecond, s.stamps(s.User(), "stamped", "stamper")))
	secrets := s.client(s.User()).CoreV1().Secrets(namespace)
	must(secrets.Create(s.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "token"}, StringData: map[string]string{"key": value}}, metav1.CreateOptions{}))(s)
	s.repeat(1, every(200*time.Millisecond, func(ctx context.Context, _ int) error {
		_, err := secrets.Patch(ctx, "token", types.MergePatchType, []byte(timestampPatch()), metav1.PatchOptions{FieldManager: "rotator"})
		return err
	}))

	r := s.report(s.Admin(), "hot-loop", "")
	var got []string
	for _, o := range r.Objects {
		got = append(got, fmt.Sprint(o.Resource, " ", o.Namespace, "/", o.Name, " ", o.Fields, " ", slices.Sorted(slices.Values(o.Managers))))
	}
	want := []string{
		"configmaps shop/fought [data.mode] [helm operator]",
		"configmaps shop/stamped [metadata.annotations.synced] [stamper]",
		"secrets shop/token [metadata.annotations.synced] [rotator]",
	}
	if r.Objects[0].Name != "fought" || !slices.Equal(slices.Sorted(slices.Values(got)), want) || strings.Contains(r.json, value) {
		s.Errorf("got %s", r.json)
	}

	// The role of top doesn't reach these. What it prints then is enough, and gives no Secret away.
	r = s.report(s.Nobody(), "none", "", "--for", "2s")
	if !r.Verdict.ThinEvidence || !strings.Contains(strings.Join(r.Notes, "\n"), "you may not watch configmaps") || strings.Contains(r.MissingRole, "secrets") {
		s.Fatalf("got %s", r.json)
	}
	s.kubectl(r.MissingRole, "apply", "--validate=false", "-f", "-")
	s.kubectl("", "create", "clusterrolebinding", "watch", "--clusterrole", "headway-top-watch-configmaps", "--user", "nobody")
	if r := s.report(s.Nobody(), "hot-loop", "", "--for", "2s"); len(r.Objects) != 2 {
		s.Errorf("got %s", r.json)
	}
}

func fleetIsNamedAndFenced(s site) {
	const group = "system:serviceaccounts:agents"
	s.kubectl("", "create", "namespace", "agents")
	var fleet []scenario.Op
	for i := range 20 {
		fleet = append(fleet, s.creates(must(s.ServiceAccount(s.Context(), "agents", fmt.Sprint("agent-", i)))(s)))
	}
	checkout := must(s.ServiceAccount(s.Context(), namespace, "checkout"))(s)
	member := must(s.ServiceAccount(s.Context(), "agents", "leader"))(s)
	s.apply(strings.Replace(fmt.Sprintf(tightLevel, oneQueue), "{name: operators}", `{name: "system:serviceaccounts"}`, 1))
	s.slowWrites(200 * time.Millisecond)
	victim := s.elect(checkout)
	s.repeat(120, func(ctx context.Context, i int) error { return fleet[i%len(fleet)](ctx, i) })

	s.report(s.Nobody(), "level-full", group)
	s.refusesFence("agent-3", `did you mean "system:serviceaccount:agents:agent-3"`)
	s.refusesFence("system:serviceaccount:agents:agnet-3", "doesn't exist")
	s.awaitLoss(victim)

	fence := s.top(s.Nobody(), "--print", "fence", "--for", "1s")
	s.apply(fence)
	defer s.kubectl(fence, "delete", "--wait=false", "-f", "-")
	leaders := []*scenario.Leader{s.elect(checkout), s.elect(member)}
	if r := s.report(s.Nobody(), "level-full", group, "--for", "7s"); !strings.HasPrefix(r.Levels[0].Name, "headway-fence-agents-") {
		s.Errorf("the flood isn't behind the fence: %+v", r.Levels)
	}
	for _, leader := range leaders {
		if kept := leader.Stop(); !kept.Kept || kept.Renewals == 0 {
			s.Errorf("a lease was lost in spite of the fence: %+v", kept)
		}
	}
}

func topsAreNoLoad(s site) {
	s.apply(fmt.Sprintf(tightLevel, oneQueue))
	var tops sync.WaitGroup
	for range 8 {
		tops.Go(func() {
			out, err := s.run(s.Tenant(1), "", headway, "top", "--for", "4s", "--output", "json")
			if err != nil || strings.Contains(out, "tenant-1") || strings.Contains(out, `"culprit"`) {
				s.Errorf("the error is %v, and the report %s", err, out)
			}
		})
	}
	tops.Wait()
}
