package explain

import (
	"fmt"
	"slices"

	"github.com/headway/headway/cmd/headway/internal/explain/message"
)

// Each list starts with what needs no Headway.

const (
	raiseQPS = "Raise `QPS` and `Burst` in the `rest.Config` (often the flags `--kube-api-qps` and `--kube-api-burst`). " +
		"`QPS = -1` turns the limiter off, and leaves the limit to the server's flow control."
	sendLess = "Send less: read from an informer's cache, and skip writes that change nothing."
)

func fix(text string) Fix { return Fix{Text: text} }

func headwayFix(text string) Fix { return Fix{Text: text, NeedsHeadway: true} }

func wrapFix() Fix {
	return headwayFix("`cfg = kube.Wrap(cfg)`, with `QPS` and `RateLimiter` unset, replaces the fixed rate with one that it finds from the server's answers.")
}

func throttleFixes() []Fix { return []Fix{fix(raiseQPS), fix(sendLess), wrapFix()} }

func (d *diagnosis) deadlineFixes(errs group) []Fix {
	switch {
	case errs.anyLine(message.FromHelm):
		return []Fix{
			fix("Raise Helm's own limit, with `--qps` and `--burst-limit`, or the QPS setting of the program that runs it."),
			fix("Give it a longer timeout, or less to do at once."),
		}
	case d.finder.Speaker(errs[0].quote.text) == message.OtherProgram:
		return []Fix{
			fix("Raise the QPS and burst of the program that returned the error. Its flags are often `--kube-api-qps` and `--kube-api-burst`."),
			fix("Give it a longer timeout, or less to do at once."),
		}
	}
	return []Fix{
		fix(raiseQPS),
		fix("Run fewer workers, or give each call longer: the wait is about the number of waiting calls divided by QPS."),
		fix(sendLess), wrapFix(),
	}
}

// starvedFixes is for lease calls that wait behind other work or, with many Leases, behind each other.
func starvedFixes(leases int) []Fix {
	if leases > 0 {
		return []Fix{
			fix("Raise the QPS and burst of the client that renews them, to above the number of Leases divided by the seconds between renewals."),
			fix("Or send less: lengthen the lease duration, the renew deadline and the retry period together, or use fewer Leases."),
		}
	}
	return []Fix{
		fix("Give leader election a client of its own, from a copy of the `rest.Config` with `RateLimiter = nil`. " +
			"In controller-runtime that is `LeaderElectionConfig`."),
		fix(raiseQPS),
		headwayFix("`cfg = kube.Wrap(cfg)` gives lease renewals a lane of their own, ahead of bulk work."),
	}
}

func lostLeaseFixes(detail string) []Fix {
	const findOut = "Find out whether the server queued or rejected the renewal: give `headway explain` this log together with the apiserver's " +
		"audit log or its saved `/metrics`, or run `headway top` under the same load."
	var fixes []Fix
	switch detail {
	case message.Network:
		fixes = []Fix{fix("Check the path to the apiserver at that time: its restarts, the load balancer before it, the node's network.")}
	case message.Etcd:
		fixes = []Fix{fix("Check etcd at that time: disk latency, leader changes, defragmentation and backups.")}
	case message.ServerErr:
		fixes = []Fix{fix("Check the apiserver's log and restarts at that time.")}
	case message.Denied:
		return []Fix{fix("Check the program's credentials, and that its role allows get, create and update on the lease.")}
	case message.Slow:
		fixes = []Fix{fix(findOut), fix("If it didn't, check the latency of the apiserver and etcd at that time, and the network on the way.")}
	default:
		fixes = []Fix{fix("Check whether the process was paused or short of CPU then: its CPU limit, the node's load, a live migration."), fix(findOut)}
	}
	return append(fixes, fix("To ride out short outages, raise the lease duration and the renew deadline together. Failover then takes that much longer."))
}

func canceledFixes() []Fix {
	return []Fix{
		fix("Find what cancelled the context: a signal, a failed sibling in an errgroup, or a `cancel()` that ran too early. " +
			"The lines just before the error usually say. Raising QPS won't help."),
	}
}

// timeoutFixes rules out the limiter only if nothing points to it.
func timeoutFixes(errs group, maybeLimiter bool) []Fix {
	find := "Find what the program was waiting for."
	if errs.anyLine(message.FromHelm) {
		find += " With `helm --wait`, look at the pods that never became ready."
	}
	if maybeLimiter {
		return []Fix{fix(find), fix("If it only needed longer, raise the caller's timeout. If all was ready in time, look for waits with `-v=3`, and raise QPS if there are any.")}
	}
	return []Fix{fix(find), fix("If it only needed longer, raise the caller's timeout. Raising QPS won't help.")}
}

func discoveryFixes() []Fix {
	return []Fix{
		fix("Upgrade the tool. With client-go 0.27 or later and a cluster as new, discovery takes two requests however many groups there are."),
		fix("Raise the burst above the number of API group versions, which `kubectl api-versions` lists. Helm has `--burst-limit`."),
		fix("Keep the discovery cache between runs (`~/.kube/cache` in CI), and remove CRDs that nothing uses."),
	}
}

