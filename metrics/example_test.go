package metrics_test

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/headway/headway"
	"github.com/headway/headway/metrics"
)

func ExampleNewCollector() {
	pacer, err := headway.New(headway.Policy{})
	if err != nil {
		log.Fatal(err)
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(pacer))

	families, err := registry.Gather()
	fmt.Println(families[0].GetName(), err)
	// Output: headway_attempts_total <nil>
}

func ExampleNewCollector_severalPacers() {
	cluster, _ := headway.New(headway.Policy{})
	cloud, _ := headway.New(headway.Policy{})
	registry := prometheus.NewRegistry()
	for name, pacer := range map[string]*headway.Pacer{"cluster": cluster, "cloud": cloud} {
		prometheus.WrapRegistererWith(prometheus.Labels{"pacer": name}, registry).MustRegister(metrics.NewCollector(pacer))
	}

	_, err := registry.Gather()
	fmt.Println(err)
	// Output: <nil>
}

func ExampleDebugHandler() {
	pacer, err := headway.New(headway.Policy{})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/debug/headway", metrics.DebugHandler(pacer))
	mux.Handle("/debug/headway/profile", metrics.DebugHandler(pacer))

	answer := httptest.NewRecorder()
	mux.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/debug/headway?format=json", nil))
	var report struct{ Verdict struct{ Headline string } }
	err = json.Unmarshal(answer.Body.Bytes(), &report)
	fmt.Println(report.Verdict.Headline, err)
	// Output: No request has passed through this Pacer <nil>
}
