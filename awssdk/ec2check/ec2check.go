// Package ec2check asks EC2 whether a Node's instance exists, for nodeguard.
//
//	guard, err := nodeguard.Wrap(cloud, nodeguard.Options{CheckID: ec2check.New(ec2.NewFromConfig(cfg))})
package ec2check

import (
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
)

// New returns a check for nodeguard's CheckID. It needs ec2:DescribeInstances.
// The client must be of the Nodes' account, since EC2 says "not found" for the
// instances of another.
//
// An instance is gone if EC2 describes it as terminated. It is also gone if EC2
// doesn't know it, provided that the provider ID names a zone of the client's region.
// Every other answer is an error, which keeps the Node. So is a provider ID that is
// empty, malformed, another cloud's, or in another region than the client.
func New(client *ec2.Client) func(ctx context.Context, providerID string) (exists, stopped bool, err error) {
	return func(ctx context.Context, providerID string) (exists, stopped bool, err error) {
		if client == nil {
			return false, false, errors.New("ec2check: the client is nil")
		}
		region := client.Options().Region
		id, err := parseID(providerID, region)
		if err != nil {
			return false, false, err
		}
		state, err := describe(ctx, client, id.instance)
		switch {
		case err != nil:
			return false, false, err
		case state == unknown && !id.inRegion:
			return false, false, fmt.Errorf("region %q has no instance %s, but the provider ID %.300q names no zone, so it may run in another region", region, id.instance, providerID)
		default:
			return state != unknown && state != types.InstanceStateNameTerminated, state == types.InstanceStateNameStopped, nil
		}
	}
}

// unknown is the state of an instance that the region doesn't have.
const unknown types.InstanceStateName = ""

func describe(ctx context.Context, client *ec2.Client, id string) (types.InstanceStateName, error) {
	out, err := client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	var api smithy.APIError
	if errors.As(err, &api) && api.ErrorCode() == "InvalidInstanceID.NotFound" {
		return unknown, nil
	}
	if err != nil {
		return unknown, err
	}
	for _, reservation := range out.Reservations {
		for _, instance := range reservation.Instances {
			if aws.ToString(instance.InstanceId) == id && instance.State != nil && instance.State.Name != unknown {
				return instance.State.Name, nil
			}
		}
	}
	// A terminated instance leaves the listing after about an hour, and EC2 then
	// answers with an empty set. A body without the set, such as a gateway's, gives nil.
	if out.Reservations != nil && len(out.Reservations) == 0 && aws.ToString(out.NextToken) == "" {
		return unknown, nil
	}
	return unknown, fmt.Errorf("EC2 neither described %s nor said that it doesn't exist", id)
}
