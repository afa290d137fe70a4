//go:build !linux

package cluster

import "syscall"

// dieWithParent leaves the child in the parent's process group, where Ctrl-C
// reaches it. Only Linux has a parent-death signal.
func dieWithParent() *syscall.SysProcAttr { return nil }
