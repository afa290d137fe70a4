package scenario

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const (
	samplePeriod  = 50 * time.Millisecond
	sampleTimeout = time.Minute
	// sampledLeases keeps overlapping renewals from conflicting on one object.
	sampledLeases = 16
)

// A Sampler renews Leases 20 times a second and times each renewal.
//
// A renewal starts when it is due, even if earlier ones are unanswered, and is
// timed from then. A sampler that waited for each answer would record a stall
// of ten seconds as one slow sample in place of two hundred.
type Sampler struct {
	stop     context.CancelFunc
	renewals sync.WaitGroup

	mu      sync.Mutex
	samples Samples
}

// Samples are a [Sampler]'s measurements.
type Samples struct {
	// Latencies has every renewal, failed ones too, shortest first.
	Latencies []time.Duration
	Failed    int
}

// Quantile returns the nearest-rank quantile, for q from 0 to 1.
func (s Samples) Quantile(q float64) time.Duration {
	if len(s.Latencies) == 0 {
		return 0
	}
	return s.Latencies[max(0, int(math.Ceil(q*float64(len(s.Latencies))))-1)]
}

// Leases are objects to sample.
type Leases struct {
	client coordinationclient.LeaseInterface
	names  [sampledLeases]string
}

// NewLeases creates Leases in namespace, to be renewed through client.
func NewLeases(ctx context.Context, client kubernetes.Interface, namespace string) (*Leases, error) {
	l := &Leases{client: client.CoordinationV1().Leases(namespace)}
	for i := range l.names {
		l.names[i] = uniqueName("sample")
		if _, err := l.client.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: l.names[i]}}, metav1.CreateOptions{}); err != nil {
			return nil, fmt.Errorf("creating a lease to sample: %w", err)
		}
	}
	return l, nil
}

// Sample renews the Leases until [Sampler.Stop] or the end of ctx.
func (l *Leases) Sample(ctx context.Context) *Sampler {
	return sample(ctx, func(ctx context.Context, i int) error {
		patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
		_, err := l.client.Patch(ctx, l.names[i%sampledLeases], types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
}

// SampleLease is [NewLeases], then [Leases.Sample].
func SampleLease(ctx context.Context, client kubernetes.Interface, namespace string) (*Sampler, error) {
	leases, err := NewLeases(ctx, client, namespace)
	if err != nil {
		return nil, err
	}
	return leases.Sample(ctx), nil
}

func sample(ctx context.Context, renew Op) *Sampler {
	running, stop := context.WithCancel(ctx)
	s := &Sampler{stop: stop}
	start := time.Now()
	s.renewals.Go(func() {
		for i := 0; ; i++ {
			due := start.Add(time.Duration(i) * samplePeriod)
			select {
			case <-running.Done():
				return
			case <-time.After(time.Until(due)):
			}
			s.renewals.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
				defer cancel()
				err := renew(ctx, i)
				s.record(time.Since(due), err)
			})
		}
	})
	return s
}

func (s *Sampler) record(latency time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples.Latencies = append(s.samples.Latencies, latency)
	if err != nil {
		s.samples.Failed++
	}
}

// Stop starts no more renewals and waits for the unanswered ones, since those
// are the slowest. It may be called twice.
func (s *Sampler) Stop() Samples {
	s.stop()
	s.renewals.Wait()
	slices.Sort(s.samples.Latencies)
	return s.samples
}

func uniqueName(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }
