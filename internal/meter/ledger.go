package meter

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxAllowances bounds the quotas that one host can make us remember.
const maxAllowances = 1024

// An allowance is what is known about one named quota.
type allowance struct {
	name, key string    // without its scope, and with it
	until     time.Time // the end of its pause
	spent     string    // why requests are paused
	// Its count goes to countdown if it comes with a reset time, and else to gauge.
	gauge     Gauge
	countdown Countdown
	doubt     doubt
	users     []*Meter
	servedAt  time.Time
	// Until contestedUntil a neighbour is taken to use up whatever we leave. Neither
	// the count nor a short pause then holds a request back.
	contestedUntil time.Time
}

// A Ledger holds the quotas that one host has named. The zero value is empty.
type Ledger struct {
	byName      map[string]*allowance
	pausedUntil time.Time
	shared      hostRate
}

// PausedUntil returns the end of the longest pause on any quota, which may be past.
func (l *Ledger) PausedUntil() time.Time { return l.pausedUntil }

// allowance finds or adds a quota. It returns nil if there are too many.
func (l *Ledger) allowance(name, scope string) *allowance {
	key := scoped(name, scope)
	a := l.byName[key]
	if a != nil || len(l.byName) >= maxAllowances {
		return a
	}
	a = &allowance{name: name, key: key, spent: fmt.Sprintf("the quota %q is spent", name)}
	if l.byName == nil {
		l.byName = map[string]*allowance{}
	}
	l.byName[key] = a
	return a
}

// Remove forgets a Meter, and the quotas that no other draws on.
func (l *Ledger) Remove(m *Meter) {
	if len(m.drawsOn) == 0 {
		return
	}
	for _, a := range m.drawsOn {
		a.users = slices.DeleteFunc(a.users, func(user *Meter) bool { return user == m })
	}
	m.drawsOn = nil
	maps.DeleteFunc(l.byName, func(_ string, a *allowance) bool { return len(a.users) == 0 })
}
