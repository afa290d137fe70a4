package proxy

import (
	"fmt"
	"net/http"
	"net/netip"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/headway/headway/metrics"
)

// adminHandler serves health and metrics. It has no way to the cluster.
func (s *Server) adminHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	// A sick cluster doesn't make the proxy unready: a restart would cure nothing.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if s.draining.Err() != nil {
			http.Error(w, "draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(s.opts.Pacer), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /debug/headway", localOnly(metrics.DebugHandler(s.opts.Pacer)))
	mux.Handle("GET /debug/headway/profile", localOnly(metrics.DebugHandler(s.opts.Pacer)))
	return mux
}

// localOnly keeps a page, which may name objects, from the rest of the network. A
// sidecar has to listen there for its probes and for Prometheus.
func localOnly(page http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if peer, err := netip.ParseAddrPort(req.RemoteAddr); err != nil || !peer.Addr().IsLoopback() {
			http.Error(w, "This page is served only over loopback. Use kubectl port-forward, or an SSH tunnel.", http.StatusForbidden)
			return
		}
		page.ServeHTTP(w, req)
	})
}
