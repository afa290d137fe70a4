package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	goruntime "runtime"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	configapi "sigs.k8s.io/kueue/apis/config/v1beta2"
	kueuev1beta1 "sigs.k8s.io/kueue/apis/kueue/v1beta1"
	kueue "sigs.k8s.io/kueue/apis/kueue/v1beta2"
	queuecache "sigs.k8s.io/kueue/pkg/cache/queue"
	schedulercache "sigs.k8s.io/kueue/pkg/cache/scheduler"
	"sigs.k8s.io/kueue/pkg/config"
	"sigs.k8s.io/kueue/pkg/constants"
	"sigs.k8s.io/kueue/pkg/controller/core"
	"sigs.k8s.io/kueue/pkg/controller/core/indexer"
	"sigs.k8s.io/kueue/pkg/metrics"
	"sigs.k8s.io/kueue/pkg/scheduler"
	"sigs.k8s.io/kueue/pkg/scheduler/preemption/expectations"
	"sigs.k8s.io/kueue/pkg/util/roletracker"
	"sigs.k8s.io/kueue/pkg/webhooks"

	"github.com/headway/headway/e2e/program"
)

const leaseNamespace = "default"

// shipped returns the path of one of Kueue's manifests, in the source that this
// program was built from.
func shipped(path string) string {
	load := goruntime.FuncForPC(reflect.ValueOf(config.Load).Pointer())
	source, _ := load.FileLine(load.Entry())
	return filepath.Join(filepath.Dir(source), "..", "..", "config", "components", path)
}

func newScheme() (*runtime.Scheme, error) {
	s := runtime.NewScheme()
	return s, errors.Join(clientgoscheme.AddToScheme(s), kueue.AddToScheme(s), kueuev1beta1.AddToScheme(s), configapi.AddToScheme(s))
}

// operate runs Kueue with its shipped configuration. It leaves out the integrations
// with kinds of job, the visibility server and the rotation of certificates.
func operate() error {
	serving := webhook.Options{Host: "127.0.0.1"}
	flags := flag.NewFlagSet("operator", flag.ExitOnError)
	flags.IntVar(&serving.Port, "webhook-port", 0, "")
	flags.StringVar(&serving.CertDir, "webhook-certs", "", "")
	patient := flags.Bool("patient", false, "")
	_ = flags.Parse(os.Args[1:]) // exits on an error
	measured, err := program.New()
	if err != nil {
		return err
	}
	logFile, err := os.Create(measured.Log)
	if err != nil {
		return err
	}
	defer logFile.Close()
	ctrl.SetLogger(zap.New(zap.WriteTo(logFile)))
	klog.SetLogger(ctrl.Log)

	scheme, err := newScheme()
	if err != nil {
		return err
	}
	options, settings, err := loadConfig(scheme, filepath.Dir(measured.Kubeconfig))
	if err != nil {
		return err
	}
	options.LeaderElectionNamespace, options.WebhookServer = leaseNamespace, webhook.NewServer(serving)
	if *patient {
		lease, renew := 3*time.Minute, 2*time.Minute
		options.LeaseDuration, options.RenewDeadline = &lease, &renew
	}
	// As in Kueue's own command, every client shares one limiter, leader election's too.
	limits := settings.ClientConnection
	measured.Config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(*limits.QPS, int(*limits.Burst))
	mgr, err := measured.NewManager(measured.Config, options)
	if err != nil {
		return err
	}
	ctx := context.Background()
	if err := assemble(ctx, mgr, &settings); err != nil {
		return err
	}
	return measured.Run(ctx, mgr)
}

// loadConfig loads the shipped configuration without its last section, the integrations,
// which Kueue refuses unless they are linked in. It writes a copy in dir.
func loadConfig(scheme *runtime.Scheme, dir string) (ctrl.Options, configapi.Configuration, error) {
	text, err := os.ReadFile(shipped("manager/controller_manager_config.yaml"))
	if err != nil {
		return ctrl.Options{}, configapi.Configuration{}, err
	}
	kept, _, _ := strings.Cut(string(text), "\nintegrations:")
	file := filepath.Join(dir, "kueue.yaml")
	if err := os.WriteFile(file, []byte(kept+"\nintegrations: {frameworks: [pod]}\n"), 0o600); err != nil {
		return ctrl.Options{}, configapi.Configuration{}, err
	}
	return config.Load(scheme, file)
}

// assemble adds Kueue's core controllers, webhooks and scheduler.
func assemble(ctx context.Context, mgr ctrl.Manager, settings *configapi.Configuration) error {
	metrics.Register()
	if err := indexer.Setup(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	role := roletracker.NewRoleTracker(mgr.Elected())
	go role.Start(ctx, ctrl.Log)
	queueMetrics := metrics.NewLocalQueueMetricsConfig(settings.Metrics.LocalQueueMetrics)
	preemptions, requeuer := expectations.New(), queuecache.NewRequeuer()
	usage := schedulercache.New(mgr.GetClient(), schedulercache.WithRoleTracker(role), schedulercache.WithLocalQueueMetrics(queueMetrics))
	queues := queuecache.NewManager(mgr.GetClient(), usage, requeuer,
		queuecache.WithRoleTracker(role), queuecache.WithLocalQueueMetrics(queueMetrics), queuecache.WithPreemptionExpectations(preemptions))
	if name, err := core.SetupControllers(mgr, queues, usage, settings, role, preemptions, nil); err != nil {
		return fmt.Errorf("the %s controller: %w", name, err)
	}
	if name, err := webhooks.Setup(mgr, role); err != nil {
		return fmt.Errorf("the %s webhook: %w", name, err)
	}
	events := mgr.GetEventRecorderFor(constants.AdmissionName) //nolint:staticcheck,nolintlint // The scheduler takes the older kind of recorder. staticcheck sees that only on some runs.
	admitter := scheduler.New(queues, usage, mgr.GetClient(), events, scheduler.WithRoleTracker(role), scheduler.WithPreemptionExpectations(preemptions))
	return errors.Join(mgr.Add(requeuer), mgr.Add(admitter))
}
