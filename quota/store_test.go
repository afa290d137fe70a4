//go:build linux

package quota

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"

	"github.com/headway/headway"
)

var listVMs = headway.Request{Host: "api/sub", Verb: "list", Group: "compute", Resource: "vms"}

func newPacer(t testing.TB, q headway.SharedQuota) *headway.Pacer {
	pacer, err := headway.New(headway.Policy{}, headway.WithSharedQuota(q), headway.WithLogger(logr.Discard()))
	must(t, err)
	return pacer
}

func served(headway.Attempt) headway.Answer { return headway.Answer{} }

func throttled(headway.Attempt) headway.Answer {
	return headway.Answer{Outcome: headway.Rejected, Quotas: []headway.Quota{{Name: "High Cost", Until: time.Now().Add(3 * time.Minute)}}}
}

// sharesPause checks that a pause passes, through the store, to a Quota's first request.
func sharesPause(t *testing.T, o Options) {
	t.Helper()
	first := open(t, o)
	_ = newPacer(t, first).Do(t.Context(), listVMs, throttled)
	must(t, first.Err())
	first.Close()
	if _, ok := headway.Throttled(newPacer(t, open(t, o)).Do(t.Context(), listVMs, served)); !ok {
		t.Error("the first request after a restart was sent during the pause")
	}
}

// Every release must read and write these keys. If this fails, don't edit it.
func TestVersion1IsWritten(t *testing.T) {
	s := newServer(t)
	_ = newPacer(t, open(t, Options{URL: s.url(), Rate: 0.01})).Do(t.Context(), listVMs, throttled)

	want := []string{"host=api%2Fsub&operation=list+vms.compute", "host=api%2Fsub&quota=High+Cost"}
	eventually(t, "both names are stored", func() bool { return len(s.strings("ZRANGE", "headway:v1:{q}:pauses", "0", "-1")) == 2 })
	if diff := cmp.Diff(want, slices.Sorted(slices.Values(s.strings("ZRANGE", "headway:v1:{q}:pauses", "0", "-1")))); diff != "" {
		t.Error(diff)
	}
	if keys := s.strings("KEYS", "*"); len(keys) != 3 {
		t.Errorf("keys = %q, want 3", keys)
	}
	near := func(what string, got float64, err error, want float64) {
		if err != nil || got > want+5000 || got < want-float64(patience.Milliseconds()) {
			t.Errorf("%s = %f, %v; want about %f", what, got, err, want)
		}
	}
	now := float64(time.Now().UnixMilli())
	end, err := s.do("ZSCORE", "headway:v1:{q}:pauses", want[1]).AsFloat64()
	near("the pause's end", end, err, now+180_000)
	end, err = s.do("ZSCORE", "headway:v1:{q}:members", s.strings("ZRANGE", "headway:v1:{q}:members", "0", "0")[0]).AsFloat64()
	near("the member's end", end, err, float64(time.Now().UnixMilli())+10_000)
	rate, err := s.do("HGETALL", "headway:v1:{q}:rate").AsIntMap()
	near("at", float64(rate["at"]/1000), err, now)
	if len(rate) != 2 || rate["next"]-rate["at"] != 100e6 {
		t.Errorf("rate = %v, want next 100 s after at", rate)
	}
	for key, most := range map[string]int64{"rate": 101_000, "members": 10_000, "pauses": 186_000} {
		if ttl, _ := s.do("PTTL", "headway:v1:{q}:"+key).AsInt64(); ttl <= 0 || ttl > most {
			t.Errorf("%s expires in %d ms, want within %d", key, ttl, most)
		}
	}
}

func TestVersion1IsRead(t *testing.T) {
	s, now := newServer(t), time.Now()
	end := strconv.FormatInt(now.Add(3*time.Minute).UnixMilli(), 10)
	s.do("ZADD", "headway:v1:{q}:pauses", end, "host=api%2Fsub&operation=list+vms.compute", end, "host=api%2Fsub&operation=get+vms.compute&later=1", "inf", "host=h&quota=far")
	s.do("HSET", "headway:v1:{q}:rate", "next", strconv.FormatInt(now.Add(time.Second).UnixMicro(), 10), "at", strconv.FormatInt(now.UnixMicro(), 10))
	q := open(t, Options{URL: s.url(), Burst: 1})
	pacer := newPacer(t, q)
	if until, _ := headway.Throttled(pacer.Do(t.Context(), listVMs, served)); until.Sub(now).Round(time.Minute) != 3*time.Minute {
		t.Errorf("paused until %v, want 3 minutes", until)
	}
	get := listVMs
	get.Verb = "get"
	must(t, pacer.Do(t.Context(), get, served))
	if time.Since(now) < 990*time.Millisecond {
		t.Error("the stored schedule was ignored")
	}
	if left := time.Until(q.PausedUntil(headway.PauseKey{Host: "h", Quota: "far"})); left.Round(10*time.Minute) != time.Hour {
		t.Errorf("an endless pause has %v left, want an hour", left)
	}
}

