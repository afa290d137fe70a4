package quota

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/url"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/valkey-io/valkey-go"
)

// These bounds keep every time in the script an exact number of microseconds.
const (
	minRate  = 1.0 / 3600
	maxCount = 100_000
)

const (
	maxName    = 128
	maxTimeout = time.Minute
)

// Options configure a Quota. URL, Name and Rate are required.
type Options struct {
	// URL is the store: redis://[[user]:password@]host[:port][/db], or rediss:// for
	// TLS. The schemes valkey and valkeys mean the same. A cluster is recognised;
	// name more of its nodes with ?addr=host:port. With ?master_set=NAME the
	// addresses are those of sentinels.
	URL string
	// Password, if set, is used instead of the URL's. It needs no escaping.
	Password string
	// SentinelUser and SentinelPassword are for sentinels whose credentials differ from
	// the store's. By default the store's are tried, and then none.
	SentinelUser, SentinelPassword string
	// TLS, if set, holds the roots or client certificate for a rediss:// URL.
	TLS *tls.Config

	// Name is the quota. Processes with the same name share it, and should have the
	// same Rate and Burst. It has up to 128 letters, digits and characters of "-_./:".
	Name string
	// Rate is the requests a second of all processes together: from one an hour to 100,000.
	Rate float64
	// Burst is how many may go at once after a quiet spell. The default is a tenth
	// of Rate, and at least 1.
	Burst int
	// Processes is how many processes to expect. While the store is out of reach,
	// each takes Rate divided by this or by the number it last saw there, whichever
	// is greater. The default is 1.
	Processes int

	// Timeout is how long the store has for each step of connecting, and for each
	// answer. The default is 1 s, and the most a minute.
	Timeout time.Duration
	// Logger is told when the store is lost and when it is back. The default is log/slog's.
	Logger logr.Logger
}

func (o Options) interval() time.Duration {
	return time.Duration(math.Ceil(1e6/o.Rate)) * time.Microsecond
}

// resolve checks the options and fills in the defaults.
func (o Options) resolve() (Options, valkey.ClientOption, error) {
	var faults []error
	check := func(ok bool, fault string) {
		if !ok {
			faults = append(faults, errors.New(fault))
		}
	}
	check(o.Name != "" && len(o.Name) <= maxName && !strings.ContainsFunc(o.Name, notInName), `the Name must have 1 to 128 letters, digits or characters of "-_./:"`)
	check(o.Rate >= minRate && o.Rate <= maxCount, fmt.Sprintf("the Rate is %g a second, but must be from one an hour to 100,000 a second", o.Rate))
	check(o.Burst >= 0 && o.Burst <= maxCount, fmt.Sprintf("the Burst is %d, but must be from 0 to 100,000", o.Burst))
	check(o.Processes >= 0 && o.Processes <= maxCount, fmt.Sprintf("the number of Processes is %d, but must be from 0 to 100,000", o.Processes))
	check(o.Timeout >= 0 && o.Timeout <= maxTimeout, fmt.Sprintf("the Timeout is %v, but must be from 0 to a minute", o.Timeout))

	o.Burst = cmp.Or(o.Burst, int(math.Ceil(o.Rate/10)))
	o.Processes = cmp.Or(o.Processes, 1)
	o.Timeout = cmp.Or(o.Timeout, time.Second)
	if o.Logger.IsZero() {
		o.Logger = logr.FromSlogHandler(slog.Default().Handler())
	}
	client, err := o.client()
	if err := errors.Join(append(faults, err)...); err != nil {
		return o, client, fmt.Errorf("quota: invalid options: %w", err)
	}
	return o, client, nil
}

func notInName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune("-_./:", r)
}

// client never quotes the URL, nor a parser's error about it: any part of a
// malformed one may be the password.
func (o Options) client() (valkey.ClientOption, error) {
	u, err := url.Parse(o.URL)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return valkey.ClientOption{}, errors.New("the URL is malformed; percent-encode its password, or set Password instead")
	}
	client, err := valkey.ParseURL(o.URL)
	switch {
	case err != nil || u.Hostname() == "":
		return client, errors.New("the URL must have the form redis://[[user]:password@]host[:port][/db], or rediss:// for TLS")
	case o.TLS != nil && client.TLSConfig == nil:
		return client, errors.New("TLS is set, but the URL is not rediss://, so nothing would be encrypted")
	case o.TLS != nil:
		client.TLSConfig = o.TLS.Clone()
		client.TLSConfig.ServerName = cmp.Or(o.TLS.ServerName, u.Hostname())
	}
	client.Password = cmp.Or(o.Password, client.Password)
	client.Dialer.Timeout, client.ConnWriteTimeout = o.Timeout, o.Timeout
	if client.Sentinel.MasterSet != "" {
		o.reachSentinels(&client)
	} else if o.SentinelUser+o.SentinelPassword != "" {
		return client, errors.New("a sentinel's credentials are set, but the URL has no ?master_set=")
	}
	// A retried debit could be made twice, and some servers have no client tracking.
	client.DisableRetry, client.DisableCache = true, true
	// One command at a time needs one connection and small buffers.
	client.PipelineMultiplex, client.RingScaleEachConn = -1, 4
	client.ReadBufferEachConn, client.WriteBufferEachConn = 16<<10, 16<<10
	return client, nil
}

// reachSentinels gives the connections to sentinels the settings of those to the store.
func (o Options) reachSentinels(client *valkey.ClientOption) {
	if client.TLSConfig != nil && (o.TLS == nil || o.TLS.ServerName == "") {
		client.TLSConfig.ServerName = "" // Each server is checked against its own address.
	}
	s := &client.Sentinel
	s.Dialer, s.TLSConfig, s.Username, s.Password = client.Dialer, client.TLSConfig, client.Username, client.Password
	if o.SentinelUser+o.SentinelPassword != "" {
		s.Username, s.Password = o.SentinelUser, cmp.Or(o.SentinelPassword, client.Password)
	}
}
