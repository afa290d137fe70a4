package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

// maxServices bounds the services that get a finding each. The last takes the rest.
const maxServices = 5

// nameSenders gives each throttle from an unlisted sender its host. One that
// names none is taken for the nearest line of the same program that says more:
// programs often log a 429 first, and its sender or reason afterwards.
func (d *diagnosis) nameSenders() {
	var unnamed, named group
	for _, c := range d.all {
		switch {
		case c.detail == message.OtherService:
			if c.host = message.Host(c.quote.text); c.host == "" || c.kind == message.Unexplained429 {
				unnamed = append(unnamed, c)
			}
			if c.host != "" {
				named = append(named, c)
			}
		case isRejection(c.kind) && c.kind != message.HeldAfter429, c.kind == message.Foreign429:
			named = append(named, c)
		}
	}
	for _, c := range unnamed {
		candidates := named.near(c, related).where(func(o *cell) bool { return o != c && explains(o, c) })
		if len(candidates) == 0 {
			continue
		}
		// A reason says more than a vendor, and a vendor more than a host.
		worth := func(o *cell) int {
			return slices.Index([]bool{o.kind == message.Foreign429, o.detail != message.OtherService, true}, true)
		}
		o := slices.MinFunc(candidates, func(a, b *cell) int { return cmp.Or(worth(a)-worth(b), a.distance(c)-b.distance(c)) })
		switch o.kind {
		case message.Foreign429, message.EvictionBlocked, message.CloudThrottled:
			c.kind, c.detail = o.kind, o.detail
		case message.APIThrottled, message.Unexplained429:
			c.detail, c.host = o.detail, o.host
		default:
			c.kind, c.detail = message.RejectedUnclear, o.detail
		}
	}
}

// explains reports whether o may be about the same call as c, which says less.
func explains(o, c *cell) bool {
	switch {
	case c.host != "":
		return o.kind == message.Foreign429 && slices.Contains([]string{"", c.host}, message.Host(o.quote.text))
	case c.kind == message.Unexplained429:
		return true
	}
	return o.kind == message.CloudThrottled || o.kind == message.APIThrottled || o.kind == message.Unexplained429
}

func (d *diagnosis) cloud() {
	throttled := d.all.of(message.CloudThrottled)
	if len(throttled) == 0 {
		return
	}
	// These two are the client's own refusals, not answers from the cloud.
	answers := throttled.where(func(c *cell) bool { return c.detail != message.AWSRetries && c.detail != message.AzureOwn })
	spent := throttled.where(func(c *cell) bool { return c.detail == message.AWSRetries })
	f := finding{cells: throttled, rank: rankFailure, Finding: Finding{Cause: CloudThrottle, Impact: Failure}}
	provider, scope := answers.detail(), scopeOf(answers)
	switch {
	case provider != "":
		f.Title, f.Explanation = "Requests are throttled by "+provider, describeThrottles(answers, scope)
		if scope == nil {
			f.Explanation += " Most such limits count all callers in an account, subscription or project together, so another program may be using it up."
		}
		f.Explanation += " No Kubernetes QPS setting affects it."
		if len(spent) > 0 {
			f.Explanation += " The SDK then ran out of retries, and gave up on later calls at their first throttle."
		}
	case len(spent) > 0:
		provider, f.Thin, f.Title = message.AWS, true, "The AWS SDK has used up its retry quota"
		f.Explanation = "Many calls were retried in a short time. Throttling is the usual reason, but no line shows the answers, and timeouts would do the same."
	default:
		provider, f.Title = message.AzureOwn, "The Azure cloud provider's own limiter refuses calls"
		f.Explanation = "These calls never reached Azure: the rate limit in the provider's configuration stopped them."
	}
	deleted := d.all.of(message.NodeDeleted).where(func(c *cell) bool {
		return len(throttled.near(c, related).where(func(t *cell) bool { return t.first.before(c.last) })) > 0
	})
	if len(deleted) > 0 {
		f.Title += ", and a Node was then deleted"
		f.Explanation += fmt.Sprintf(" Right after a throttled call the controller deleted %s as gone from the cloud. It may have taken "+
			"a failed read for a missing machine.", english.Count(deleted.count(), "Node"))
	} else {
		f.noteRetries()
	}
	f.Fixes = d.cloudFixes(provider, scope, throttled, len(deleted) > 0)
	f.Evidence = d.cite(exhibit{throttled.first(), "the first throttled call"}, exhibit{spent.first(), "the SDK stops retrying"},
		exhibit{throttled.last(), "the latest"}, exhibit{deleted.first(), "a Node is deleted"})
	d.findings = append(d.findings, f)
}

