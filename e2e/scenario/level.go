package scenario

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
	"k8s.io/client-go/kubernetes"
)

// A Capacity is a priority level's shares, and the seats that they earn of a default
// server's 600 beside the 245 shares of the built-in levels.
type Capacity struct{ Shares, Seats int32 }

// Queueing is what the built-in global-default level does when it is full.
func Queueing() flowcontrolv1.LimitResponse {
	return flowcontrolv1.LimitResponse{
		Type:    flowcontrolv1.LimitResponseTypeQueue,
		Queuing: &flowcontrolv1.QueuingConfiguration{Queues: 128, HandSize: 6, QueueLengthLimit: 50},
	}
}

// A Level is a priority level that neither lends nor borrows, with its flow schema.
type Level struct {
	name  string
	admin kubernetes.Interface
}

// NewLevel sends every request of a group, leases included, to a new level. It returns
// once that has its seats.
func NewLevel(ctx context.Context, admin kubernetes.Interface, group string, c Capacity, whenFull flowcontrolv1.LimitResponse) (*Level, error) {
	l, all := &Level{name: uniqueName("level"), admin: admin}, []string{"*"}
	_, err := admin.FlowcontrolV1().FlowSchemas().Create(ctx, &flowcontrolv1.FlowSchema{
		ObjectMeta: metav1.ObjectMeta{Name: l.name},
		Spec: flowcontrolv1.FlowSchemaSpec{
			PriorityLevelConfiguration: flowcontrolv1.PriorityLevelConfigurationReference{Name: l.name},
			MatchingPrecedence:         500,
			DistinguisherMethod:        &flowcontrolv1.FlowDistinguisherMethod{Type: flowcontrolv1.FlowDistinguisherMethodByUserType},
			Rules: []flowcontrolv1.PolicyRulesWithSubjects{{
				Subjects:      []flowcontrolv1.Subject{{Kind: flowcontrolv1.SubjectKindGroup, Group: &flowcontrolv1.GroupSubject{Name: group}}},
				ResourceRules: []flowcontrolv1.ResourcePolicyRule{{Verbs: all, APIGroups: all, Resources: all, Namespaces: all, ClusterScope: true}},
			}},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	var none int32
	_, err = admin.FlowcontrolV1().PriorityLevelConfigurations().Create(ctx, &flowcontrolv1.PriorityLevelConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: l.name},
		Spec: flowcontrolv1.PriorityLevelConfigurationSpec{
			Type: flowcontrolv1.PriorityLevelEnablementLimited,
			Limited: &flowcontrolv1.LimitedPriorityLevelConfiguration{
				NominalConcurrencyShares: &c.Shares, LendablePercent: &none, BorrowingLimitPercent: &none, LimitResponse: whenFull,
			},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return l, l.Await(ctx, c)
}

// Resize edits the level on the live server, and doesn't wait.
func (l *Level) Resize(ctx context.Context, c Capacity) error {
	patch := fmt.Appendf(nil, `{"spec":{"limited":{"nominalConcurrencyShares":%d}}}`, c.Shares)
	_, err := l.admin.FlowcontrolV1().PriorityLevelConfigurations().Patch(ctx, l.name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// Await waits until the server's own metrics report the capacity.
func (l *Level) Await(ctx context.Context, c Capacity) error {
	want := fmt.Appendf(nil, "apiserver_flowcontrol_current_limit_seats{priority_level=%q} %d\n", l.name, c.Seats)
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 30*time.Second, true, func(ctx context.Context) (bool, error) {
		metrics, err := l.admin.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		return bytes.Contains(metrics, want), err
	})
	if err != nil {
		return fmt.Errorf("waiting for the priority level to have %d seats: %w", c.Seats, err)
	}
	return nil
}

// Delete sends the group's requests back to the built-in levels.
func (l *Level) Delete(ctx context.Context) error {
	return errors.Join(
		l.admin.FlowcontrolV1().FlowSchemas().Delete(ctx, l.name, metav1.DeleteOptions{}),
		l.admin.FlowcontrolV1().PriorityLevelConfigurations().Delete(ctx, l.name, metav1.DeleteOptions{}))
}
