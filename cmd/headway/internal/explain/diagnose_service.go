package explain

import (
	"fmt"
	"strings"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/cmd/headway/internal/mask"
	"github.com/headway/headway/internal/english"
)

func (d *diagnosis) cloud() {
	throttled := d.all.of(message.CloudThrottled)
	if len(throttled) == 0 {
		return
	}
	// These two are the client's own refusals, not answers from the cloud.
	answers := throttled.where(func(c *cell) bool { return c.detail != message.AWSRetries && c.detail != message.AzureOwn })
	spent := throttled.where(func(c *cell) bool { return c.detail == message.AWSRetries })
	f := Finding{Cause: CloudThrottle, Impact: Failure}
	provider := answers.detail()
	switch {
	case provider != "":
		f.Title = "Requests are throttled by " + provider
		f.Explanation = fmt.Sprintf("The log shows a throttled cloud call on %s.%s The quota is shared by everything in the account, "+
			"subscription or project, so another program may be using it up. No Kubernetes QPS setting affects it.", english.Count(answers.count(), "line"), figures(answers))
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
	}
	f.Fixes = d.cloudFixes(provider, throttled, len(deleted) > 0)
	f.Evidence = d.cite(exhibit{throttled.first(), "the first throttled call"}, exhibit{spent.first(), "the SDK stops retrying"},
		exhibit{throttled.last(), "the latest"}, exhibit{deleted.first(), "a Node is deleted"})
	d.findings = append(d.findings, finding{f, rankFailure, throttled})
}

// otherServices reports each service's limit apart, since each has its own remedy.
func (d *diagnosis) otherServices() {
	all := d.all.of(message.APIThrottled)
	for len(all) > 0 {
		service := all[0].detail
		throttled := all.where(func(c *cell) bool { return c.detail == service })
		all = all.where(func(c *cell) bool { return c.detail != service })
		f := Finding{
			Cause: APIThrottle, Impact: Failure, Title: "Requests are throttled by " + service,
			Explanation: fmt.Sprintf("The log shows a throttled call on %s.%s", english.Count(throttled.count(), "line"), figures(throttled)),
			Evidence:    d.cite(exhibit{throttled.first(), "the first throttled call"}, exhibit{throttled.last(), "the latest"}),
			Fixes:       d.serviceFixes(service, throttled),
		}
		if service == message.KubeletPulls {
			f.Title = "The kubelet's own pull limit refuses image pulls"
			f.Explanation += " More pulls started on one node than its registryPullQPS allows. The registry never saw them, and client-go isn't involved."
		} else {
			f.Explanation += " The apiserver isn't involved, and no Kubernetes QPS setting affects it."
		}
		d.findings = append(d.findings, finding{f, rankFailure, throttled})
	}
}

// figures repeats the limit and counts from the early line that states the most.
func figures(cells group) string {
	const searched = 50
	var most []string
	for _, c := range cells[:min(len(cells), searched)] {
		if stated := message.Figures(mask.Text(c.quote.text)); len(stated) > len(most) {
			most = stated
		}
	}
	if len(most) == 0 {
		return ""
	}
	return " " + strings.Join(most, " ")
}
