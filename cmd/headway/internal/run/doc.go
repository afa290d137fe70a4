// Package run is "headway run". It starts a private proxy, and decides for each
// process whether to point it there.
//
// A process is paced by giving it a stand-in for its kubeconfig. That is safe only for
// a program that neither edits the kubeconfig nor stores the cluster's address, so
// every other process keeps the user's environment. There are three kinds of program:
//
//   - A launcher, such as a shell or make, gets shims at the front of its PATH.
//   - An excluded program, such as Terraform, gets exactly the user's environment.
//   - Any other is paced, if the user names it or a shim stands in front of it.
//
// [Run] starts the user's command, and [Shim] each program that has a shim. Both call
// [session.prepare], which reads the real kubeconfig at that moment. Whenever it is in
// doubt, the program runs as it would without Headway. Only a choice of cluster by our
// own flags makes it stop a program.
//
// This package writes only in its own temporary folder.
package run
