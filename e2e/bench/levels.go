package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/headway/headway/e2e/cluster"
)

// level names the current priority level, and its flow schema.
func (s *server) level() string { return fmt.Sprintf("bench-%d", s.levels) }

// A capacity is a priority level's shares, and the seats that they earn of a
// default server's 600 beside the 245 shares of the built-in levels.
type capacity struct{ shares, seats int32 }

func fullCapacity() capacity { return capacity{shares: 10, seats: 24} }
func halfCapacity() capacity { return capacity{shares: 5, seats: 12} }

func tightLevel(ctx context.Context, s *server) error {
	return s.newLevel(ctx, halfCapacity(), flowcontrolv1.LimitResponse{Type: flowcontrolv1.LimitResponseTypeReject})
}

func queueingLevel(ctx context.Context, s *server) error {
	return s.newLevel(ctx, fullCapacity(), flowcontrolv1.LimitResponse{
		Type: flowcontrolv1.LimitResponseTypeQueue,
		// As in the built-in global-default level.
		Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 128, HandSize: 6, QueueLengthLimit: 50},
	})
}

// newLevel sends every request of the measured clients, leases included, to a
// priority level that neither lends nor borrows. It replaces the one before.
func (s *server) newLevel(ctx context.Context, c capacity, whenFull flowcontrolv1.LimitResponse) error {
	if s.levels > 0 {
		err := errors.Join(
			s.admin.FlowcontrolV1().FlowSchemas().Delete(ctx, s.level(), metav1.DeleteOptions{}),
			s.admin.FlowcontrolV1().PriorityLevelConfigurations().Delete(ctx, s.level(), metav1.DeleteOptions{}))
		if err != nil {
			return err
		}
	}
	s.levels++
	all := []string{"*"}
	_, err := s.admin.FlowcontrolV1().FlowSchemas().Create(ctx, &flowcontrolv1.FlowSchema{
		ObjectMeta: metav1.ObjectMeta{Name: s.level()},
		Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: s.level()},
			MatchingPrecedence:         500,
			DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects:      []flowcontrolv1.Subject{{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: cluster.Operators}}},
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{{Verbs: all, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true}},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	var none int32
	_, err = s.admin.FlowcontrolV1().PriorityLevelConfigurations().Create(ctx, &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.level()},
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: &c.shares, LendablePercent: &none, BorrowingLimitPercent: &none, LimitResponse: whenFull,
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return s.awaitSeats(ctx, c)
}

func (s *server) resize(ctx context.Context, c capacity) error {
	patch := fmt.Appendf(nil, `{"spec":{"limited":{"nominalConcurrencyShares":%d}}}`, c.shares)
	_, err := s.admin.FlowcontrolV1().PriorityLevelConfigurations().Patch(ctx, s.level(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// awaitSeats waits until the server's own metrics report the capacity.
func (s *server) awaitSeats(ctx context.Context, c capacity) error {
	want := fmt.Appendf(nil, "apiserver_flowcontrol_current_limit_seats{priority_level=%q} %d\n", s.level(), c.seats)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		metrics, err := s.admin.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		return bytes.Contains(metrics, want), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the priority level to have %d seats: %w", c.seats, err)
	}
	return nil
}

// halveSeats halves the level for the middle third of the job.
func halveSeats(ctx context.Context, s *server, done progress) (stopper, error) {
	running, stop := context.WithCancel(ctx)
	reach := func(fraction float64) {
		for done() < fraction && running.Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
	}
	edited := make(chan error, 1)
	go func() {
		reach(1.0 / 3)
		err := s.resize(ctx, halfCapacity())
		reach(2.0 / 3)
		edited <- errors.Join(err, s.resize(ctx, fullCapacity()))
	}()
	return func() error {
		stop()
		return errors.Join(<-edited, s.awaitSeats(ctx, fullCapacity()))
	}, nil
}
