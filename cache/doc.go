// Package cache answers lookups by key from an API that can only list.
//
// "Not in my cache" and "doesn't exist" are different answers, and a program
// that confuses them deletes live things when a listing is throttled. A lookup
// here is [Found], [Absent] or [Unknown]. Absent needs a complete, successful
// listing that began after the key was first missed, and it expires with that
// listing. Anything less is Unknown, with an error that gives the cause.
//
// A listing may lag behind the caller's own writes, so it never undoes a recent
// [Cache.Set] or [Cache.Delete]. While the two disagree, the answer is the written
// value for as long as that is fresh, and otherwise Unknown.
//
// Listings are started by lookups and run one at a time. An idle Cache has no
// goroutine or timer, so there is nothing to close.
package cache
