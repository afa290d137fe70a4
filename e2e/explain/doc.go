// Package explain tests "headway explain" on what stock clients log when they
// fail against a real apiserver, and on that server's audit log.
package explain
