package plainhttp

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/headway/headway"
)

const (
	// maxHosts bounds the hosts that one API remembers.
	maxHosts = 1024
	// longestBlindPause is the longest pause for requests whose credential we can't
	// see. A longer one would fail them unsent, though they may be another user's.
	longestBlindPause = time.Minute
	// A token is renewed rarely. If the credential changes twice within mixedFor, the
	// host has several users, and counts as having them for as long again.
	mixedFor = time.Minute
)

// hosts keeps one user's or one URL's limit from slowing the other requests to its host.
type hosts struct {
	mu     sync.Mutex
	byName map[string]*host
}

type host struct {
	// An operation is often only a method and a depth, while quotas are kept by user,
	// project and family of endpoints. So a host is split into scopes, but only once
	// it has reported a quota: a limit on requests in flight is learned from all its traffic.
	//
	// firstScope is where it first reported one. The Pacer learned of that quota with
	// no scope set, so that scope stays unnamed.
	firstScope string
	// A digest of the credential that a transport beneath the Pacer last added, and when
	// that changed. Until mixedUntil, several are taken to be in use.
	credential string
	changed    time.Time
	mixedUntil time.Time
	hot        hotURLs
}

// scope returns the [headway.Request.Scope] of a request.
func (s *hosts) scope(req *http.Request) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byName[req.URL.Host].scope(req)
}

func (h *host) scope(req *http.Request) string {
	if h == nil || h.firstScope == "" {
		return ""
	}
	if scope := scopeOf(req); scope != h.firstScope {
		return scope
	}
	return ""
}

// review narrows an answer to its own request, where the host's other answers show
// that it may not apply to the rest.
func (s *hosts) review(req *http.Request, d *headway.Request, resp *http.Response, answer *headway.Answer, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.byName[req.URL.Host]
	if h == nil {
		if len(answer.Quotas) == 0 && answer.Outcome != headway.Rejected || len(s.byName) >= maxHosts {
			return
		}
		if s.byName == nil {
			s.byName = map[string]*host{}
		}
		h = &host{}
		s.byName[req.URL.Host] = h
	}

	var alone bool
	switch answer.Outcome {
	case headway.Served:
		h.hot.served(req, d.Verb+d.Resource, now)
	case headway.Rejected:
		// A count at zero names the quota that is spent, and needs no guess.
		alone = h.hot.rejected(req, d.Verb+d.Resource, now) && !slices.ContainsFunc(answer.Quotas, spent)
	}
	// A caller that sets its own Scope has told its users apart.
	if added := addedCredential(req, resp); added != "" && (d.Scope == "" || d.Scope == h.scope(req)) {
		alone = h.mixes(added, now) || answer.RetryAfter > longestBlindPause || alone
	}
	if alone {
		answer.Isolated, answer.Quotas = answer.Outcome == headway.Rejected, nil
	}
	if len(answer.Quotas) > 0 && h.firstScope == "" {
		h.firstScope = scopeOf(req)
	}
}

// addedCredential returns a digest of the credential that was added to req after it
// left the queue, or "".
func addedCredential(req *http.Request, resp *http.Response) string {
	if resp.Request == nil {
		return ""
	}
	if sent := credentialOf(resp.Request); sent != "" && sent != credentialOf(req) {
		return digest(sent)
	}
	return ""
}

// mixes notes a credential, and reports whether the host has several users.
func (h *host) mixes(credential string, now time.Time) bool {
	if h.credential != "" && credential != h.credential {
		if now.Sub(h.changed) < mixedFor {
			h.mixedUntil = now.Add(mixedFor)
		}
		h.changed = now
	}
	h.credential = credential
	return now.Before(h.mixedUntil)
}

// credentialOf returns the token that a request is counted by, or "".
func credentialOf(req *http.Request) string {
	value := req.Header.Get("Authorization")
	switch scheme, _, _ := strings.Cut(strings.ToLower(value), " "); scheme {
	case "bearer", "token", "basic", "bot", "ssws":
		return value
	default: // Other schemes may be signatures, which differ for each request.
		return cmp.Or(req.Header.Get("X-Api-Key"), req.Header.Get("Private-Token"))
	}
}

// scopeOf is a digest of a request's credential and of its family of endpoints.
func scopeOf(req *http.Request) string {
	return digest(credentialOf(req) + "\n" + family(req.URL.Path))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}

// family returns the part of a path that usually decides its quota: the first
// segment after any version, as "search" at GitHub. A Google path gives its
// project, its location and the collection there.
func family(path string) string {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	if i := slices.Index(parts, "projects"); i >= 0 && len(parts) > i+2 {
		switch parts[i+2] {
		case "zones", "regions", "locations":
			return strings.Join(parts[i:min(i+5, len(parts))], "/")
		case "global", "aggregated":
			return strings.Join(parts[i:min(i+4, len(parts))], "/")
		}
	}
	for _, part := range parts {
		// One with a digit is a version or an ID.
		if part != "api" && !strings.ContainsAny(part, "0123456789") {
			return part
		}
	}
	return ""
}