// otherServices reports each service's limit apart, since each has its own remedy.
func (d *diagnosis) otherServices() {
	all := d.all.of(message.APIThrottled, message.Unexplained429)
	for n := 1; len(all) > 0; n++ {
		first := all[0]
		same := func(c *cell) bool { return n == maxServices || c.detail == first.detail && c.host == first.host }
		d.otherService(all.where(same))
		all = all.where(func(c *cell) bool { return !same(c) })
	}
}

func (d *diagnosis) otherService(throttled group) {
	service, host, scope := throttled[0].detail, throttled[0].host, scopeOf(throttled)
	f := finding{cells: throttled, rank: rankFailure, Finding: Finding{
		Cause: APIThrottle, Impact: Failure, Title: "Requests are throttled by " + cmp.Or(mask.Text(own(host)), service),
		Explanation: describeThrottles(throttled, scope),
		Evidence:    d.cite(exhibit{throttled.first(), "the first throttled call"}, exhibit{throttled.last(), "the latest"}),
		Fixes:       d.serviceFixes(scope, throttled),
	}}
	switch {
	case service == message.KubeletPulls:
		f.Title = "The kubelet's own pull limit refuses image pulls"
		f.Explanation += " More pulls started on one node than its registryPullQPS allows. The registry never saw them, and client-go isn't involved."
	case service != message.OtherService || host != "":
		f.Explanation += " The apiserver isn't involved, and no Kubernetes QPS setting affects it."
	case scope == nil && len(throttled.of(message.APIThrottled)) == 0:
		f.Title, f.Thin = "A service answers 429 (Too Many Requests)", true
		f.Explanation += " A 429 usually means a rate limit, but no line says so, or names the sender's host."
		f.Fixes = append(f.Fixes, fix("To be sure of the sender and its reason, have the program log the request's URL and the answer's body."))
	default:
		f.Title = "Requests are throttled by a service that the program calls"
	}
	if scope == nil && len(throttled.of(message.APIThrottled)) == 0 {
		for _, c := range throttled.early() {
			if remark := message.Remark(mask.Text(c.quote.text)); remark != "" {
				f.Thin = true
				f.Explanation += ` The 429 comes with the words "` + remark + `". If they give another reason than a rate limit, fix that first.`
				break
			}
		}
	}
	f.noteRetries()
	d.findings = append(d.findings, f)
}

// describeThrottles counts the lines, and repeats what they say of the limit.
func describeThrottles(throttled group, scope *scope) string {
	text := "The log shows a throttled call on " + english.Count(throttled.count(), "line")
	if n := throttled.events(); n > throttled.count() {
		text += ", repeated " + english.Count(n, "time") + " in all"
	}
	text += "." + figures(throttled)
	if scope != nil {
		text += " " + scope.limit
	}
	return text
}

// noteRetries makes a delay of a finding whose every line says that the program tries again.
func (f *finding) noteRetries() {
	if !slices.ContainsFunc(f.cells, func(c *cell) bool { return !message.Retries(c.quote.text) }) {
		f.rank, f.Impact = rankDelay, Delay
		f.Explanation += " The program retries, and none of these lines says that it gave up."
	}
}

// figures repeats the limit and counts from the early line that states the most.
func figures(cells group) string {
	var most []string
	for _, c := range cells.early() {
		if stated := message.Figures(mask.Text(c.quote.text)); len(stated) > len(most) {
			most = stated
		}
	}
	if len(most) == 0 {
		return ""
	}
	return " " + strings.Join(most, " ")
}

// otherReason describes the 429s that give another reason than a rate limit.
func (d *diagnosis) otherReason(f *Finding, foreign group) {
	reason := foreign.detail()
	foreign = foreign.where(func(c *cell) bool { return c.detail == reason })
	f.Title, f.Fixes = "The 429 is about "+reason+", not a rate limit", otherReasonFixes(reason)
	f.Explanation = "Sending more slowly won't help."
	switch reason {
	case message.AzureLock:
		f.Explanation = "Azure answers 429 while another operation is changing the same resource, or its parent. No quota is spent, and sending less won't help."
	case message.Webhook:
		f.Title, f.Thin = "An admission webhook refuses requests with 429", true
		f.Explanation = "A webhook picks its own status and message. The apiserver's flow control isn't involved."
	case message.Standby:
		f.Thin, f.Explanation = true, "Some servers answer a health check with 429 to report their state, as a standby Vault does."
	}
	cited := foreign.first()
	for _, c := range foreign.early() {
		if stated := statedReason(c); stated != "" && reason != message.AzureLock && reason != message.Standby {
			f.Explanation, cited = "The line gives the reason: "+stated+". "+f.Explanation, group{c}
			break
		}
	}
	f.Evidence = d.cite(exhibit{cited, "the 429 and its reason"})
}

// statedReason returns, in quotes, the reason that c gives for its 429, or "".
func statedReason(c *cell) string {
	if stated := message.Reason(mask.Text(c.quote.text)); stated != "" {
		return `"` + stated + `"`
	}
	return ""
}
