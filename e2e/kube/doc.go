// Package kube tests kube.Wrap against a real kube-apiserver.
package kube
