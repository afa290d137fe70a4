package explain

import (
	"fmt"

	"github.com/headway/headway/internal/explain/message"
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

func deadlineFixes() []Fix {
	return []Fix{
		fix(raiseQPS),
		fix("Run fewer workers, or give each call longer: the wait is about the number of waiting calls divided by QPS."),
		fix(sendLess), wrapFix(),
	}
}

func starvedFixes() []Fix {
	return []Fix{
		fix("Give leader election a client of its own, from a copy of the `rest.Config` with `RateLimiter = nil`. " +
			"In controller-runtime that is `LeaderElectionConfig`."),
		fix(raiseQPS),
		headwayFix("`cfg = kube.Wrap(cfg)` gives lease renewals a lane of their own, ahead of bulk work."),
	}
}

func lostLeaseFixes(detail string) []Fix {
	first := "Check whether the process was paused or short of CPU then: its CPU limit, the node's load, a live migration."
	switch detail {
	case message.Network:
		first = "Check the path to the apiserver at that time: its restarts, the load balancer before it, the node's network."
	case message.Etcd:
		first = "Check etcd at that time: disk latency, leader changes, defragmentation and backups."
	case message.Slow, message.ServerErr:
		first = "Check the apiserver's latency and restarts at that time, and the network on the way to it."
	case message.Denied:
		return []Fix{fix("Check the program's credentials, and that its role allows get, create and update on the lease.")}
	}
	return []Fix{
		fix(first),
		fix("To ride out short outages, raise the lease duration and the renew deadline together. Failover then takes that much longer."),
	}
}

func canceledFixes() []Fix {
	return []Fix{
		fix("Find what cancelled the context: a signal, a failed sibling in an errgroup, or a `cancel()` that ran too early. " +
			"The lines just before the error usually say. Raising QPS won't help."),
	}
}

func timeoutFixes() []Fix {
	return []Fix{
		fix("Find what the program was waiting for. With `helm --wait`, look at the pods that never became ready."),
		fix("If it only needed longer, raise the caller's timeout. Raising QPS won't help."),
	}
}

func discoveryFixes() []Fix {
	return []Fix{
		fix("Upgrade the tool. With client-go 0.27 or later and a cluster as new, discovery takes two requests however many groups there are."),
		fix("Raise the burst above the number of API group versions, which `kubectl api-versions` lists. Helm has `--burst-limit`."),
		fix("Keep the discovery cache between runs (`~/.kube/cache` in CI), and remove CRDs that nothing uses."),
	}
}

func rejectionFixes(detail string) []Fix {
	switch detail {
	case message.CacheWarming:
		return []Fix{
			fix("If it ends within a minute or so, change nothing: informers retry by themselves."),
			fix("If it goes on, look in the apiserver's log for why that resource can't be listed. A failing conversion webhook is a common reason."),
		}
	case message.ShuttingDown:
		return []Fix{fix("If the restart was planned, change nothing. Otherwise find out why the apiserver stopped, and check that its load balancer drops it in time.")}
	}
	return []Fix{
		fix("Find the priority level that is full, in the apiserver's `apiserver_flowcontrol_rejected_requests_total`, and who fills it, in its audit log."),
		fix("Have that client send less at once, or give it a FlowSchema and a priority level of its own."),
		headwayFix("`cfg = kube.Wrap(cfg)`, or `headway run` for a tool that you can't rebuild, keeps the requests in flight under what the server accepts."),
	}
}

func rejectedLeaseFixes() []Fix {
	return []Fix{fix("Check that a FlowSchema sends this program's lease calls to the `leader-election` priority level. By default only those from kube-system go there.")}
}

func (d *diagnosis) pollingFixes() []Fix {
	if d.audit == nil || len(d.audit.Polling) == 0 {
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

func cloudFixes(provider string, nodeDeleted bool) []Fix {
	if provider == message.AzureOwn {
		return []Fix{fix("Raise `cloudProviderRateLimitQPS` and `cloudProviderRateLimitBucket` in the provider's configuration, within the subscription's quota.")}
	}
	var fixes []Fix
	if nodeDeleted {
		fixes = append(fixes, fix("Check whether the deleted Node's machine still exists. If it does, restart its kubelet to register it again."))
	}
	fixes = append(fixes, fix("Call less: lengthen sync intervals and cache lifetimes, run fewer workers, and list once instead of reading each item."))
	switch provider {
	case message.AWS:
		fixes = append(fixes,
			fix("Find who uses the quota in CloudTrail, and ask AWS to raise it. `AWS_RETRY_MODE=adaptive` makes the SDK slow down by itself."),
			headwayFix("the `awssdk` module learns the rate that AWS accepts, and `quota` shares it between processes."))
	case message.Azure:
		fixes = append(fixes,
			fix("Wait out `Retry-After`, since rejected calls count too, and spread large clusters over subscriptions."),
			headwayFix("the `azure` module paces calls by Azure's remaining-count headers, and `quota` shares the budget between processes."))
	default:
		fixes = append(fixes, fix("Ask the provider for a higher quota."),
			headwayFix("the `httpclient` package learns the rate that an HTTP API accepts."))
	}
	if nodeDeleted {
		fixes = append(fixes, headwayFix("the `nodeguard` module keeps a throttled read from deleting a Node."))
	}
	return fixes
}
