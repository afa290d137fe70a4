//go:build linux

package cloudproxy

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/headway/headway/e2e/cloudproxy/simulator"
)

// clients returns one that goes straight to the simulator, one that goes through
// "headway proxy --cloud", and that proxy's process ID.
func clients(b *testing.B) (direct, paced *http.Client, pid int) {
	s := newShell(b, simulator.Options{})
	proxy := s.command(headway, "proxy", "--cloud", "--write-env", "cloud.env")
	log, err := proxy.StderrPipe()
	if err == nil {
		err = proxy.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = proxy.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "ready"); {
	}
	link, roots, _ := strings.Cut(s.direct(`. ./cloud.env; echo "$HTTPS_PROXY"; cat "$SSL_CERT_FILE"`).output, "\n")
	through := func(link string) *http.Client {
		via, err := url.Parse(link)
		pool := x509.NewCertPool()
		if err != nil || !via.IsAbs() || !pool.AppendCertsFromPEM([]byte(roots)) {
			b.Fatalf("the proxy wrote no usable variables: %v", err)
		}
		return &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(via), TLSClientConfig: &tls.Config{RootCAs: pool}}}
	}
	return through(s.cloud.ProxyURL), through(link), proxy.Process.Pid
}

func fetch(b *testing.B, client *http.Client, link string) time.Duration {
	start := time.Now()
	resp, err := client.Get(link)
	if err != nil {
		b.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK {
		b.Fatalf("%s: %v", resp.Status, err)
	}
	return time.Since(start)
}

// The target is under a millisecond more.
func BenchmarkUnthrottledCall(b *testing.B) {
	const link = "https://management.azure.com/subscriptions/" + simulator.Subscription + "/resourceGroups/group"
	direct, paced, _ := clients(b)
	var directTimes, pacedTimes []time.Duration
	for b.Loop() {
		directTimes, pacedTimes = append(directTimes, fetch(b, direct, link)), append(pacedTimes, fetch(b, paced, link))
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)/2].Microseconds())
	}
	b.ReportMetric(median(directTimes), "direct-µs")
	b.ReportMetric(median(pacedTimes)-median(directTimes), "added-µs")
}

// The target is flat memory.
func BenchmarkTunnelledGiB(b *testing.B) {
	direct, paced, pid := clients(b)
	peak := func() float64 {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		match := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)
		if match == nil {
			b.Fatal("can't read the proxy's peak memory")
		}
		kB, _ := strconv.ParseFloat(string(match[1]), 64)
		return kB
	}
	const link = "https://" + simulator.DownloadHost + "/"
	fetch(b, paced, link+"1")
	before := peak()
	for b.Loop() {
		alone := fetch(b, direct, link+strconv.Itoa(1<<30))
		b.ReportMetric(fetch(b, paced, link+strconv.Itoa(1<<30)).Seconds()/alone.Seconds(), "tunnelled/direct")
	}
	b.ReportMetric(peak()-before, "peak-growth-kB")
}
