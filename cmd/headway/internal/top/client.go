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
	"sync/atomic"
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

var (
	errTooLarge = errors.New("the answer is over 64 MiB")
	errNoAnswer = fmt.Errorf("no answer in %v", answerTimeout)
)

// A client makes GET requests at a fixed pace. It doesn't wait out Retry-After:
// a level that was flooded asks for up to 32 s, and the incident is now.
type client struct {
	http    *http.Client
	address string // without any password
	pace    *rate.Limiter
	// firstTry is when the credentials were first ready. A plug-in may wait long for a login.
	firstTry atomic.Pointer[time.Time]
}

func (c *client) startTrying() {
	now := time.Now()
	c.firstTry.CompareAndSwap(nil, &now)
}

// trying returns how long the client has been trying to reach the server.
func (c *client) trying() time.Duration {
	if at := c.firstTry.Load(); at != nil {
		return time.Since(*at)
	}
	return 0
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
	c := &client{
		http: &http.Client{
			Transport: transport,
			// The transport would send the credentials wherever a redirect points.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		address: server.Scheme + "://" + server.Host + strings.TrimRight(server.EscapedPath(), "/"),
		pace:    rate.NewLimiter(rate.Every(requestGap), 1),
	}
	if cfg.ExecProvider == nil {
		c.startTrying()
	}
	return c, nil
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

// A noResponse is a request that failed before any answer came.
type noResponse struct{ error }

func (e *noResponse) Unwrap() error { return e.error }

// statusOf returns the status of a [refusal], or 0.
func statusOf(err error) int {
	if r := (*refusal)(nil); errors.As(err, &r) {
		return r.code
	}
	return 0
}

// get reads path. With reconnect it closes the connection afterwards, so that a
// load balancer can send the next request to another apiserver.
func (c *client) get(ctx context.Context, path string, reconnect bool) (a answer, err error) {
	err = c.send(ctx, request{path: path, reconnect: reconnect}, func(resp *http.Response) (err error) {
		a = answer{at: time.Now(), levelUID: levelUID(resp)}
		a.body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
		if len(a.body) > maxAnswer {
			return errTooLarge
		}
		return err
	})
	if err != nil {
		return answer{}, err
	}
	return a, nil
}

type request struct {
	path, accept string
	reconnect    bool
}

// send calls read if the answer is a 200.
func (c *client) send(ctx context.Context, r request, read func(*http.Response) error) error {
	if err := c.pace.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock starts with the connection, since a credential plug-in may first wait for a login.
	timer := time.AfterFunc(time.Hour, func() { cancel(errNoAnswer) })
	defer timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
		timer.Reset(answerTimeout)
		c.startTrying()
	}})

	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.address+r.path, nil)
	if err != nil {
		return err
	}
	req.Close = r.reconnect
	if r.accept != "" {
		req.Header.Set("Accept", r.accept)
	}
	err = c.do(req, read)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (c *client) do(req *http.Request, read func(*http.Response) error) error {
	resp, err := c.http.Do(req)
	if wrapped := (*url.Error)(nil); errors.As(err, &wrapped) {
		return &noResponse{wrapped.Err} // our messages name the server already
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		// A gateway's error page isn't worth showing, so only a Status gives a message.
		var status metav1.Status
		_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&status)
		return &refusal{resp.StatusCode, status.Message, levelUID(resp)}
	}
	return read(resp)
}

func levelUID(resp *http.Response) string {
	return resp.Header.Get(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID)
}
