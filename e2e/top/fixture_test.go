package top

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/scenario"
)

const namespace = "shop"

// tightLevel gives the whole group of operators three seats. Its
// argument is what the level does with the requests that don't fit.
const tightLevel = `
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: tenants}
spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: %s}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: tenants}
spec:
  priorityLevelConfiguration: {name: tenants}
  matchingPrecedence: 1000
  rules:
  - subjects: [{kind: Group, group: {name: operators}}]
    resourceRules: [{verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}]
    nonResourceRules: [{verbs: ["*"], nonResourceURLs: ["*"]}]
`

const oneQueue = "{type: Queue, queuing: {queues: 1, handSize: 1, queueLengthLimit: 200}}"

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// headway is the path of the command under test.
var headway string

func TestMain(m *testing.M) {
	if flag.Parse(); !testing.Short() {
		dir, err := os.MkdirTemp("", "headway-bin-")
		if err != nil {
			log.Panic(err)
		}
		defer os.RemoveAll(dir)
		if out, err := exec.Command("go", "-C", "../..", "build", "-o", dir+string(os.PathSeparator), "./cmd/headway").CombinedOutput(); err != nil {
			log.Panicf("building headway: %v\n%s", err, out)
		}
		headway = filepath.Join(dir, "headway")
	}
	m.Run()
}

// A site is a test and its cluster.
type site struct {
	*testing.T
	*cluster.Cluster
}

func newSite(t *testing.T, opts cluster.Options) site {
	s := site{t, cluster.New(t, opts)}
	if err := scenario.Seed(t.Context(), s.client(s.Admin()), namespace, 0); err != nil {
		t.Fatal(err)
	}
	return s
}

// stage runs a subtest on the same cluster.
func (s site) stage(name string, f func(site)) {
	s.Run(name, func(t *testing.T) { f(site{t, s.Cluster}) })
}

func (s site) client(cfg *rest.Config) kubernetes.Interface {
	cfg.QPS = -1
	return must(kubernetes.NewForConfig(cfg))(s)
}

// run runs a program that finds the cluster in $KUBECONFIG, and returns its output.
func (s site) run(as *rest.Config, stdin, program string, args ...string) (string, error) {
	home := s.TempDir()
	kubeconfig := filepath.Join(home, "kubeconfig")
	if err := cluster.WriteKubeconfig(kubeconfig, as); err != nil {
		return "", err
	}
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "HOME="+home)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, stderr.String())
	}
	return string(out), err
}

func (s site) kubectl(stdin string, args ...string) {
	s.Helper()
	must(s.run(s.Admin(), stdin, must(cluster.Tool("kubectl"))(s), args...))(s)
}

// apply returns once the server uses the flow-control objects in manifests.
func (s site) apply(manifests string) {
	s.Helper()
	s.kubectl(manifests, "apply", "--server-side", "--validate=false", "-f", "-")
	s.awaitSchemas(s.Admin())
}

// awaitSchemas returns once the user may list the FlowSchemas, and the server has found the level of each.
func (s site) awaitSchemas(as *rest.Config) {
	s.Helper()
	schemas := s.client(as).FlowcontrolV1().FlowSchemas()
	err := wait.PollUntilContextTimeout(s.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		list, err := schemas.List(ctx, metav1.ListOptions{})
		return err == nil && !slices.ContainsFunc(list.Items, func(schema flowcontrolv1.FlowSchema) bool {
			return len(schema.Status.Conditions) == 0 || schema.Status.Conditions[0].Status != flowcontrolv1.ConditionFalse
		}), nil
	})
	if err != nil {
		s.Fatalf("waiting for the FlowSchemas: %v", err)
	}
}

func (s site) top(as *rest.Config, args ...string) string {
	s.Helper()
	return must(s.run(as, "", headway, append([]string{"top"}, args...)...))(s)
}

// A report is the documented fields of top's JSON that these tests read.
type report struct {
	Cause          string
	Verdict        finding
	LesserFindings []finding
	Levels         []struct {
		Name string
		Full bool
	}
	Clients            []client
	LeasesAtRisk       []struct{ User string }
	RejectedOperations []struct{ Operation string }
	Operations         []operation
	Objects            []struct {
		Name, Namespace, Resource string
		PerSecond                 float64
		Fields, Managers          []string
	}
	Notes       []string
	MissingRole string

	json string
}

type finding struct {
	Cause, Title, Explanation, Culprit string
	ThinEvidence                       bool
}

type client struct {
	User, Level string
	Operations  []string
}

type operation struct {
	Verb, Resource string
	Code           int
	PerSecond      float64
}

// report runs top, and fails the test unless its verdict is the given one.
func (s site) report(as *rest.Config, cause, culprit string, args ...string) (r report) {
	s.Helper()
	began := time.Now()
	out := s.top(as, append(args, "--output", "json")...)
	if err := json.Unmarshal([]byte(out), &r); err != nil || r.Cause != cause || r.Verdict.Culprit != culprit {
		s.Fatalf("want %s, blaming %q; JSON error %v:\n%s", cause, culprit, err, out)
	}
	r.json = out
	s.Logf("%s after %v: %s. %s", cause, time.Since(began).Round(100*time.Millisecond), r.Verdict.Title, r.Verdict.Explanation)
	return r
}

// slowWrites makes each write of a ConfigMap hold its seat for d, which fills a
// level without using the machine's CPU.
func (s site) slowWrites(d time.Duration) {
	webhook := must(scenario.StartWebhook(s.Context(), s.client(s.Admin()), namespace, "configmaps", scenario.Delay(d)))(s)
	s.Cleanup(func() {
		if err := webhook.Close(); err != nil {
			s.Error(err)
		}
	})
}

// repeat keeps some workers calling op until the test ends.
func (s site) repeat(workers int, op scenario.Op) {
	var group sync.WaitGroup
	s.Cleanup(group.Wait)
	for i := range workers {
		group.Go(func() {
			for s.Context().Err() == nil {
				if op(s.Context(), i) != nil {
					time.Sleep(100 * time.Millisecond)
				}
			}
		})
	}
}

// every returns an op that starts at most once in each period.
func every(period time.Duration, op scenario.Op) scenario.Op {
	return func(ctx context.Context, i int) error {
		next := time.After(period)
		defer func() { <-next }()
		return op(ctx, i)
	}
}

// creates sends each request once, since client-go would wait out Retry-After.
func (s site) creates(as *rest.Config) scenario.Op {
	client := s.client(as).CoreV1().RESTClient()
	return func(ctx context.Context, _ int) error {
		return client.Post().Namespace(namespace).Resource("configmaps").Param("dryRun", "All").MaxRetries(0).
			SetHeader("Content-Type", "application/json").Body([]byte(`{"metadata":{"name":"a"}}`)).Do(ctx).Error()
	}
}

// elect allows a renewal 5 s, which a busy machine alone doesn't use up.
func (s site) elect(as *rest.Config) *scenario.Leader {
	s.Helper()
	timings := scenario.Timings{Lease: 7 * time.Second, Renew: 5 * time.Second, Retry: 500 * time.Millisecond}
	leader := must(scenario.Elect(s.Context(), s.client(as), namespace, timings))(s)
	s.Cleanup(func() { leader.Stop() })
	return leader
}

func (s site) awaitLoss(leader *scenario.Leader) {
	s.Helper()
	select {
	case <-leader.Lost():
	case <-time.After(time.Minute):
		s.Fatal("an unprotected leader kept its lease through the flood")
	}
}
