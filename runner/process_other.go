//go:build !unix

package runner

import "os/exec"

// confine keeps the default, which kills only the command itself.
func confine(*exec.Cmd) {}
