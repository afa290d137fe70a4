// Package nodeguard runs the real node lifecycle controller against a real
// kube-apiserver, over simulated clouds that fail.
package nodeguard
