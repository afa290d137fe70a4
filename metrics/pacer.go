package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
)

type pacerCollector struct {
	pacer *headway.Pacer
	hosts *vocabulary
	descs []*prometheus.Desc

	limit, inFlight, queueLength, longestWait, paused              *prometheus.Desc
	requests, attempts, retries, rejections, pauses                *prometheus.Desc
	wouldQueue, wouldRetry, queueWait, leaseLatency, queueCapacity *prometheus.Desc
	operationRequests, operationRejections, operationQueueLength   *prometheus.Desc

	wireLatency, waste, hotLoops *prometheus.Desc
}

func newPacerCollector(pacer *headway.Pacer) *pacerCollector {
	c := &pacerCollector{pacer: pacer, hosts: newVocabulary(maxHosts)}
	desc := func(name, help string, labels ...string) *prometheus.Desc {
		c.descs = append(c.descs, newDesc(name, help, labels...))
		return c.descs[len(c.descs)-1]
	}
	c.limit = desc("limit", "Requests that may be in flight.", "host", "lane")
	c.inFlight = desc("in_flight", "Requests that hold a seat.", "host", "lane")
	c.queueLength = desc("queue_length", "Requests that wait to be sent, or sent again.", "host", "lane")
	c.longestWait = desc("queue_longest_wait_seconds", "How long the oldest waiting request has been held back.", "host", "lane")
	c.paused = desc("paused_operations", "Operations that are paused now.", "host", "lane")
	c.queueCapacity = desc("queue_capacity", "Requests that may wait in all: the policy's maxQueue.")

	c.requests = desc("requests_total", "Requests that have ended.", "class", "outcome")
	c.attempts = desc("attempts_total", "Attempts sent, retries included.", "class")
	c.retries = desc("retries_total", "Attempts after a request's first.", "class")
	c.rejections = desc("rejections_total", "Attempts that the server turned away for load.", "class")
	c.pauses = desc("pauses_total", "Pauses that began.", "class")
	c.queueWait = desc("queue_wait_seconds", "How long ended requests were held back, between retries too.", "class")
	c.leaseLatency = desc("lease_latency_seconds", "How long requests for a leader's lease took, with waits and retries.")
	c.wouldQueue = desc("shadow_would_queue_total", "Requests that would have waited, in shadow mode.", "class")
	c.wouldRetry = desc("shadow_would_retry_total", "Answers that would have been retried, in shadow mode.", "class")

	c.operationRequests = desc("operation_requests_total", "Requests that began.", "operation")
	c.operationRejections = desc("operation_rejections_total", "Attempts that the server turned away for load.", "operation")
	c.operationQueueLength = desc("operation_queue_length", "Requests that wait to be sent, or sent again.", "operation")
	c.wireLatency = desc("wire_latency_seconds", "How long the server took to answer each attempt.", "operation")
	c.waste = desc("waste_total", "Kubernetes requests that were of no use.", "operation", "kind")
	c.hotLoops = desc("hot_loops_total", "Hot loops that were found.")
	return c
}

func (c *pacerCollector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		ch <- desc
	}
}

func (c *pacerCollector) Collect(ch chan<- prometheus.Metric) {
	s := c.pacer.Stats()
	ch <- gauge(c.queueCapacity, float64(c.pacer.Policy().MaxQueue))
	ch <- histogram(c.leaseLatency, s.LeaseLatency)
	for class, n := range s.Classes {
		c.collectClass(ch, string(class), n)
		ch <- histogram(c.queueWait, s.Waits[class], string(class))
	}
	c.collectLanes(ch, s.Lanes)
	c.collectOperations(ch, &s)
	collectWaste(ch, c.waste, s.Waste)
	ch <- counter(c.hotLoops, s.LoopsFound)
}

func (c *pacerCollector) collectClass(ch chan<- prometheus.Metric, class string, n headway.Counts) {
	ch <- counter(c.requests, n.Served, class, "served")
	ch <- counter(c.requests, n.Failed, class, "failed")
	ch <- counter(c.requests, n.Throttled, class, "throttled")
	ch <- counter(c.requests, n.Shed, class, "shed")
	ch <- counter(c.requests, n.Canceled, class, "canceled")
	ch <- counter(c.requests, n.Superseded, class, "superseded")
	ch <- counter(c.attempts, n.Sent, class)
	ch <- counter(c.retries, n.Retries, class)
	ch <- counter(c.rejections, n.Rejected, class)
	ch <- counter(c.pauses, n.Pauses, class)
	ch <- counter(c.wouldQueue, n.WouldQueue, class)
	ch <- counter(c.wouldRetry, n.WouldRetry, class)
}

func (c *pacerCollector) collectLanes(ch chan<- prometheus.Metric, lanes []headway.LaneStats) {
	type key struct{ host, lane string }
	type sum struct {
		limit, inFlight, waiting, paused int
		longest                          time.Duration
	}
	sums := map[key]sum{}
	for _, l := range lanes {
		k := key{c.hosts.label(hostName(l.Host)), laneName(l.Class)}
		s := sums[k]
		s.limit += l.Limit
		s.inFlight += l.InFlight
		s.waiting += l.Waiting
		for _, op := range l.Operations {
			s.longest = max(s.longest, op.LongestWait)
			if !op.PausedUntil.IsZero() {
				s.paused++
			}
		}
		sums[k] = s
	}
	for k, s := range sums {
		ch <- gauge(c.limit, float64(s.limit), k.host, k.lane)
		ch <- gauge(c.inFlight, float64(s.inFlight), k.host, k.lane)
		ch <- gauge(c.queueLength, float64(s.waiting), k.host, k.lane)
		ch <- gauge(c.longestWait, s.longest.Seconds(), k.host, k.lane)
		ch <- gauge(c.paused, float64(s.paused), k.host, k.lane)
	}
}

// collectOperations takes its labels from Stats.Operations, which is bounded and
// never forgets a name.
func (c *pacerCollector) collectOperations(ch chan<- prometheus.Metric, stats *headway.Stats) {
	waiting := map[string]int{}
	for _, l := range stats.Lanes {
		for _, op := range l.Operations {
			if _, counted := stats.Operations[op.Name]; !counted {
				op.Name = other
			}
			waiting[op.Name] += op.Waiting
		}
	}
	type sum struct {
		requests, rejections uint64
		waiting              int
		wire                 headway.Histogram
	}
	sums := map[string]sum{}
	for name, n := range stats.Operations {
		label := clean(name, maxLabel)
		s := sums[label]
		sums[label] = sum{s.requests + n.Requests, s.rejections + n.Rejected, s.waiting + waiting[name], merged(s.wire, stats.Wire[name])}
	}
	for label, s := range sums {
		ch <- counter(c.operationRequests, s.requests, label)
		ch <- counter(c.operationRejections, s.rejections, label)
		ch <- gauge(c.operationQueueLength, float64(s.waiting), label)
		ch <- histogram(c.wireLatency, s.wire, label)
	}
}

// merged returns the sum of two histograms, in b's map.
func merged(a, b headway.Histogram) headway.Histogram {
	for bound, n := range a.AtMost {
		b.AtMost[bound] += n
	}
	return headway.Histogram{Count: a.Count + b.Count, Seconds: a.Seconds + b.Seconds, AtMost: b.AtMost}
}

func laneName(class headway.Class) string {
	if class == headway.Critical {
		return "critical"
	}
	return "main"
}
