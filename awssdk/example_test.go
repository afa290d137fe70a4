package awssdk_test

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/headway/headway"
	"github.com/headway/headway/awssdk"
	"github.com/headway/headway/awssdk/internal/ec2sim"
)

func ExampleWrap() {
	cfg := configFor(ec2sim.New(1, 0)) // from config.LoadDefaultConfig, in a real program

	client := ec2.NewFromConfig(awssdk.Wrap(cfg))

	_, err := client.DescribeInstances(context.Background(), nil)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleWithPacer() {
	cfg := configFor(ec2sim.New(1, 0))

	pacer, err := headway.New(headway.Policy{Rules: []headway.Rule{{
		Match: headway.Match{Groups: []string{"ec2"}, Verbs: []string{"AttachVolume"}},
		Class: headway.Critical,
	}}})
	if err != nil {
		fmt.Println(err)
		return
	}
	cfg = awssdk.Wrap(cfg, awssdk.WithPacer(pacer))

	_, err = ec2.NewFromConfig(cfg).DescribeInstances(context.Background(), nil)
	fmt.Println(err, pacer.Stats().Total.Served)
	// Output: <nil> 1
}
