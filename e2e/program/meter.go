package program

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/headway/headway/e2e/scenario"
)

// A meter counts the operator's requests, in the same way for every client.
type meter struct {
	paths request.RequestInfoFactory

	mu         sync.Mutex
	operations map[string]operation
	failed     int
	renewed    time.Time // zero until the lease is acquired
	longestGap time.Duration
}

type operation struct {
	requests, conflicts, rejected int
	onWire                        time.Duration
}

func newMeter() *meter {
	return &meter{
		paths:      request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")},
		operations: map[string]operation{},
	}
}

// An observer reports each exchange that passes through it.
type observer struct {
	next http.RoundTripper
	saw  func(req *http.Request, status int, took time.Duration)
}

func (o observer) RoundTrip(req *http.Request) (*http.Response, error) {
	start, status := time.Now(), 0
	resp, err := o.next.RoundTrip(req)
	if err == nil {
		status = resp.StatusCode
	}
	o.saw(req, status, time.Since(start))
	return resp, err
}

func (o observer) WrappedRoundTripper() http.RoundTripper { return o.next }

// onWire goes beneath Headway, and sees each attempt.
func (m *meter) onWire(next http.RoundTripper) http.RoundTripper {
	return observer{next, func(req *http.Request, status int, took time.Duration) {
		name := "discovery"
		if info, err := m.paths.NewRequestInfo(req); err == nil && info.IsResourceRequest {
			name = info.Verb + " " + path.Join(info.Resource, info.Subresource)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		op := m.operations[name]
		op.requests++
		op.onWire += took
		switch status {
		case http.StatusConflict:
			op.conflicts++
		case http.StatusTooManyRequests:
			op.rejected++
		case http.StatusOK, http.StatusCreated:
			if name == "create leases" || name == "update leases" {
				m.longestGap, m.renewed = m.longestGapLocked(), time.Now()
			}
		}
		m.operations[name] = op
	}}
}

// Increment is client-go's result metric, so it sees above Headway what the caller
// does. code is a status, or "<error>".
func (m *meter) Increment(ctx context.Context, code, _, _ string) {
	withdrawn := errors.Is(ctx.Err(), context.Canceled)
	if code == "<error>" && !withdrawn || strings.HasPrefix(code, "5") {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.failed++
	}
}

// longestGapLocked includes the gap that is still open.
func (m *meter) longestGapLocked() time.Duration {
	if m.renewed.IsZero() {
		return 0
	}
	return max(m.longestGap, time.Since(m.renewed))
}

func (m *meter) traffic() scenario.Traffic {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := scenario.Traffic{Failed: m.failed, LongestGap: m.longestGapLocked().Seconds()}
	for _, op := range m.operations {
		t.Requests += op.requests
		t.Conflicts += op.conflicts
		t.Rejected += op.rejected
	}
	return t
}

func (m *meter) printOperations(out io.Writer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  ON THE WIRE\tREQUESTS\t409s\t429s\tMEAN LATENCY")
	for _, name := range slices.Sorted(maps.Keys(m.operations)) {
		op := m.operations[name]
		latency := op.onWire / time.Duration(op.requests)
		fmt.Fprintf(table, "  %s\t%d\t%d\t%d\t%v\n", name, op.requests, op.conflicts, op.rejected, latency.Round(time.Millisecond))
	}
	table.Flush()
}
