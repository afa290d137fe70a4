package explain

import (
	"regexp"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
)

// say reports whether any early line has one of the phrases, which are in lower case.
func (g group) say(phrases ...string) bool {
	return g.anyLine(func(text string) bool {
		text = strings.ToLower(text)
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
	})
}

func (g group) anyLine(is func(text string) bool) bool {
	return slices.ContainsFunc(g.early(), func(c *cell) bool { return is(c.quote.text) })
}

func (s *scope) advice() []Fix {
	fixes := make([]Fix, len(s.fixes))
	for i, text := range s.fixes {
		fixes[i] = fix(text)
	}
	return fixes
}

func (d *diagnosis) cloudFixes(provider string, scope *scope, throttled group, nodeDeleted bool) []Fix {
	if provider == message.AzureOwn {
		return []Fix{fix("Raise `cloudProviderRateLimitQPS` and `cloudProviderRateLimitBucket` in the provider's configuration, within the subscription's quota.")}
	}
	var fixes []Fix
	if nodeDeleted {
		fixes = append(fixes, fix("Check whether the deleted Node's machine still exists. If it does, restart its kubelet to register it again."))
	}
	switch {
	case scope == nil:
		fixes = slices.Concat(fixes, []Fix{callLessFix(throttled, d.inGo(throttled)), quotaFix(provider)}, d.cloudLibraryFixes(provider, throttled), runCloudFixes(provider, throttled))
	case provider == message.Google && throttled.say("quota metric", "quota group"):
		fixes = append(scope.advice(), fix("The project's Quotas page shows that limit, and takes requests to raise it."))
	default:
		fixes = append(fixes, scope.advice()...)
	}
	if nodeDeleted {
		fixes = append(fixes, headwayFix("the `nodeguard` module keeps a throttled read from deleting a Node."))
	}
	return fixes
}

func callLessFix(throttled group, isController bool) Fix {
	switch {
	case throttled.anyLine(message.FromTerraform):
		return fix("Call less: lower Terraform's `-parallelism`, and run fewer plans at once.")
	case shipsData(throttled):
		return fix("Send fewer requests at once, in larger batches. If you run the service, look in its log for which limit that is.")
	case isController:
		return fix("Call less: lengthen sync intervals and cache lifetimes, run fewer workers, and list once instead of reading each item.")
	}
	return fix("Call less: run fewer calls at once, poll less often, and cache what you read.")
}

// shipsData reports whether the calls deliver logs, metrics or documents, which can't be cached or skipped.
func shipsData(throttled group) bool {
	return throttled.say("/_bulk", "/push", "remote write", "remote_write", "sending batch", "send batch", "exporting", "[output:", "logstash", "sink{", "sinks::", "/v1/traces", "/v1/metrics", "/v1/logs")
}

func quotaFix(provider string) Fix {
	switch provider {
	case message.AWS:
		return fix("Find who uses the quota in CloudTrail, and ask AWS whether it can be raised. In most SDKs, `AWS_RETRY_MODE=adaptive` makes a client slow down by itself.")
	case message.Azure:
		return fix("Wait for `Retry-After` before trying again. If many programs share the subscription or the resource, spread them out.")
	case message.Google:
		return fix("Retry with exponential back-off. The project's Quotas page shows which quota is full, and takes requests to raise it.")
	}
	return fix("Retry with back-off, and ask the provider for a higher limit.")
}

// cloudLibraryFixes offers a Go program the module for its cloud.
func (d *diagnosis) cloudLibraryFixes(provider string, throttled group) []Fix {
	switch {
	case !d.offersLibrary(throttled):
		return nil
	case provider == message.AWS:
		return []Fix{headwayFix("the `awssdk` module learns the rate that AWS accepts, and `quota` shares it between processes.")}
	case provider == message.Azure:
		return []Fix{headwayFix("the `azure` module paces calls by Azure's remaining-count headers, and `quota` shares the budget between processes.")}
	case overGRPC(throttled):
		return nil
	}
	return []Fix{httpClientFix()}
}

// offersLibrary reports whether the reader can add one of Headway's packages, and hasn't yet.
func (d *diagnosis) offersLibrary(throttled group) bool {
	return d.inGo(throttled) && !throttled.anyLine(message.FromTerraform) && !usesHeadway(throttled)
}

