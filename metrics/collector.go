package metrics

import (
	"maps"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
)

// NewCollector returns the metrics of a Pacer, for any Prometheus registry:
//
//	registry.MustRegister(metrics.NewCollector(pacer))
//
// To put several Pacers in one registry, give each a label with
// [prometheus.WrapRegistererWith]. With a nil Pacer it reports only the options.
//
// Labels are bounded: past 32 hosts and 256 operations, the rest add up as "other".
func NewCollector(pacer *headway.Pacer, opts ...Option) prometheus.Collector {
	var all collectors
	if pacer != nil {
		all = append(all, newPacerCollector(pacer))
	}
	s := newSources(opts)
	for name, age := range s.caches {
		all = append(all, newCacheCollector(name, age))
	}
	if len(s.guards) > 0 {
		all = append(all, &guardCollector{
			sources: s, reasons: newVocabulary(maxReasons),
			refusals: newDesc("guard_refusals_total", "Times that the guard kept a Node from being deleted.", "reason"),
		})
	}
	return all
}

type collectors []prometheus.Collector

func (all collectors) Describe(ch chan<- *prometheus.Desc) {
	for _, c := range all {
		c.Describe(ch)
	}
}

func (all collectors) Collect(ch chan<- prometheus.Metric) {
	for _, c := range all {
		c.Collect(ch)
	}
}

type guardCollector struct {
	sources  sources
	reasons  *vocabulary
	refusals *prometheus.Desc
}

func (c *guardCollector) Describe(ch chan<- *prometheus.Desc) { ch <- c.refusals }

func (c *guardCollector) Collect(ch chan<- prometheus.Metric) {
	refusals, sums := c.sources.refusals(), map[string]uint64{}
	for _, reason := range slices.Sorted(maps.Keys(refusals)) {
		sums[c.reasons.label(reason)] += refusals[reason]
	}
	for reason, n := range sums {
		ch <- counter(c.refusals, n, reason)
	}
}

type cacheCollector struct {
	read        ageFunc
	age, listed *prometheus.Desc
}

// newCacheCollector makes the name a constant label, so that caches can be
// registered one at a time.
func newCacheCollector(name string, read ageFunc) *cacheCollector {
	labels := prometheus.Labels{"cache": name}
	return &cacheCollector{
		read:   read,
		age:    prometheus.NewDesc(prefix+"cache_age_seconds", "Time since the latest complete listing began.", nil, labels),
		listed: prometheus.NewDesc(prefix+"cache_listed", "1 once the cache has had a complete listing, else 0.", nil, labels),
	}
}

func (c *cacheCollector) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.age
	ch <- c.listed
}

func (c *cacheCollector) Collect(ch chan<- prometheus.Metric) {
	age, listed := c.read()
	if !listed {
		ch <- gauge(c.listed, 0)
		return
	}
	ch <- gauge(c.listed, 1)
	ch <- gauge(c.age, age.Seconds())
}

const prefix = "headway_"

func newDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, labels, nil)
}

func counter(desc *prometheus.Desc, n uint64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func histogram(desc *prometheus.Desc, h headway.Histogram, labels ...string) prometheus.Metric {
	buckets := make(map[float64]uint64, len(h.AtMost))
	for bound, n := range h.AtMost {
		buckets[bound.Seconds()] = n
	}
	return prometheus.MustNewConstHistogram(desc, h.Count, h.Seconds, buckets, labels...)
}
