// Package flowcontrol reads what a kube-apiserver says about its own load: the
// dumps under /debug/api_priority_and_fairness/, and /metrics. It does no I/O
// of its own, so it reads a live server and a saved file alike.
//
// Names come back as the server wrote them. Clients choose some of them, so
// make them printable before showing them.
package flowcontrol
