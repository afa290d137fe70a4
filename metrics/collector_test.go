package metrics_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
	"github.com/headway/headway/metrics"
)

// scraper returns a function that gathers each series by a key such as
// "headway_limit|host|lane". A histogram gives its count.
func scraper(t *testing.T, c prometheus.Collector) func() map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(c))
	return func() map[string]float64 {
		families, err := registry.Gather()
		must(t, err)
		series := map[string]float64{}
		for _, f := range families {
			for _, m := range f.GetMetric() {
				key := f.GetName()
				for _, label := range m.GetLabel() {
					key += "|" + label.GetValue()
				}
				series[key] = m.GetCounter().GetValue() + m.GetGauge().GetValue() + float64(m.GetHistogram().GetSampleCount())
			}
		}
		return series
	}
}

func TestMetricsSayWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(t, headway.Rule{MaxInFlight: 1})
		must(t, p.Do(t.Context(), lease, serve))
		for range 3 {
			go func() { _ = p.Do(t.Context(), patch, after(time.Minute, headway.Answer{})) }()
		}
		go func() { _ = p.Do(t.Context(), vms, after(0, spent(10*time.Minute))) }()
		time.Sleep(7 * time.Second)

		got := scraper(t, metrics.NewCollector(p, extras()...))()
		for key, want := range map[string]float64{
			"in_flight|10.96.0.1:443|main": 1, "queue_length|10.96.0.1:443|main": 2,
			"queue_longest_wait_seconds|10.96.0.1:443|main": 7, "operation_queue_length|patch nodeclaims.karpenter.sh": 2,
			"paused_operations|cloud.example|main": 1, "pauses_total|normal": 1, "rejections_total|normal": 1,
			"requests_total|critical|served": 1, "requests_total|normal|throttled": 1, "requests_total|normal|shed": 0,
			"attempts_total|normal": 2, "queue_wait_seconds|critical": 1, "lease_latency_seconds": 1,
			"wire_latency_seconds|update leases.coordination.k8s.io": 1, "wire_latency_seconds|patch nodeclaims.karpenter.sh": 0,
			"cache_age_seconds|vms": 42, "cache_listed|disks": 0, "guard_refusals_total|grace": 3,
		} {
			if value, ok := got["headway_"+key]; !ok || value != want {
				t.Errorf("%s = %v (present: %v), want %v", key, value, ok, want)
			}
		}
		time.Sleep(3 * time.Minute)
	})
}

func TestLabelsStayBoundedAndCountersRise(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, guard := newPacer(t), refusals{}
		scrape := scraper(t, metrics.NewCollector(p, metrics.WithGuard(guard), metrics.WithCache("\xff", age(1))))
		seen := map[string]float64{}
		for round := range 4 {
			for i := range 200 {
				id := fmt.Sprint(round, "-", i)
				// The last two become equal labels when they are cleaned.
				name := []string{id, "\xff\n" + id, strings.Repeat("é", 300) + id, string([]byte{0x80 + byte(i/4)})}[i%4]
				must(t, p.Do(t.Context(), headway.Request{Host: name, Verb: "get", Resource: name}, serve))
				guard[name]++
			}
			now, requests := scrape(), 0.0
			for key, was := range seen {
				if strings.Contains(key, "_total") && now[key] < was {
					t.Errorf("%s fell from %v to %v", key, was, now[key])
				}
			}
			for key, value := range now {
				if seen[key] = value; len(key) > 200 {
					t.Errorf("a label is too long: %s", key)
				}
				if strings.HasPrefix(key, "headway_operation_requests_total") {
					requests += value
				}
			}
			if want := float64(200 * (round + 1)); requests != want {
				t.Errorf("the operations add up to %v requests, want %v", requests, want)
			}
			time.Sleep(time.Hour) // the Pacer forgets these hosts
		}
		if most := 42 + 33*10 + 257*4 + 17 + 2; len(seen) > most {
			t.Errorf("%d series in all, want at most %d", len(seen), most)
		}
	})
}

func TestCachesRegisterWithoutAPacer(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(metrics.NewCollector(newPacer(t), metrics.WithCache("a", age(1)))))
	must(t, registry.Register(metrics.NewCollector(nil, metrics.WithCache("b", age(1)), metrics.WithGuard(nil))))
	_, err := registry.Gather()
	must(t, err)
}

func TestDocsAndDeployNameRealMetrics(t *testing.T) {
	p := newPacer(t)
	conflict(t, p, patch)
	registry := prometheus.NewPedanticRegistry()
	must(t, registry.Register(metrics.NewCollector(p, extras()...)))
	families, err := registry.Gather()
	must(t, err)
	doc, err := os.ReadFile("../docs/metrics.md")
	must(t, err)

	exists := map[string]bool{}
	for _, f := range families {
		exists[f.GetName()] = true
		for _, series := range []string{"_bucket", "_sum", "_count"} {
			exists[f.GetName()+series] = f.GetMetric()[0].GetHistogram() != nil
		}
		var labels []string
		for _, label := range f.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		row := fmt.Sprintf("- `%s{%s}`, %s: %s", f.GetName(), strings.Join(labels, ","), strings.ToLower(f.GetType().String()), f.GetHelp())
		row = strings.Replace(row, "{}", "", 1)
		if !strings.Contains(string(doc), row) {
			t.Errorf("docs/metrics.md lacks:\n%s", row)
		}
	}
	for _, path := range []string{"../docs/metrics.md", "../deploy/components/alerts/prometheusrule.yaml", "../deploy/components/dashboard/dashboard.json"} {
		file, err := os.ReadFile(path)
		must(t, err)
		for _, name := range regexp.MustCompile(`headway_\w+`).FindAllString(string(file), -1) {
			if !exists[name] {
				t.Errorf("%s names %s, which doesn't exist", path, name)
			}
		}
		for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(file), -1) {
			if !strings.Contains(string(doc), alert[1]) {
				t.Errorf("docs/metrics.md lacks the alert %s", alert[1])
			}
		}
	}
}
