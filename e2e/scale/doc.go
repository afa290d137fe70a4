// Package scale tests kube/scale against a real apiserver.
package scale
