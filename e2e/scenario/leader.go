package scenario

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// Timings are the periods of leader election.
type Timings struct {
	Lease, Renew, Retry time.Duration
}

// DefaultTimings returns what controller-runtime and Kubernetes' own
// controllers use.
func DefaultTimings() Timings {
	return Timings{Lease: 15 * time.Second, Renew: 10 * time.Second, Retry: 2 * time.Second}
}

// QuickTimings returns periods under which a starved leader falls in 3.5 s.
func QuickTimings() Timings {
	return Timings{Lease: 4 * time.Second, Renew: 3 * time.Second, Retry: 500 * time.Millisecond}
}

// A Leader holds a Lease through client-go's leader election.
type Leader struct {
	cancel      context.CancelFunc
	lost, ended chan struct{}
	outcome     Leadership
}

// Leadership is how a [Leader] fared.
type Leadership struct {
	Kept bool
	// Renewals counts the renewals that succeeded.
	Renewals int
	// WorstRenewal is the longest time from a renewal's first attempt to its
	// success, or to the end of the election if it never succeeded.
	WorstRenewal time.Duration
}

// Elect takes a new Lease in namespace and returns once it leads. It renews
// until [Leader.Stop], the end of ctx or the loss of leadership.
func Elect(ctx context.Context, client kubernetes.Interface, namespace string, timings Timings) (*Leader, error) {
	leader := &Leader{lost: make(chan struct{}), ended: make(chan struct{})}
	leading := make(chan struct{})
	lock := &timedLock{outcome: &leader.outcome, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: uniqueName("leader")},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: rand.Text()},
	}}
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: timings.Lease, RenewDeadline: timings.Renew, RetryPeriod: timings.Retry,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(leading) },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return nil, err
	}
	ctx, leader.cancel = context.WithCancel(ctx)
	go func() {
		defer close(leader.ended)
		elector.Run(ctx)
		lock.endRenewal()
		if leader.outcome.Kept = ctx.Err() != nil; !leader.outcome.Kept {
			close(leader.lost)
		}
	}()
	select {
	case <-leading:
		return leader, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(time.Minute):
		err = context.DeadlineExceeded
	}
	leader.Stop()
	return nil, fmt.Errorf("acquiring a lease in %s: %w", namespace, err)
}

// Lost is closed when leadership is lost, but not by Stop.
func (l *Leader) Lost() <-chan struct{} { return l.lost }

// Stop ends the election. It may be called twice.
func (l *Leader) Stop() Leadership {
	l.cancel()
	<-l.ended
	return l.outcome
}

// timedLock needs no mutex: the elector calls it from one goroutine.
type timedLock struct {
	resourcelock.Interface
	outcome *Leadership
	since   time.Time // when the unfinished renewal began, if there is one
}

func (l *timedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.since.IsZero() {
		l.since = time.Now()
	}
	err := l.Interface.Update(ctx, record)
	if err == nil {
		l.outcome.Renewals++
		l.endRenewal()
	}
	return err
}

func (l *timedLock) endRenewal() {
	if !l.since.IsZero() {
		l.outcome.WorstRenewal = max(l.outcome.WorstRenewal, time.Since(l.since))
		l.since = time.Time{}
	}
}
