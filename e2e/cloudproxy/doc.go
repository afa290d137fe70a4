// Package cloudproxy tests "headway run --cloud" with real clients: boto3, the aws
// CLI, OpenTofu's AWS and azurerm providers, and az. The clouds are simulated.
//
// The tests need only boto3. The benchmarks run each client directly and paced, side
// by side, and take one to four minutes each:
//
//	scripts/tools python-boto3 aws az tofu terraform-provider-aws terraform-provider-azurerm
//	PATH=$PWD/.tools/bin:$PATH go -C e2e test -run '^$' -bench . -timeout 1h ./cloudproxy
package cloudproxy
