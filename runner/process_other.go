//go:build !unix

package runner

import (
	"os/exec"
	"time"

	"go.bug.st/serial"
)

// confine keeps the default, which kills only the command itself.
func confine(*exec.Cmd, time.Duration) {}

func keepFromChildren(serial.Port) {}
