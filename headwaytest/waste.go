package headwaytest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/headway/headway"
	"github.com/headway/headway/internal/english"
	"github.com/headway/headway/internal/observe/waste"
	"github.com/headway/headway/kube"
)

// T is the part of [testing.T] that the checks use. Ginkgo's GinkgoT() has it too.
type T interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// FailOnWaste returns a copy of cfg that is watched. When the test ends, it fails if the clients
// that were built from the copy wasted requests or ran a hot loop. The failure names
// each line that did.
//
//	cfg = headwaytest.FailOnWaste(t, cfg)
//
// Each of allowed accepts some waste: a kind such as "repeated_read", an operation such
// as "get secrets", or the end of a file's path, with or without its ":line".
//
// It only watches, so the clients behave as they do with cfg, whether or not the
// program wraps it. The test also fails if no request was seen.
func FailOnWaste(t T, cfg *rest.Config, allowed ...string) *rest.Config {
	t.Helper()
	pacer, _ := headway.New(headway.Policy{}, headway.WithLogger(logr.Discard())) // The zero policy is valid.
	t.Cleanup(func() {
		t.Helper()
		CheckWaste(t, pacer, allowed...)
	})
	watched := *cfg
	// There is no wrapper if HEADWAY is off.
	if watch := kube.Wrap(&rest.Config{Host: cfg.Host, QPS: -1}, kube.WithPacer(pacer), kube.Shadow()).WrapTransport; watch != nil {
		watched.Wrap(func(next http.RoundTripper) http.RoundTripper { return newTap(next, watch) })
	}
	return &watched
}

// CheckWaste is the check of [FailOnWaste], made now, for a Pacer of yours.
func CheckWaste(t T, pacer *headway.Pacer, allowed ...string) {
	t.Helper()
	stats := pacer.Stats()
	if stats.Total.Requests == 0 {
		t.Errorf("headway: can't check for waste, as no request came through. Is HEADWAY off, or do the clients use another config or Pacer?")
	}
	for _, l := range stats.Loops {
		if !allows(allowed, string(waste.HotLoop), l.Operation, l.CallSite) {
			t.Errorf("%s", describeLoop(l))
		}
	}
	for _, w := range stats.Waste {
		if !allows(allowed, w.Kind, w.Operation, w.CallSite) {
			t.Errorf("%s", describeWaste(w))
		}
	}
}

func allows(allowed []string, kind, operation, site string) bool {
	file := site[:max(strings.LastIndexByte(site, ':'), 0)]
	return slices.ContainsFunc(allowed, func(a string) bool {
		return a == kind || a == operation || strings.HasSuffix("/"+site, "/"+a) || strings.HasSuffix("/"+file, "/"+a)
	})
}

func describeWaste(w headway.Waste) string {
	text := fmt.Sprintf("headway: %s: %s (%s) in %s", cmp.Or(w.CallSite, w.Program), english.Count(w.Count, waste.Kind(w.Kind).Noun()), w.Kind, w.Operation)
	if w.OtherCallSite != "" {
		text += ", lost to the write at " + w.OtherCallSite
	}
	return text + "\n" + w.Cure
}

func describeLoop(l headway.Loop) string {
	text := fmt.Sprintf("headway: %s: a hot loop in %s, on %s", cmp.Or(l.CallSite, l.Program), l.Operation, l.Object)
	if l.Spread {
		text += " and other objects"
	}
	if len(l.Fields) > 0 {
		text += "\nfields that keep changing: " + strings.Join(l.Fields, ", ")
	}
	if l.OtherCallSite != "" {
		text += "\nalso written at " + l.OtherCallSite
	}
	if len(l.OtherManagers) > 0 {
		text += "\nother field managers: " + strings.Join(l.OtherManagers, ", ")
	}
	return text
}