func usesHeadway(throttled group) bool { return throttled.say("headway: ") }

func httpClientFix() Fix {
	return headwayFix("the `httpclient` package learns the rate that an HTTP API accepts, from a 429 or from the 403 of Google or GitHub.")
}

// overGRPC reports whether the throttled calls were gRPC. A CSI driver also
// returns a cloud's HTTP error inside a gRPC one.
func overGRPC(throttled group) bool {
	return throttled.say("code = resourceexhausted", "io.grpc", "grpc._channel", "statuscode.resource_exhausted", "8 resource_exhausted", "exceptions.resourceexhausted") &&
		!throttled.say("googleapi: ", "operation error ", "status code: ")
}

var (
	// pacedAWS matches the services that `headway run --cloud` paces, as the SDKs name them.
	pacedAWS = regexp.MustCompile(`(?i)^(acm|ecr|pricing|auto ?scaling|cloudformation|cloudwatch$|ec2$|ecs|eks|efs|elastic load balancing|iam|organizations|rds|route ?53$|servicediscovery|shield|ssm|resource groups tagging|wafv2)`)
	// unpacedAWS matches calls that carry credentials or data, in a line that names no service.
	unpacedAWS = regexp.MustCompile(`(?i)\b(sts|AssumeRole\w*|GetCallerIdentity|sso\w*|cognito\w*|kms|Decrypt|GenerateDataKey|secrets ?manager|GetSecretValue|` +
		`s3|dynamodb\w*|kinesis|sqs|sns|firehose|bedrock\w*|Invoke\w*|Converse\w*|\w+Log(Event|Stream|Group)s?|Send(Raw)?Email|(Get|Put)Object)\b`)
)

func isUnpacedAWS(text string) bool {
	if service := message.AWSOperation(text).Verb; service != "" {
		return !pacedAWS.MatchString(service)
	}
	return unpacedAWS.MatchString(text)
}

// runCloudFixes offers the proxy where it would help. It can't pace gRPC, and
// Java doesn't trust its certificate.
func runCloudFixes(sender string, throttled group) []Fix {
	if throttled.anyLine(message.FromJava) || overGRPC(throttled) || usesHeadway(throttled) {
		return nil
	}
	host := ""
	for _, c := range throttled.early() {
		if host = message.Host(c.quote.text); host != "" {
			break
		}
	}
	listed, calls := false, "these calls"
	switch sender {
	case message.AWS:
		if throttled.anyLine(isUnpacedAWS) {
			return nil
		}
		listed, calls = true, "calls to AWS's control planes, such as EC2, IAM, Route 53 and CloudFormation"
	case message.Azure:
		listed = host == "management.azure.com" || host == "" && !throttled.say("openai", "graph.microsoft", "microsoft graph", "microsoft.graph", "devops", "cognitive", "servicebus", "eventhub")
	case message.Google:
		listed = throttled.say("compute.googleapis", "/compute/v1", "google_compute", "gcloud.compute", "gce_")
	case message.GitHub:
		listed = host == "" || host == "api.github.com"
	}
	flags := "--cloud"
	if !listed {
		// The proxy opens only HTTPS, and learns from a 429.
		if shipsData(throttled) || throttled.say("http://") || strings.Contains(host, ":") && !strings.HasSuffix(host, ":443") || !throttled.say("429", "too many requests", "googleapi") {
			return nil
		}
		if host = strings.TrimSuffix(host, ":443"); !isHostName(host) {
			host, calls = "HOST", "the calls to an HTTPS API"
		}
		flags = "--cloud-host " + mask.Text(host)
	}
	return []Fix{headwayFix("`headway run " + flags + " -- COMMAND` paces " + calls + ", for the command and all that it starts. It needs no change to the program.")}
}

// isHostName keeps anything from a log that a shell would act on out of a command.
func isHostName(s string) bool {
	return s != "" && len(s) <= maxName && s[0] != '-' && strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789.-") == ""
}

