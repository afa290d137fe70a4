// Package harm checks Headway's first rule from the outside: wrapping a client never
// makes a working program worse.
//
// Each test runs one workload in virtual time, with a real client-go client over a
// model of an apiserver: first stock, or at a fixed concurrency where the server is too
// small for stock, and then wrapped, with the same config. It fails if the wrapped run
//
//   - loses a lease or fails calls where the other doesn't,
//   - takes over 1.1 times as long plus 100 ms, or
//   - has a p99 over 1.5 times the other's plus 100 ms.
//
// The model has what priority and fairness has: shuffle sharding, wide requests,
// borrowing, and a Retry-After that doubles. It also has HTTP/2 connections, replicas,
// and a Lease for client-go's leader election.
//
// Most workloads use a new client with no limiter. Those in controller_test.go and
// lease_test.go run a controller, with a QPS and leader election. Those in gain_test.go,
// capacity_test.go and queue_test.go also require what wrapping is for: few rejections,
// a short queue in the server, and quick renewals. [Generate] draws further workloads
// and configs from the seed. It is exported for e2e/stock, which runs it under
// controller-runtime.
//
// To print all figures for seeds 7 to 9:
//
//	go test -v ./internal/testing/harm -seed 7 -seeds 3
//
// The seed fixes the arrivals, each request's cost and the Pacer's jitter. It can't
// fix the order of goroutines that wake at one instant, so figures move a little.
package harm
