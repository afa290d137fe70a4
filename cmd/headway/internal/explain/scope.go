package explain

import (
	"regexp"
	"sync"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// A scope is what a limit applies to, where that isn't the calls of a whole
// account. It decides the advice: nobody can raise one object's write rate.
type scope struct {
	pattern *regexp.Regexp
	// limit says what the limit is, and fixes what to do about it.
	limit string
	fixes []string
}

// scopes are compiled on first use. The first that matches a line wins.
var scopes = sync.OnceValue(func() []scope {
	on := regexp.MustCompile
	return []scope{{
		pattern: on(`(?i)client[- ]side (rate|throttl)|\(client side\)|self[- ]imposed|local(ly)? (throttled|rate limited)`),
		limit:   "The limit is the program's own: these calls never reached the service.",
		fixes:   []string{"Raise the rate in the program's settings, within what the service allows, or have it make fewer calls."},
	}, {
		pattern: on(`(?i)per[ _-]?(day|month)|\b(daily|monthly)\b|DailyLimit|\b[RT]PD\b|24[- ]?hours?\b`),
		limit:   "The limit is on a whole day or month, so sending more slowly won't help.",
		fixes: []string{
			"Wait until the limit resets: retrying sooner doesn't help.",
			"Make fewer calls in all, by caching answers or batching work, or get a higher limit.",
		},
	}, {
		pattern: on(`(?i)object mutation|the object \S+ exceeded|change requests to the object`),
		limit:   "The limit is on one object, which takes about one write a second. It isn't a quota of the project, and it can't be raised.",
		fixes: []string{
			"Write that object less often: collect changes and save them together, or skip a write that changes nothing.",
			"If several writers share it, give each an object of its own. Retry a refused write with back-off.",
		},
	}, {
		pattern: on(`(?i)the bucket \S+ exceeded|bucket (metadata|mutation)`),
		limit:   "The limit is on changes to one bucket's settings. It isn't a quota of the project, and it can't be raised.",
		fixes:   []string{"Change that bucket one call at a time, a second or more apart, and combine changes where you can."},
	}, {
		pattern: on(`(?i)for shard|shardId-|per[- ]shard|hot (partition|key)|partition (key|limit|throughput)|KeyRangeThroughput|` +
			`kinesis.*(ProvisionedThroughput|(Put|Get)Records?)|ProvisionedThroughput.*(kinesis|(Put|Get)Records?)`),
		limit: "The limit is that of one shard or partition, which all its readers and writers share. The account's quota isn't involved.",
		fixes: []string{
			"If it is always the same one, spread the writes with a more varied partition key. If it is all of them, add shards or partitions.",
			"If reads are refused, poll less often, or have fewer consumers read each one.",
		},
	}, {
		pattern: on(`(?i)throughput for (the table|one or more global)|capacity of your table|dynamodb.*ProvisionedThroughput|ProvisionedThroughput.*(dynamodb|Item operation|(Query|Scan) operation)|` +
			`request rate is large|RequestRateTooLarge|request units|cosmos ?(db)?(exception|http)|documents\.azure`),
		limit: "The limit is the throughput of one table or container, or of one partition of it. The account's API quota isn't involved.",
		fixes: []string{
			"Raise that table's or container's capacity, or let it scale on demand.",
			"If it has capacity to spare, one partition key takes most of the load: spread the keys, or cache that item.",
		},
	}, {
		pattern: on(`(?i)vault\.azure|VaultRequestType|KeyVaultError|keyvault[./](BaseClient|secrets|keys|certificates)|azsecrets`),
		limit:   "The limit is that of one key vault, which all its clients share. Azure doesn't raise it.",
		fixes: []string{
			"Cache what you read from the vault, rather than fetching it for each use, and poll for changes less often.",
			"Spread the load over several vaults, such as one for each application.",
		},
	}, {
		pattern: on(`request path "[^"]*": rate limit quota exceeded`),
		limit:   "The limit is a rate limit quota that Vault's operator set, on all of Vault or on one path.",
		fixes:   []string{"Reuse tokens and cache secrets, rather than fetching them for each use, or raise the quota under `sys/quotas/rate-limit`."},
	}, {
		pattern: on(`(?i)169\.254\.169\.254|\bIMDS\b|instance metadata|ec2imds`),
		limit:   "The limit is that of one machine's metadata service, which all its processes share. It can't be raised.",
		fixes:   []string{"Keep one client or credential for the life of the program, so that it caches tokens and metadata, and retry with back-off."},
	}, {
		pattern: on(`(?i)over the account limit|\bServerBusy\b|(blob|queue|table|dfs)\.core\.windows`),
		limit:   "The limit is that of one storage account or namespace, or of one partition of it. The subscription's API quota isn't involved.",
		fixes:   []string{"Transfer less at once, and retry with back-off.", "Spread the load over more names or more accounts, or ask Azure to raise this one's limit."},
	}, {
		pattern: on(`SlowDown|(?i:503\W+slow ?down|please reduce your request rate|slow down.*\b(s3|bucket)\b|\b(s3|bucket)\b.*slow down)`),
		limit:   "An object store answers so when one bucket or key prefix gets more requests than it can take for now. It isn't a quota of the account.",
		fixes: []string{
			"Run fewer transfers at once, and retry with back-off.",
			"Use fewer, larger objects, or spread them over more key prefixes. If you run the store yourself, check its load and its disks.",
		},
	}, {
		pattern: on(`(?i)per[- ]stream rate`),
		limit:   "The limit is on one stream, which is one set of labels, and not on all that the tenant sends.",
		fixes:   []string{"Send less in that stream, split it with another label, or have the service's operator raise the limit for one stream."},
	}, {
		pattern: on(`(?i)(for|on|to) (this|the same|a single|that|one) (table|resource|object|key|secret|file|document|record|channel|chat|function|entity)\b|` +
			`per[- _](table|resource|object|key|secret|channel|chat)\b|rate exceeded for resource|RESOURCE_OPERATION_RATE`),
		limit: "The limit is on one resource, and not on the account. More quota wouldn't help.",
		fixes: []string{"Call that resource less often: combine the changes to it, make them one at a time, and retry with back-off."},
	}, {
		pattern: on(`(?i)ingestion (rate|limit)|bytes/sec|(samples|items)/s`),
		limit:   "The limit is on how much data the tenant sends each second, from all its senders, and not on the number of calls.",
		fixes:   []string{"Send less data: drop or sample what nobody reads. If it is all needed, have the service's operator raise the tenant's ingestion rate and burst."},
	}, {
		pattern: on(`(?i)tokens?[ _-]?per[ _-]?(min|model|base)|\bTPM\b|too many tokens|token (rate )?limit|(input|output)[ _]tokens?`),
		limit:   "The limit is on a model's tokens each minute, and not on the number of calls.",
		fixes:   []string{"Send shorter prompts, ask for fewer output tokens, or run fewer calls at once.", "Wait as long as the answer asks, or get a higher limit for that model."},
	}, {
		pattern: on(`(?i)overloaded|rejected[ _]?execution|queue (is )?full|at capacity|no capacity|high (demand|load)|server is (too )?busy|capacity exceeded`),
		limit:   "The service says that it is too busy. That is its own load, and not a quota of yours.",
		fixes:   []string{"Send less at once, and retry with back-off. If you run the service, find what slows it down, or give it more capacity."},
	}, {
		pattern: on(`(?i)too many (\w+ )?(concurrent|outstanding|simultaneous|parallel|in-?flight)|concurren(cy|t[ \w]{0,20}) ?limit|max(imum)? (number of )?concurrent|concurrent (\w+ ){1,2}exceeded`),
		limit:   "The limit is on calls in progress at once, and not on their rate.",
		fixes:   []string{"Run fewer calls at once, or have that limit raised."},
	}, {
		pattern: on(`(?i)(login|sign.?in) attempts`),
		limit:   "The limit is on attempts to sign in.",
		fixes:   []string{"Sign in once and reuse the session. If the attempts fail, fix the credentials, and wait before trying again."},
	}, {
		pattern: on(`limiting (requests|connections).* by zone`),
		limit:   "This is nginx's own log: it refuses or delays a client that is over the limit of the zone that the line names.",
		fixes:   []string{"If that client's load is wanted, raise the zone's `rate` or `burst`. If all clients have one address, limit by their real one."},
	}}
})

// scopeOf returns the scope that most of the early lines state, or nil. A
// registry, GitHub and ACME have advice of their own.
func scopeOf(cells group) *scope {
	switch cells.detail() {
	case message.Registry, message.KubeletPulls, message.GitHub, message.ACME:
		return nil
	}
	var most *scope
	counts := map[*scope]int{}
	for _, c := range cells.early() {
		for i := range scopes() {
			if s := &scopes()[i]; s.pattern.MatchString(c.quote.text) {
				if counts[s] += c.count; counts[s] > counts[most] {
					most = s
				}
				break
			}
		}
	}
	return most
}
