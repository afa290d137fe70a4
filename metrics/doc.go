// Package metrics shows who is throttling whom in a running process: as
// Prometheus metrics, with [NewCollector], and as a page for people, with
// [DebugHandler].
//
// Both read [headway.Pacer.Stats] when asked. They add nothing to the path of a
// request, start no goroutine, and need no closing.
package metrics
