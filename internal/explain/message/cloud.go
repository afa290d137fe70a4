package message

import "strings"

// cloud recognises a cloud API's throttle. AWS says so with an error code,
// under any status; Azure and Google mostly with a 429, which needs a second
// sign of whose it is.
func cloud(s string, m Marks) Event {
	e := Event{Kind: CloudThrottled}
	switch {
	case m.has(markAzureLock): // a 429 for one locked resource
		if !m.has(markTooMany | mark429 | markAzure) {
			return Event{}
		}
		return Event{Kind: Foreign429}
	case m.has(markAWS):
		e.Detail, e.Operation = AWS, awsOperation(s)
	case m.has(markAWSRetries):
		e.Detail, e.Operation = AWSRetries, awsOperation(s)
	case m.has(markAzureOwn):
		e.Detail = AzureOwn
	case m.has(markAzure):
		e.Detail = Azure
		// azcore puts the error's code on the next line.
		e.Cut = strings.HasPrefix(s, "RESPONSE 429") && !strings.Contains(s, "ERROR CODE")
	case m.has(markTooMany|mark429|markRateLimit) && !m.has(markOverload|markCacheWarming|markServerStopping|markBudget|markEtcd):
		if e.Detail = provider(s); e.Detail == "" {
			return Event{}
		}
	default:
		return Event{}
	}
	if e.Detail == Azure {
		if group := field(s, "operationGroup"); group != "" {
			e.Operation = Operation{Verb: Azure, Resource: group}
		}
	}
	return e
}

// provider names the cloud that a line is about. It looks for an SDK's words
// or an API's host: a cluster's own host may carry a cloud's name too.
func provider(s string) string {
	if url := findURL(s); parseTarget(url).isKubernetes(url) {
		return ""
	}
	switch {
	case containsAny(s, "management.azure", "vault.azure", "autorest", "azurerm", "/resourceGroups/", "Resource Group Name",
		"azure_", "cloud-provider-azure", "Microsoft.", "OperationNotAllowed"),
		field(s, "code") == "TooManyRequests", field(s, "CODE") == "TooManyRequests":
		return Azure
	case containsAny(s, "googleapi", "quota metric", "gce_"):
		return Google
	case containsAny(s, "operation error ", "status code: 429, request id"):
		return AWS
	case containsAny(s, "hcloud", "hetzner", "digitalocean", "linode", "oraclecloud", "api.cloudflare", "openstack", "scaleway"):
		return OtherCloud
	}
	return ""
}

// awsOperation reads "operation error EC2: AttachVolume, ...".
func awsOperation(s string) Operation {
	const longest = 40
	service, rest, ok := strings.Cut(after(s, "operation error "), ": ")
	if !ok || len(service) > longest {
		return Operation{}
	}
	return Operation{Verb: service, Resource: rest[:tokenEnd(rest)]}
}
