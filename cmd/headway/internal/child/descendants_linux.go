package child

import (
	"errors"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// descendants are the processes that a command has started. As their subreaper we
// become the parent of each orphan, so they are gone when we have no child.
type descendants struct{ gone chan struct{} }

func (d *descendants) prepare() error {
	// Where a sandbox forbids this, we end with the command.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	return nil
}

// follow reaps orphans as init would.
func (d *descendants) follow(command int) {
	d.gone = make(chan struct{})
	go func() {
		defer close(d.gone)
		// os/exec waits for the command, and for the plug-ins that run in our own group. A
		// process of that group that nobody has reaped after this many looks is an orphan too.
		const patience = 1000
		for looks := 0; ; {
			pid, err := endedChild(0)
			if errors.Is(err, unix.EINTR) {
				continue
			} else if err != nil {
				return
			}
			group, _ := unix.Getpgid(pid)
			if looks++; pid == command || group == os.Getpid() && looks < patience {
				time.Sleep(time.Millisecond)
				continue
			}
			_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			looks = 0
		}
	}()
}

func (d *descendants) remain() bool {
	_, err := endedChild(unix.WNOHANG)
	return err == nil
}

// endedChild waits for a child to end, and leaves it to be reaped. It fails if we have none.
func endedChild(options int) (pid int, err error) {
	var info unix.Siginfo
	err = unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOWAIT|options, nil)
	// This is the start of the kernel's siginfo_t. Package unix doesn't name its si_pid.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	return int((*childInfo)(unsafe.Pointer(&info)).pid), err
}
