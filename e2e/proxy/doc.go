// Package proxy tests "headway run" and "headway proxy" from outside: the built
// command, with real kubectl and helm, against a real apiserver.
package proxy
