package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
	"github.com/headway/headway/internal/english"
)

// fewRequests is how many it takes to rank senders. An excerpt shows only the victims.
const fewRequests = 10

// Name writes the user and program, and the size of a fleet.
func (c Client) Name() string {
	switch {
	case c.Members > 0:
		return fmt.Sprintf("%s (%s, a fleet of %s)", c.User, cmp.Or(c.Agent, "no agent"), english.Number(c.Members))
	case c.Agent != "":
		return c.User + " (" + c.Agent + ")"
	}
	return c.User
}

// describeLoad says what a server's log shows of the answers, and whose load caused them.
func (a *auditSummary) describeLoad() string {
	all := english.Count(a.Requests, "request")
	text := fmt.Sprintf("It rejected %s of %s", english.Number(a.Rejected), all)
	switch {
	case a.Rejected == 0:
		text = fmt.Sprintf("It answered %s of %s with 504, a timeout", english.Number(a.TimedOut), all)
	case a.TimedOut > 0:
		text += ", and " + english.Number(a.TimedOut) + " more timed out with 504"
	}
	if len(a.Senders) == 0 || len(a.RejectedClients) == 0 {
		return text + "."
	}
	busiest, worst := a.Senders[0], a.RejectedClients[0]
	if len(a.Senders) == 1 && busiest.Members == 0 && busiest.Requests == a.Requests {
		return fmt.Sprintf("%s, all from %s, mostly %s. The server's log has no other client, so it can't show whose load caused that.", text, busiest.Name(), busiest.Mostly)
	}
	if a.Requests < fewRequests {
		return fmt.Sprintf("%s, most often those of %s. That is too little of the server's log to show whose load caused it.", text, worst.Name())
	}
	when := "The"
	if a.Trouble != nil && !a.Trouble.Whole {
		when = "In the " + a.Trouble.String() + ", when the trouble was worst, the"
		if a.stretches == 1 {
			when = "In the time of the trouble, " + a.Trouble.String() + ", the"
		}
	}
	text += fmt.Sprintf(". %s most load came from %s: %s, mostly %s.%s", when, busiest.Name(), english.Count(busiest.Requests, "request"), busiest.Mostly, a.describeRise())
	switch {
	case worst.Rejected == 0:
		return text + fmt.Sprintf(" The most timeouts were those of %s, mostly %s.", worst.Name(), worst.Mostly)
	case worst.Name() == busiest.Name():
		return text + fmt.Sprintf(" It was also rejected most, %s.", english.Count(worst.Rejected, "time"))
	}
	return text + fmt.Sprintf(" The one rejected most was %s, %s.", worst.Name(), english.Count(worst.Rejected, "time"))
}

// describeRise names the sender whose rate rose most in the trouble, if it doubled.
func (a *auditSummary) describeRise() string {
	risen := slices.MaxFunc(a.Senders, func(x, y Client) int { return cmp.Compare(x.PerSecond-x.UsualPerSecond, y.PerSecond-y.UsualPerSecond) })
	if risen.PerSecond <= 2*risen.UsualPerSecond {
		return ""
	}
	rates := fmt.Sprintf("%s a second, against %s at other times.", roughly(risen.PerSecond), roughly(risen.UsualPerSecond))
	if risen == a.Senders[0] {
		return " That is " + rates
	}
	return fmt.Sprintf(" But the load that rose most was that of %s, mostly %s: %s", risen.Name(), risen.Mostly, rates)
}

func roughly(rate float64) string {
	if rate >= 10 {
		return english.Number(int(rate + 0.5))
	}
	return strconv.FormatFloat(rate, 'g', 2, 64)
}

// timeouts reports a server's 504s, unless its 429s already have a finding, which counts them.
func (d *diagnosis) timeouts() {
	const notableShare = 10 // one request in this many
	timedOut := d.all.of(message.TimedOut)
	if n := timedOut.count(); n == 0 || d.audit.Rejected > 0 || n < sustained && n*notableShare < d.audit.Requests {
		return
	}
	f := finding{cells: timedOut, rank: rankSymptom, Finding: Finding{
		Cause: Server429, Impact: Failure, Thin: d.audit.MaxQueueSeconds < longQueue.Seconds(),
		Title: "The apiserver times out requests with 504", Explanation: d.audit.describeLoad(),
		Evidence: d.cite(exhibit{timedOut.first(), "the first timeout"}, exhibit{timedOut.last(), "the latest"}),
		Fixes: append(d.pollingFixes(),
			fix("Check the latency of etcd and of admission webhooks at that time, and the apiserver's CPU and memory."),
			fix("If the busiest client's load explains it, have that client send less at once. `headway top` shows the queues while it happens.")),
	}}
	if f.Thin {
		f.Explanation += " It sent no 429, so this may not be throttling: overload, a slow etcd and a slow webhook all end in timeouts."
	} else {
		f.Explanation += " It sent no 429, but requests waited in its queues for up to " + english.Seconds(d.audit.MaxQueueSeconds) + "."
	}
	d.findings = append(d.findings, f)
}
