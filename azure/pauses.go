package azure

import (
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/headway/headway"
	"github.com/headway/headway/dialect/arm"
)

// longPauses keeps a pause that is too long to sit out from failing calls that Azure
// would serve. Azure counts each region and principal apart, and a URL shows neither.
// So such a pause refuses only the calls that are like the one that was throttled.
type longPauses struct {
	mu   sync.Mutex
	open map[operation]longPause
	// principal is the first one seen. several says that another has been seen too.
	principal string
	several   bool
}

type operation struct{ host, verb, group, resource, subresource string }

func operationOf(d *headway.Request) operation {
	return operation{d.Host, d.Verb, d.Group, d.Resource, d.Subresource}
}

type longPause struct {
	resourceGroup string
	until         time.Time
}

// scope returns the Scope of a request. Another resource group may be in another
// region, so during a long pause it finds out for itself.
func (l *longPauses) scope(d *headway.Request) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if p, ok := l.open[operationOf(d)]; ok && time.Until(p.until) > d.Patience && p.resourceGroup != d.Namespace {
		return "resource group " + d.Namespace
	}
	return d.Scope
}

// review notes the answer to a request, which was signed and then sent as sent. With
// several principals, a long pause applies only to the call that got it.
func (l *longPauses) review(d *headway.Request, sent *http.Request, answer *headway.Answer) {
	principal := arm.Principal(sent)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.principal == "" {
		l.principal = principal
	}
	l.several = l.several || principal != "" && principal != l.principal
	switch now := time.Now(); {
	case answer.Outcome != headway.Rejected || answer.Isolated || answer.RetryAfter <= d.Patience:
	case l.several:
		answer.Isolated, answer.Quotas = true, nil
	case d.Scope == "" && l.open[operationOf(d)].until.Before(now):
		if l.open == nil {
			l.open = map[operation]longPause{}
		}
		maps.DeleteFunc(l.open, func(_ operation, p longPause) bool { return p.until.Before(now) })
		l.open[operationOf(d)] = longPause{d.Namespace, now.Add(answer.RetryAfter)}
	}
}
