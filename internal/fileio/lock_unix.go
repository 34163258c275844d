//go:build unix && !aix && !solaris

package fileio

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// patience is how long a lock is waited for. Its holder may be a script that runs Smelt under flock(1).
const patience = 20 * time.Second

// lock keeps other Smelts out of an open folder until it is closed. It reports whether it could.
func lock(dir *os.File) bool {
	for start := time.Now(); time.Since(start) < patience; time.Sleep(2 * time.Millisecond) {
		err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR) {
			return err == nil
		}
	}
	return false
}
