// Package examples runs the programs of examples/ on a real apiserver.
package examples