func pacingFixes() []Fix {
	return []Fix{
		fix("See what each operation waits for, on Headway's debug page. If it is a configured rate, such as `QPS` or a policy's rule, raise or remove that."),
		fix("If the server is the limit, `headway top` shows why. Sending less, or running fewer workers, then shortens the waits."),
	}
}

// inGo reports whether the reader can act on Go code: whether these lines come
// from a Go program that isn't a command-line tool.
func (d *diagnosis) inGo(cells group) bool {
	found := false
	for _, c := range cells {
		switch d.finder.Speaker(c.quote.text) {
		case message.OtherProgram:
			return false
		case message.GoProgram:
			found = true
		default:
			found = found || c.kind == message.Retried || c.kind == message.RetriedUnclear
		}
	}
	return found
}

// informersRetry reports whether only informers were rejected, in a program that lived on.
func (d *diagnosis) informersRetry(rejected group) bool {
	return len(d.all.of(message.Exit)) == 0 && !slices.ContainsFunc(rejected, func(c *cell) bool {
		return c.kind != message.Retried && !d.finder.FromInformer(c.quote.text)
	})
}

func (d *diagnosis) rejectionFixes(detail string, rejected group) []Fix {
	const findTheClient = "Run `headway top` while it happens. It names the priority level that is full, and who fills it."
	var fixes []Fix
	switch detail {
	case message.CacheWarming:
		broken := fix("If it goes on, look in the apiserver's log for why that resource can't be listed. A failing conversion webhook is a common reason.")
		if d.informersRetry(rejected) {
			return []Fix{fix("If it ends within a minute or so, change nothing: informers retry by themselves."), broken}
		}
		return append([]Fix{
			fix("Have the program wait for `Retry-After` and try again, rather than fail, or upgrade its client library. Until then, start it again once the cache is warm."),
			broken,
		}, d.headwayFixes(rejected, "retries these calls for it")...)
	case message.ShuttingDown:
		return []Fix{fix("If the restart was planned, change nothing. Otherwise find out why the apiserver stopped, and check that its load balancer drops it in time.")}
	case message.EventLimit:
		return []Fix{
			fix("Record fewer Events: none for a sync that changed nothing."),
			fix("If they are all needed, raise `qps` and `burst` for that limit's type in the plugin's admission configuration."),
		}
	case message.EtcdBusy:
		fixes = []Fix{
			fix("Check etcd's disk latency and database size, or ask the provider of a managed cluster to."),
			fix("Find who writes most, with `headway top` or in the audit log, and have that client write less at once."),
		}
	default:
		const lessOrApart = " send less at once, or give it a FlowSchema and a priority level of its own: `headway top --print fence` prints them."
		if d.audit.Audit != nil && d.audit.Requests >= fewRequests && len(d.audit.Senders) > 1 {
			fixes = []Fix{fix("Have the client that sent the load" + lessOrApart)}
		} else {
			fixes = []Fix{fix(findTheClient + " The apiserver's audit log shows that afterwards."), fix("Have that client" + lessOrApart)}
		}
	}
	return append(fixes, d.headwayFixes(rejected, "keeps a client's requests in flight under what the server accepts")...)
}

// headwayFixes offers the library to a Go program and the proxy to any other,
// and nothing to one that already uses Headway.
func (d *diagnosis) headwayFixes(cells group, effect string) []Fix {
	switch {
	case len(cells.of(message.HeldAfter429)) > 0:
		return nil
	case d.inGo(cells):
		return []Fix{headwayFix("`cfg = kube.Wrap(cfg)`, or `headway run` if you can't rebuild the program, " + effect + ".")}
	}
	return []Fix{headwayFix("`headway run -- COMMAND`, or `headway proxy` as a sidecar, " + effect + ". It needs no change to the program.")}
}

func rejectedLeaseFix() Fix {
	return fix("Check that a FlowSchema sends this program's lease calls to the `leader-election` priority level. " +
		"By default only those from kube-system go there; `headway top --print lease` prints one.")
}

func (d *diagnosis) pollingFixes() []Fix {
	if d.audit.Audit == nil || len(d.audit.Polling) == 0 {
		return nil
	}
	p := d.audit.Polling[0]
	return []Fix{fix(fmt.Sprintf("%s repeats %s. An informer would read once, and then watch for changes.", p.User, p.Operation))}
}

func evictionFixes() []Fix {
	return []Fix{
		fix("Run `kubectl get pdb -A`, and look for a budget that allows 0 disruptions."),
		fix("Make its other pods healthy, or add a replica. With `maxUnavailable: 0`, or `minAvailable` equal to the replicas, it can never allow an eviction."),
		fix("If the pod to evict is itself unhealthy, set `unhealthyPodEvictionPolicy: AlwaysAllow` in the budget."),
	}
}
