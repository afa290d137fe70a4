package proxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/headway/headway/internal/wire"
)

func (u *upstream) amend(resp *http.Response) error {
	// A request that was shed never reached the server, so the client may try it
	// again. One that we have retried comes without Retry-After, so it won't.
	if after := resp.Header.Get(wire.RefusedHeader); after != "" {
		resp.Header.Del(wire.RefusedHeader)
		resp.Header.Set("Retry-After", after)
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", u.localize(location))
	}
	switch req := resp.Request; {
	case req == nil || upgrades(req) || relayed(req):
	case resp.StatusCode == http.StatusOK && watches(req):
		resp.Body = endsCleanly{resp.Body}
	case resp.ContentLength > 0 || !reads(req) && holdsObject(resp):
		// Any other answer may be a stream, which must not wait.
		return holdBack(resp)
	}
	return nil
}

func holdsObject(resp *http.Response) bool {
	mediaType, parameters, _ := strings.Cut(resp.Header.Get("Content-Type"), ";")
	switch mediaType {
	case runtime.ContentTypeJSON, runtime.ContentTypeProtobuf, runtime.ContentTypeCBOR, runtime.ContentTypeYAML:
		return !strings.Contains(parameters, "stream=")
	}
	return false
}

// heldBack is how much of an answer is read before any of it is passed on.
const heldBack = 64 << 10

// holdBack reads the start of an answer. Once the client has the headers, a server
// that dies can be reported only by a reset stream, which says nothing.
func holdBack(resp *http.Response) error {
	start, err := io.ReadAll(io.LimitReader(resp.Body, heldBack))
	if err != nil {
		return &cutOffError{status: resp.Status, cause: err}
	}
	// ReverseProxy flushes each part of an answer of unknown length, and those writes
	// are the proxy's largest cost.
	if resp.ContentLength < 0 && len(start) < heldBack && len(resp.Trailer) == 0 {
		resp.ContentLength = int64(len(start))
		resp.Header.Set("Content-Length", strconv.Itoa(len(start)))
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), resp.Body), resp.Body}
	return nil
}

// localize keeps a redirect within the cluster on the proxy.
func (u *upstream) localize(location string) string {
	to, err := url.Parse(location)
	if err != nil || to.Host != "" && to.Host != u.target.Host || !strings.HasPrefix(to.Path, u.target.Path+"/") {
		return location
	}
	to.Scheme, to.Host, to.User = "", "", nil
	to.Path, to.RawPath = strings.TrimPrefix(to.Path, u.target.Path), strings.TrimPrefix(to.RawPath, u.target.EscapedPath())
	return u.cluster.url() + to.String()
}

// endsCleanly is the body of a watch. An informer resumes a watch that ends, as
// when its own connection drops, but lists everything again after a reset stream.
type endsCleanly struct{ io.ReadCloser }

func (b endsCleanly) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		err = io.EOF
	}
	return n, err
}
