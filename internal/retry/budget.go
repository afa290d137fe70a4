package retry

import "time"

const (
	// budgetBurst is the retries that are free after a calm spell.
	budgetBurst = 100
	// budgetRefill is the retries a second that are free when nothing is served.
	budgetRefill = 10
	// budgetEarned is the retries that one served request pays for.
	budgetEarned = 0.5
	// budgetDebt bounds the debt, so that a storm isn't paid for long after it ends.
	budgetDebt = 30 * budgetRefill
)

// A Budget slows retries down when they outnumber the requests served. It never
// refuses one. The zero value is full.
type Budget struct {
	spent float64
	at    time.Time
}

// Served earns a part of a retry.
func (b *Budget) Served() { b.spent = max(b.spent-budgetEarned, 0) }

// Spend takes one retry, and returns how long until the budget covers it.
func (b *Budget) Spend(now time.Time) time.Duration {
	b.spent = max(b.spent-now.Sub(b.at).Seconds()*budgetRefill, 0)
	b.spent, b.at = min(b.spent+1, budgetBurst+budgetDebt), now
	return time.Duration(max(b.spent-budgetBurst, 0) / budgetRefill * float64(time.Second))
}
