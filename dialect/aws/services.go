package aws

import (
	"strings"
	"time"

	"github.com/headway/headway"
)

// throttlesByAccount reports whether a service keeps an operation's quota for each
// account and region. Only then does one throttle say anything about other calls.
//
// Most data planes throttle something that a call doesn't show: DynamoDB a
// partition, S3 a prefix, Kinesis a shard, Bedrock a model's tokens. One rate for
// all their calls would let a hot key starve the rest.
func throttlesByAccount(service, operation string) bool {
	switch service {
	case "ec2", "autoscaling", "elasticloadbalancing", "elasticloadbalancingv2", "ecs", "eks", "ecr", "efs",
		"route53", "servicediscovery", "acm", "wafv2", "shield", "iam", "sts", "organizations",
		"cloudformation", "cloudwatch", "rds", "ssm", "secretsmanager", "pricing", "resourcegroupstaggingapi":
		return true
	case "lambda": // Running a function is limited by that function's concurrency.
		return operation != "" && !strings.HasPrefix(operation, "Invoke") && !strings.Contains(operation, "DurableExecution")
	}
	return false
}

// serviceOf turns the name that a service is signed with into the one that the
// SDKs give it. version is that of a Query request.
func serviceOf(signingName, version string) string {
	switch signingName {
	case "elasticloadbalancing":
		if version == "2015-12-01" {
			return "elasticloadbalancingv2"
		}
	case "monitoring":
		return "cloudwatch"
	case "tagging":
		return "resourcegroupstaggingapi"
	case "elasticfilesystem":
		return "efs"
	case "logs":
		return "cloudwatchlogs"
	case "events":
		return "eventbridge"
	case "states":
		return "sfn"
	case "config":
		return "configservice"
	case "elasticmapreduce":
		return "emr"
	case "cognito-idp":
		return "cognitoidentityprovider"
	}
	return strings.ReplaceAll(signingName, "-", "")
}

// slowStart begins at the size of EC2's bucket for most writes. See "Request
// throttling for the Amazon EC2 API" in its developer guide.
// Route 53's buckets are smaller, and its one endpoint may be far away.
func slowStart(service string) *headway.SlowStart {
	if service == "route53" {
		return &headway.SlowStart{Burst: 8, Patience: 250 * time.Millisecond}
	}
	return &headway.SlowStart{Burst: 50, Patience: 100 * time.Millisecond}
}
