package plainhttp

import (
	"hash/fnv"
	"io"
	"maps"
	"net/http"
	"time"
)

const (
	// maxHot bounds the URLs and operations that are remembered for one host.
	maxHot = 64
	// hotFor is how long a rejected URL is remembered.
	hotFor = time.Minute
	// othersNeeded is how many requests for other URLs must be served in a row to show
	// that a limit isn't theirs. Under a limit that they shared, some would be rejected.
	othersNeeded = 8
	// othersFresh is how recent the last of those must be.
	othersFresh = 5 * time.Second
)

// hotURLs spots a limit on one object: the same URL is rejected again and again,
// while the operation's other URLs are served. The zero value knows of none.
type hotURLs struct {
	rejectedAt map[uint64]time.Time // by a hash of the URL
	others     map[string]run       // by operation
}

// A run counts the requests served since a URL was last rejected for the first time.
type run struct {
	served int
	last   time.Time
}

func (h *hotURLs) served(req *http.Request, operation string, now time.Time) {
	if r, watched := h.others[operation]; watched && now.Sub(h.rejectedAt[hashURL(req)]) > hotFor {
		h.others[operation] = run{r.served + 1, now}
	}
}

// rejected reports whether a rejection is about the request's own URL.
func (h *hotURLs) rejected(req *http.Request, operation string, now time.Time) bool {
	if h.rejectedAt == nil || len(h.others) >= maxHot {
		h.rejectedAt, h.others = map[uint64]time.Time{}, map[string]run{}
	}
	key := hashURL(req)
	again := now.Sub(h.rejectedAt[key]) <= hotFor
	if !again {
		h.others[operation] = run{}
		if len(h.rejectedAt) >= maxHot {
			maps.DeleteFunc(h.rejectedAt, func(_ uint64, at time.Time) bool { return now.Sub(at) > othersFresh })
		}
	}
	if again || len(h.rejectedAt) < maxHot {
		h.rejectedAt[key] = now
	}
	others := h.others[operation]
	return again && others.served >= othersNeeded && now.Sub(others.last) <= othersFresh
}

func hashURL(req *http.Request) uint64 {
	hash := fnv.New64a()
	_, _ = io.WriteString(hash, req.URL.Path+"?"+req.URL.RawQuery) // A hash takes any bytes.
	return hash.Sum64()
}
