package cluster

import "syscall"

// dieWithParent also gives the child its own process group, so that Ctrl-C
// reaches only the parent, which then stops clients before servers.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
