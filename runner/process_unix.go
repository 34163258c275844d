//go:build unix

package runner

import (
	"os/exec"
	"syscall"
)

// confine gives a command a process group, so that cancelling it also ends its children.
func confine(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