func (d *diagnosis) serviceFixes(scope *scope, throttled group) []Fix {
	service := throttled[0].detail
	var fixes []Fix
	switch {
	case scope != nil:
		return scope.advice()
	case service == message.Registry:
		return registryFixes(throttled)
	case service == message.ACME:
		return acmeFixes(throttled)
	case service == message.KubeletPulls:
		return []Fix{
			fix("If the pods start after a while, change nothing: the kubelet tries again."),
			fix("Otherwise raise `registryPullQPS` and `registryBurst` in the kubelet's configuration (5 and 10 by default; a QPS of 0 is no limit)."),
		}
	case service != message.GitHub:
		fixes = []Fix{
			callLessFix(throttled, false),
			fix("Retry with back-off, and wait as long as the answer asks. If that isn't enough, ask the service for a higher limit."),
		}
	case throttled.say("secondary", "abuse"):
		fixes = []Fix{fix("Make calls one at a time, leave a second between writes, and wait for `Retry-After` before trying again.")}
	case throttled.say("authenticated requests get", "rate limit of 60 ") || throttled.anyLine(limitOfAddress.MatchString):
		return []Fix{fix("Give the program a GitHub token. Without one it has 60 calls an hour, shared by all behind the same address.")}
	default:
		fixes = []Fix{
			fix("Call less: poll less often or use webhooks, and wait for the limit to reset before trying again."),
			fix("Check that the program has a token or GitHub App of its own: all who use one share its limit."),
		}
	}
	if d.offersLibrary(throttled) && !overGRPC(throttled) && (service == message.GitHub || throttled.say("429", "too many requests")) {
		fixes = append(fixes, httpClientFix())
	}
	return append(fixes, runCloudFixes(service, throttled)...)
}

var limitOfAddress = regexp.MustCompile(`rate limit exceeded for \d+\.\d+\.`)

func registryFixes(throttled group) []Fix {
	mirror := fix("Pull through a mirror or a pull-through cache, and keep what was pulled: in Kubernetes, `imagePullPolicy: IfNotPresent` with fixed tags.")
	switch {
	case throttled.say("to push", "pushing", "blobs/uploads"):
		return []Fix{fix("Push fewer images at once, and retry with back-off.")}
	case throttled.say("pull rate limit as ", "toomanyrequests: retry-after", ".dkr.ecr.", "azurecr.io"): // credentials don't lift these
		return []Fix{fix("Pull less often, or fewer images at once, and retry with back-off."), mirror}
	}
	return []Fix{
		fix("Pull with credentials (`imagePullSecrets`, or `docker login`): anonymous pulls have the lowest limit, shared by all behind one address."),
		mirror,
	}
}

func acmeFixes(throttled group) []Fix {
	fixes := []Fix{fix("Wait for the limit to pass: retrying sooner doesn't help. Test against the staging directory meanwhile.")}
	switch {
	case throttled.say("failed authorizations"):
		return append(fixes, fix("Find why the challenges fail, in the errors before this one. Check the name's DNS, and that the authority can reach it."))
	case throttled.say("registrations"):
		return append(fixes, fix("Keep the ACME account's key between runs, so that the program doesn't register again."))
	}
	return append(fixes, fix("Find why certificates are ordered so often, such as storage or a Secret that keeps being deleted, or two issuers for the same names."))
}

func otherReasonFixes(reason string) []Fix {
	return []Fix{fix(map[string]string{
		message.AzureLock:   "Retry once the other operation has ended, and change the parts of one resource, such as a network's subnets, one at a time.",
		message.Locked:      "Retry once the other operation has ended, and change one resource from one place at a time.",
		message.DiskFull:    "Free or add disk space on the server that answered. Then check that it has lifted its block on writes.",
		message.NoMemory:    "Give the server that answered more memory, or send it smaller requests.",
		message.NoCredit:    "Check the account's plan, credit and spending limit, and that the key belongs to that account. Retrying won't help.",
		message.TooLarge:    "Split the request into smaller ones. Retrying it as it is won't help.",
		message.TooMuch:     "Use fewer of what the line counts, or have that limit raised.",
		message.Blocked:     "Ask the service why the account is blocked. Retrying won't help.",
		message.Unavailable: "Wait until the service is open again, or ask its operator.",
		message.Standby:     "Look up what the server means by it. For Vault, add `standbyok=true` to the check's URL.",
		message.Webhook:     "Look in the log of the webhook that the line names for why it refuses.",
	}[reason])}
}
