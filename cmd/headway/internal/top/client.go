package top

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

const (
	// requestGap keeps any one second to five requests, at both ends included.
	requestGap  = 250 * time.Millisecond
	dialTimeout = 10 * time.Second
	// answerTimeout outlasts the 15 s for which a full server may queue a request.
	answerTimeout = 25 * time.Second
	maxAnswer     = 64 << 20
)

var errTooLarge = errors.New("the answer is over 64 MiB")

// A client makes GET requests at a fixed pace. It doesn't wait out Retry-After:
// a level that was flooded asks for up to 32 s, and the incident is now.
type client struct {
	http    *http.Client
	address string // without any password
	pace    *rate.Limiter
}

func newClient(cfg *rest.Config) (*client, error) {
	cfg = rest.CopyConfig(cfg)
	cfg.UserAgent = "headway-top"
	if cfg.Dial == nil {
		cfg.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cfg)
	if err != nil {
		return nil, err
	}
	return &client{
		http: &http.Client{
			Transport: transport,
			// The transport would send the credentials wherever a redirect points.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		address: server.Scheme + "://" + server.Host + strings.TrimRight(server.EscapedPath(), "/"),
		pace:    rate.NewLimiter(rate.Every(requestGap), 1),
	}, nil
}

// An answer is the body of a 200, and when its headers came.
type answer struct {
	body     []byte
	at       time.Time
	levelUID string
}

// A refusal is an answer other than 200.
type refusal struct {
	code    int
	message string
	// levelUID is the priority level that the request was put in, if the server has any.
	levelUID string
}

func (r *refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %.200s", r.code, http.StatusText(r.code), r.message), ": ")
}

// statusOf returns the status of a [refusal], or 0.
func statusOf(err error) int {
	if r := (*refusal)(nil); errors.As(err, &r) {
		return r.code
	}
	return 0
}

// get reads path. With reconnect it closes the connection afterwards, so that a
// load balancer can send the next request to another apiserver.
func (c *client) get(ctx context.Context, path string, reconnect bool) (answer, error) {
	if err := c.pace.Wait(ctx); err != nil {
		return answer{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock starts with the connection, since a credential plug-in may first wait for a login.
	timer := time.AfterFunc(time.Hour, func() { cancel(fmt.Errorf("no answer in %v", answerTimeout)) })
	defer timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) { timer.Reset(answerTimeout) }})

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address+path, nil)
	if err != nil {
		return answer{}, err
	}
	req.Close = reconnect
	a, err := c.do(req)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return a, err
}

func (c *client) do(req *http.Request) (answer, error) {
	resp, err := c.http.Do(req)
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		return answer{}, wrapped.Err // our messages name the server already
	} else if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	levelUID := resp.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
	if resp.StatusCode != http.StatusOK {
		// A gateway's page is no message, so only a Status gives one.
		var status metav1.Status
		_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&status)
		return answer{}, &refusal{resp.StatusCode, status.Message, levelUID}
	}
	a := answer{at: time.Now(), levelUID: levelUID}
	if a.body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1)); len(a.body) > maxAnswer {
		return answer{}, errTooLarge
	}
	return a, err
}
