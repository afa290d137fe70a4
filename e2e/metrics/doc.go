// Package metrics tests the metrics with controller-runtime, and the files in
// deploy with promtool and a real kube-apiserver.
package metrics
