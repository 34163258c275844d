//go:build unix

package runner

import (
	"os/exec"
	"reflect"
	"sync"
	"syscall"
	"time"

	"go.bug.st/serial"
)

// confine gives a command a process group, so that cancelling it also ends its children. With a grace, they get SIGTERM
// and that long to end by themselves.
func confine(cmd *exec.Cmd, grace time.Duration) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dieWithParent(cmd.SysProcAttr)
	cmd.Cancel = sync.OnceValue(func() error {
		group := -cmd.Process.Pid
		if grace > 0 && syscall.Kill(group, syscall.SIGTERM) == nil {
			for start := time.Now(); time.Since(start) < grace; time.Sleep(2 * time.Millisecond) {
				if syscall.Kill(group, 0) != nil {
					return nil
				}
			}
		}
		return syscall.Kill(group, syscall.SIGKILL)
	})
}

// keepFromChildren stops another case's compiler from holding a port open. The library neither does so nor gives out
// its descriptor.
func keepFromChildren(port serial.Port) {
	if handle := reflect.ValueOf(port).Elem().FieldByName("handle"); handle.CanInt() {
		syscall.CloseOnExec(int(handle.Int()))
	}
}
