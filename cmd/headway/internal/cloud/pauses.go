package cloud

import (
	"sync"
	"time"

	"github.com/headway/headway"
)

// longPauses keeps a pause that is too long to hold a call for from failing calls that
// Azure would serve. Azure counts each region apart, and a URL doesn't show the region.
// So during such a pause, each other resource group finds out for itself.
type longPauses struct {
	mu     sync.Mutex
	byHost map[string]longPause
}

type longPause struct {
	resourceGroup string
	until         time.Time
}

// scope gives d quotas of its own, if another resource group's call began a long pause.
func (l *longPauses) scope(d *headway.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if pause := l.byHost[d.Host]; time.Until(pause.until) > longestWriteHold && pause.resourceGroup != d.Namespace {
		d.Scope += " resource group " + d.Namespace
	}
}

func (l *longPauses) note(d *headway.Request, answer headway.Answer) {
	if answer.Outcome != headway.Rejected || answer.Isolated || answer.RetryAfter <= longestWriteHold {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byHost == nil {
		l.byHost = map[string]longPause{}
	}
	if now := time.Now(); l.byHost[d.Host].until.Before(now) {
		l.byHost[d.Host] = longPause{d.Namespace, now.Add(answer.RetryAfter)}
	}
}