func TestLostPauseIsPutBack(t *testing.T) {
	s := newServer(t)
	open(t, Options{URL: s.url()}).Pause(headway.PauseKey{Host: "h", Quota: "q"}, time.Now().Add(time.Hour))
	for range 2 {
		eventually(t, "the pause is stored", func() bool { return len(s.strings("KEYS", "*pauses")) == 1 })
		s.kill()
		s.start()
	}
}

func TestCancelledWaitsBookOneSlot(t *testing.T) {
	s := newServer(t)
	q := open(t, Options{URL: s.url(), Rate: 0.01})
	must(t, q.Wait(t.Context()))
	for range 10 {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if q.Wait(ctx) == nil {
			t.Error("a slot came early")
		}
		cancel()
	}
	if rate, _ := s.do("HGETALL", "headway:v1:{q}:rate").AsIntMap(); rate["next"]-rate["at"] > 200e6 {
		t.Errorf("rate = %v, want two slots booked at most", rate)
	}
}

func TestCriticalSkipsFrozenStoreAndIsChargedLater(t *testing.T) {
	s := newServer(t)
	s.signal(syscall.SIGSTOP)
	q := open(t, Options{URL: s.url(), Rate: 0.1})
	pacer := newPacer(t, q)
	for range 100 {
		must(t, pacer.Do(headway.WithClass(t.Context(), headway.Critical), listVMs, served))
	}
	if q.Err() != errConnecting {
		t.Errorf("Critical calls ended only after the store had: %v", q.Err())
	}
	s.signal(syscall.SIGCONT)
	eventually(t, "a bounded debt is stored", func() bool {
		rate, _ := s.do("HGETALL", "headway:v1:{q}:rate").AsIntMap()
		return rate["next"]-rate["at"] == 30e6
	})
}

func TestPasswords(t *testing.T) {
	const password = "s3cret/#@ x"
	s := newServer(t, "--requirepass", password, "--user", "app", "on", ">other", "~headway:*", "+@all")
	sharesPause(t, Options{Name: "a", URL: s.url(), Password: password})
	sharesPause(t, Options{Name: "b", URL: "redis://:s3cret%2F%23%40%20x@" + s.addr + "/2"})
	sharesPause(t, Options{Name: "c", URL: "redis://app:other@" + s.addr})

	// A server without these commands repeats their arguments.
	echoing := newServer(t, "--rename-command", "HELLO", "", "--rename-command", "AUTH", "")
	for url, cause := range map[string]string{s.url(): "WRONGPASS", echoing.url(): "unknown command"} {
		var logged strings.Builder
		log := funcr.New(func(_, args string) { logged.WriteString(args) }, funcr.Options{})
		q := open(t, Options{URL: url, Password: strings.Repeat("s3cret", 40), Logger: log})
		must(t, q.Wait(t.Context()))
		err := q.Err()
		q.Close()
		if err == nil {
			t.Fatalf("no error, want %s", cause)
		}
		for _, text := range []string{err.Error(), logged.String()} {
			if strings.Contains(text, "s3cret") || !strings.Contains(text, cause) {
				t.Errorf("got %q, want %s and no password", text, cause)
			}
		}
	}
}

// user returns the server's arguments for the ACL that the guide gives.
func user(password string, more ...string) []string {
	return append([]string{"--user", "app", "on", ">" + password, "~headway:*", "+@read", "+@write", "+@scripting", "+@connection"}, more...)
}

func TestAnACLOfTheUsualCategoriesIsEnough(t *testing.T) {
	s := newServer(t, user("secret")...)
	sharesPause(t, Options{URL: "redis://app:secret@" + s.addr})
	// A process that may call TIME must read the same clock.
	until, _ := headway.Throttled(newPacer(t, open(t, Options{URL: s.url()})).Do(t.Context(), listVMs, served))
	if left := time.Until(until); left < 3*time.Minute-patience || left > 3*time.Minute+patience {
		t.Errorf("a pause of three minutes has %v left", left)
	}
}

