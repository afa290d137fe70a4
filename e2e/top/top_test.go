package top

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/headway/headway/e2e/cluster"
)

// The stages share a cluster, and each leaves it ready for the next.
func TestTopTellsIncidentsApart(t *testing.T) {
	s := newSite(t, cluster.Options{})
	s.stage("it needs its role and no more", needsItsRole)
	s.stage("an idle server shows nothing", idleShowsNothing)
	s.stage("a busy server is healthy, and its operations are listed", busyIsHealthy)
	s.stage("an exempt flood is named, and gets no fence", exemptFloodIsNamed)
	s.stage("hot loops are found", hotLoopsAreFound)
	s.stage("a slow webhook is no client's fault", slowWebhookBlamesNobody)
	s.stage("a flood is named, and the printed fixes keep a lease", floodIsNamedAndFixed)
	s.stage("a fleet is named, and its fence keeps a lease", fleetIsNamedAndFenced)
	s.stage("copies of top are no load", topsAreNoLoad)
	s.stage("its own requests may be rejected", survivesRejection)
}

func needsItsRole(s site) {
	_, err := s.run(s.Nobody(), "", headway, "top")
	if err == nil || !strings.Contains(err.Error(), "--print role") || strings.Count(err.Error(), "\n") != 1 {
		s.Errorf("without a role, the error is %v", err)
	}
	// From here on, "nobody" is the person on call.
	s.kubectl("", "apply", "--validate=false", "-f", "../../deploy/components/top-role/role.yaml")
	s.kubectl("", "create", "clusterrolebinding", "headway-top", "--clusterrole", "headway-top", "--user", "nobody")
	s.awaitSchemas(s.Nobody())
}

func idleShowsNothing(s site) {
	r := s.report(s.Nobody(), "none", "", "--for", "3s")
	if len(r.Levels) < 8 || r.Levels[0].Full || len(r.LeasesAtRisk) > 0 || len(r.Notes) > 0 || r.MissingRole != "" || r.Verdict.ThinEvidence {
		s.Errorf("got %s", r.json)
	}
	if slices.ContainsFunc(r.Clients, func(c client) bool { return c.User == "nobody" }) {
		s.Errorf("top lists itself: %+v", r.Clients)
	}
}

func slowWebhookBlamesNobody(s site) {
	s.slowWrites(1200 * time.Millisecond)
	s.repeat(8, s.creates(s.User()))
	if r := s.report(s.Nobody(), "slow-webhook", ""); !strings.Contains(r.Verdict.Title, "admit.headway.test") || r.Levels[0].Full {
		s.Errorf("got %s", r.json)
	}
	// Nor is it the client's fault once the webhook has filled a level.
	s.apply(fmt.Sprintf(tightLevel, oneQueue))
	if r := s.report(s.Nobody(), "slow-webhook", ""); !r.Levels[0].Full || len(r.LesserFindings) == 0 || r.LesserFindings[0].Culprit != "" {
		s.Errorf("got %s", r.json)
	}
}

func floodIsNamedAndFixed(s site) {
	s.apply(fmt.Sprintf(tightLevel, oneQueue))
	s.slowWrites(200 * time.Millisecond)
	victim := s.elect(s.Other())
	// Three seats serve at most 15 a second, so a request waits at least 8 s.
	s.repeat(125, s.creates(s.User()))
	// The victim's next Pod keeps asking for the lease.
	leases := s.client(s.Other()).CoordinationV1().Leases(namespace)
	ask := func(ctx context.Context, _ int) error {
		_, err := leases.Get(ctx, "checkout", metav1.GetOptions{})
		return err
	}
	s.repeat(1, ask)

	r := s.report(s.Nobody(), "level-full", "user") // from the default sample, of 5 s
	if c := r.Clients[0]; r.Levels[0].Name != "tenants" || c.User != "user" || c.Operations[0] != "create configmaps" ||
		len(r.LeasesAtRisk) == 0 || r.LeasesAtRisk[0].User != "other" {
		s.Fatalf("got %s", r.json)
	}
	// A short sample can fall between two calls of one Pod, so another asks out of step.
	s.repeat(1, ask)
	s.awaitLoss(victim)

	monitor := must(s.CertUser("monitor", "system:monitoring"))(s)
	if r := s.report(monitor, "level-full", "", "--for", "3s"); r.Levels[0].Name != "tenants" || r.MissingRole != s.top(monitor, "--print", "role") {
		s.Errorf("system:monitoring got %+v", r)
	}

	fence, protection := s.top(s.Nobody(), "--print", "fence", "--for", "1s"), s.top(s.Nobody(), "--print", "lease", "--for", "1s")
	s.refusesFence("operators", "is a group")
	s.refusesFence("tenant-9", "shows no request")
	s.apply(fence)
	victim = s.elect(s.Other())
	bystander, flooder := s.elect(s.Tenant(0)), s.elect(s.User())
	if r := s.report(s.Nobody(), "level-full", "user", "--for", "7s"); !strings.HasPrefix(r.Levels[0].Name, "headway-fence-user-") {
		s.Errorf("the flood isn't behind the fence: %+v", r.Levels)
	}
	if kept := flooder.Stop(); !kept.Kept || kept.Renewals == 0 {
		s.Errorf("the fence cost the flooder its own lease: %+v", kept)
	}
	select {
	case <-victim.Lost():
		s.Fatal("the victim lost its lease in spite of the fence")
	case <-bystander.Lost():
		s.Fatal("the bystander lost its lease in spite of the fence")
	default:
	}

	// Without the fence, only the lease that is protected lasts.
	s.apply(protection)
	s.kubectl(fence, "delete", "--wait=false", "-f", "-")
	s.awaitLoss(bystander)
	time.Sleep(2 * time.Second)
	if kept := victim.Stop(); !kept.Kept || kept.Renewals == 0 {
		s.Errorf("the protected lease was lost: %+v", kept)
	}
}

func survivesRejection(s site) {
	s.apply(fmt.Sprintf(tightLevel, "{type: Reject}"))
	s.slowWrites(400 * time.Millisecond)
	s.repeat(20, s.creates(s.User()))
	// Whether any of its requests finds a free seat is chance, and so is whom it can name.
	out := s.top(s.Tenant(0))
	if !strings.Contains(out, "level-full") || !strings.Contains(out, "of top's own") || strings.Contains(out, "tenant-0") {
		s.Errorf("got:\n%s", out)
	}
}

func TestTopWithoutNewerFeatures(t *testing.T) {
	s := newSite(t, cluster.Options{Small: true, Flags: []string{"--feature-gates=WatchList=false"}})
	s.stage("a loop is found without WatchList", func(s site) {
		s.repeat(1, every(100*time.Millisecond, s.stamps(s.User(), "stamped", "stamper")))
		if r := s.report(s.Other(), "hot-loop", ""); r.Objects[0].Name != "stamped" {
			s.Errorf("got %s", r.json)
		}
	})
	s.refusesFence("user", "priority and fairness is off")
	s.slowWrites(400 * time.Millisecond)
	s.repeat(20, s.creates(s.User()))
	r := s.report(s.Other(), "server-full", "", "--for", "3s")
	if len(r.Levels) > 0 || r.RejectedOperations[0].Operation != "POST configmaps" || len(r.Notes) != 1 || !strings.Contains(r.Notes[0], "is off") {
		s.Errorf("got %s", r.json)
	}
}
