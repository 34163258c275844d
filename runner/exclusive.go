package runner

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"

	"github.com/smelt/smelt/targets"
)

// reserve waits until no other run, in any process, has the target's board or its port. The system frees the locks of a
// process that dies.
func reserve(ctx context.Context, target *targets.Platform) (release func(), err error) {
	var held []*flock.Flock
	release = func() {
		for _, lock := range held {
			_ = lock.Unlock() // It has been closed either way.
		}
	}
	for _, name := range lockNames(target.Run) {
		lock := lockOf(name)
		if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
			release()
			return nil, cmp.Or(context.Cause(ctx), fmt.Errorf(
				"cannot reserve the board of %s; set SMELT_LOCKS to a folder that all its users may write: %w", target.Name, err))
		}
		held = append(held, lock)
	}
	return release, nil
}

// lockNames has the device last, so that no two runs wait for each other.
func lockNames(run targets.Run) (names []string) {
	if run.Exclusive != "" {
		names = append(names, "board "+run.Exclusive)
	}
	if run.Serial.IsPhysical() {
		// A link to the device may vanish while another run flashes the board.
		names = append(names, "port "+run.Serial.Port)
		if device, err := filepath.EvalSymlinks(run.Serial.Port); err == nil && device != run.Serial.Port {
			names = append(names, "port "+device)
		}
	}
	return names
}

func lockOf(name string) *flock.Flock {
	folder := "/tmp" // Each job of a CI server may have a TMPDIR of its own.
	if runtime.GOOS == "windows" {
		folder = os.TempDir()
	}
	digest := sha256.Sum256([]byte(name))
	path := filepath.Join(cmp.Or(os.Getenv("SMELT_LOCKS"), folder), fmt.Sprintf("smelt-%x.lock", digest[:8]))
	if _, err := os.Stat(path); err == nil {
		return flock.New(path, flock.SetFlag(os.O_RDONLY)) // Linux refuses O_CREAT on another user's file there.
	}
	return flock.New(path, flock.SetPermissions(0o666))
}
