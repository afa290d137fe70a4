// Package meter paces requests under limits that count them, such as a cloud's
// quotas.
//
// A [Meter] belongs to one operation. It holds a request back for four reasons:
//
//   - The server said that a quota is spent until some time. That is a pause.
//   - The server reports how much of a quota is left, and it is running low. See
//     [Gauge], and [Countdown] for a count that comes with a reset time.
//   - The server rejects requests and gives no count. See [Rate].
//   - Nothing is known yet, and a burst could be rejected whole. See [SlowStart].
//
// Operations that draw on the same named quota share its pause and its count,
// through their host's [Ledger]. Beside a neighbour that takes whatever we leave,
// holding back only gives it our share, so both a Rate and a Gauge then compete.
//
// The package is a state machine. Time is an argument, and there is no
// goroutine, lock or I/O.
package meter
