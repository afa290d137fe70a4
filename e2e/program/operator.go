package program

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/headway/headway"
	"github.com/headway/headway/ctrlheadway"
	"github.com/headway/headway/e2e/cluster"
	"github.com/headway/headway/e2e/trace"
	"github.com/headway/headway/headwayenv"
)

// An Operator is the measuring part of the operator's process.
type Operator struct {
	Settings
	// Config is as controller-runtime loads it, with no limiter, and counts what is sent.
	Config *rest.Config

	meter       *meter
	tap         *tap
	pacer       *headway.Pacer // nil if it is stock
	metricsAddr string
	leaseLasts  time.Duration
}

// defaultLeaseDuration is controller-runtime's.
const defaultLeaseDuration = 15 * time.Second

// New reads what the driver passed to [Start].
func New() (*Operator, error) {
	o := &Operator{meter: newMeter(), tap: newTap()}
	err := json.Unmarshal([]byte(os.Getenv(settingsVariable)), &o.Settings)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", settingsVariable, err)
	}
	if o.Config, err = clientcmd.BuildConfigFromFlags("", o.Kubeconfig); err != nil {
		return nil, err
	}
	o.Config.QPS = -1
	o.Config.Wrap(o.tap.wrap)
	o.Config.Wrap(o.meter.onWire)
	clientmetrics.RequestResult = o.meter
	return o, nil
}

// NewManager is controller-runtime's or ctrlheadway's, with its servers on loopback.
func (o *Operator) NewManager(cfg *rest.Config, options manager.Options) (manager.Manager, error) {
	addrs, err := cluster.FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	o.metricsAddr, o.leaseLasts = addrs[0], ptr.Deref(options.LeaseDuration, defaultLeaseDuration)
	options.Metrics.BindAddress, options.HealthProbeBindAddress = o.metricsAddr, "127.0.0.1:0"
	if !o.Wrapped {
		return manager.New(cfg, options)
	}
	// ctrlheadway.NewManager makes the same Pacer, but keeps it to itself.
	o.pacer = headwayenv.NewPacer(log.Log.WithName("headway"))
	return ctrlheadway.NewManagerWithPacer(cfg, options, o.pacer)
}

// Run runs the manager until standard input closes or the lease is lost. Then it
// prints the traffic as JSON.
func (o *Operator) Run(ctx context.Context, mgr manager.Manager) error {
	stopTrace := func() {}
	if o.Wrapped {
		stopTrace = trace.Every(os.Stderr, o.Trace, func() string { return trace.Lanes(o.pacer.Stats()) })
	}
	ended := make(chan error, 2)
	go func() { ended <- mgr.Start(ctx) }()
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		ended <- err
	}()
	err := <-ended
	traffic := o.meter.traffic()
	traffic.Tapped, traffic.ForetoldByWatch = o.tap.totals()
	stopTrace()
	if traffic.LeaseLost, err = o.lostLease(err, traffic.LongestGap); err != nil {
		return err
	}
	if o.Trace > 0 {
		o.meter.printOperations(os.Stderr)
	}
	if o.Wrapped {
		stats := o.pacer.Stats()
		traffic.Reported, traffic.MostWaste = sumWaste(stats), mostWaste(stats)
		traffic.Loops = int(stats.LoopsFound)
		if o.Trace > 0 {
			trace.Waits(os.Stderr, stats)
		}
		// A manager that lost its lease serves nothing.
		if o.Save != "" && !traffic.LeaseLost {
			if err := saveDebugPages(ctx, "http://"+o.metricsAddr, o.Save); err != nil {
				return err
			}
		}
	}
	return json.NewEncoder(os.Stdout).Encode(traffic)
}

// lostLease reports whether the manager stopped for its lease, or let it expire. It
// returns any other reason for which the manager stopped.
func (o *Operator) lostLease(stopped error, longestGap float64) (bool, error) {
	// controller-runtime has no error value for this.
	if stopped != nil && strings.Contains(stopped.Error(), "leader election lost") {
		return true, nil
	}
	// A leader that releases its lease through a starved limiter stops late, perhaps after the job.
	return longestGap > o.leaseLasts.Seconds(), stopped
}
