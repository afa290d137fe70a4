package policy

import (
	"fmt"
	"time"

	"github.com/headway/headway/internal/english"
)

// Settings returns an effective policy in brief, as logr's keys and values.
func (p Policy) Settings() []any {
	maxPause := "the client's own"
	if p.MaxPause > 0 {
		maxPause = time.Duration(p.MaxPause).String()
	}
	return []any{
		"maxLimit", int(p.MaxLimit), "delayTarget", time.Duration(p.DelayTarget).String(),
		"maxQueue", int(p.MaxQueue), "maxPause", maxPause, "rules", len(p.Rules),
	}
}

// DescribeCeiling says what the policy makes of a client's own rate limit, which is
// a token bucket unless the client has its own limiter.
func (p Policy) DescribeCeiling(qps float64, burst int, ownLimiter bool) string {
	switch {
	case p.ConfigQPS == QPSIgnore:
		return "lifted by the policy"
	case ownLimiter:
		return "the config's RateLimiter"
	case p.ConfigQPS == QPSTotal:
		return fmt.Sprintf("%s, burst %d, in total", english.PerSecond(qps), burst)
	default:
		return fmt.Sprintf("%s, burst %d, for each resource", english.PerSecond(qps), burst)
	}
}