func TestSentinels(t *testing.T) {
	s := newServer(t, append(user("other", "+role"), "--requirepass", "store")...)
	sentinel := func(setting string) string {
		file, port := filepath.Join(t.TempDir(), "sentinel.conf"), freePort(t)
		text := "sentinel monitor main " + strings.Replace(s.addr, ":", " ", 1) + " 1\nsentinel auth-pass main store\n" + setting + "\n"
		must(t, os.WriteFile(file, []byte(text), 0o600))
		node := &server{t: t, addr: "127.0.0.1:" + port, argv: []string{s.argv[0], file, "--sentinel", "--bind", "127.0.0.1", "--port", port}}
		node.start()
		t.Cleanup(node.kill)
		return node.addr + "?master_set=main"
	}
	sharesPause(t, Options{Name: "same", URL: "redis://:store@" + sentinel("requirepass store")})
	sharesPause(t, Options{Name: "own", URL: "redis://:store@" + sentinel("requirepass own"), SentinelPassword: "own"})
	sharesPause(t, Options{Name: "none", URL: "redis://app:other@" + sentinel("")})
}

func TestTLS(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	must(t, err)
	file := filepath.Join(t.TempDir(), "tls.pem")
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})
	must(t, os.WriteFile(file, append(cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...), 0o600))
	port := freePort(t)
	s := newServerAt(t, port, "--port", "0", "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no")
	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	sharesPause(t, Options{URL: "rediss://" + s.addr, TLS: &tls.Config{RootCAs: roots}})

	q := open(t, Options{URL: "rediss://" + s.addr})
	must(t, q.Wait(t.Context()))
	if err := q.Err(); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("with an unknown authority, got %v", err)
	}
}

func TestCluster(t *testing.T) {
	var nodes []*server
	var port, bus string
	for _, slots := range [][2]string{{"0", "8191"}, {"8192", "16383"}} {
		ownPort, ownBus := freePort(t), freePort(t)
		s := newServerAt(t, ownPort, append(user("secret", "+cluster|slots", "+cluster|shards"), "--cluster-enabled", "yes", "--cluster-port", ownBus)...)
		must(t, s.do("CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1]).Error())
		if port != "" {
			must(t, s.do("CLUSTER", "MEET", "127.0.0.1", port, bus).Error())
		}
		nodes, port, bus = append(nodes, s), ownPort, ownBus
	}
	for _, s := range nodes {
		eventually(t, "the cluster is up", func() bool {
			info, _ := s.do("CLUSTER", "INFO").ToString()
			return strings.Contains(info, "cluster_state:ok")
		})
	}
	for i, name := range []string{"b", "a"} {
		sharesPause(t, Options{URL: "redis://app:secret@" + nodes[0].addr, Name: name})
		if len(nodes[i].strings("KEYS", "*{"+name+"}:pauses")) != 1 {
			t.Errorf("node %d doesn't hold quota %s", i, name)
		}
	}
}

func TestBadOptionsNameTheFaultAndNoPassword(t *testing.T) {
	for _, tc := range []struct {
		edit func(*Options)
		want string
	}{
		{func(o *Options) { o.URL = "" }, "URL"},
		{func(o *Options) { o.Name = "a{b}" }, "Name"},
		{func(o *Options) { o.Rate = 0 }, "Rate"},
		{func(o *Options) { o.Burst = -1 }, "Burst"},
		{func(o *Options) { o.Processes = -1 }, "Processes"},
		{func(o *Options) { o.Timeout = time.Hour }, "Timeout"},
		{func(o *Options) { o.URL = "redis://:s3cret%zz@127.0.0.1" }, "malformed"},
		{func(o *Options) { o.URL = "redis://u:1/s3cret@127.0.0.1" }, "malformed"},
		{func(o *Options) { o.URL = "s3cret:x@127.0.0.1" }, "form"},
		{func(o *Options) { o.TLS = &tls.Config{} }, "rediss"},
		{func(o *Options) { o.SentinelPassword = "s3cret" }, "master_set"},
	} {
		o := Options{URL: "redis://:s3cret@127.0.0.1", Name: "q", Rate: 1}
		tc.edit(&o)
		if _, _, err := o.resolve(); err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %s", err, tc.want)
		}
	}
}
