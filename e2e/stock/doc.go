// Package stock checks that a wrapped config keeps what client-go promises: its limits,
// timeouts, retries, credentials and order. Each test runs one small program stock and
// then wrapped, in virtual time, against a scripted server. It also runs the generator
// of internal/testing/harm under a controller-runtime manager.
package stock
