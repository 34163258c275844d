package runner

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	maxOutputBytes = 64 << 10
	maxQuotedLines = 20
	// runnerGrace is how long a runner has to free its probe. It is less than an interrupted command waits.
	runnerGrace = 1500 * time.Millisecond
)

// execute runs a command in dir and returns the start of what it printed. When ctx ends, it kills the command and
// its children, and returns the cause.
func execute(ctx context.Context, dir string, environment, command []string) (string, error) {
	output := &head{}
	err := executeInto(ctx, output, 0, dir, environment, command)
	return string(output.kept), err
}

// executeRunner is execute for a command that may hold a debug probe, and so is first asked to end.
func executeRunner(ctx context.Context, dir string, environment, command []string) (string, error) {
	output := &head{}
	err := executeInto(ctx, output, runnerGrace, dir, environment, command)
	return string(output.kept), err
}

// executeInto is execute with all that is printed.
func executeInto(ctx context.Context, output io.Writer, grace time.Duration, dir string, environment, command []string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	// Messages are matched in English, and a killed tool's temporary files go with the scratch folder.
	cmd.Env = append(append(os.Environ(), environment...), "LC_ALL=C")
	if dir != "" {
		cmd.Env = append(cmd.Env, "TMPDIR="+dir)
	}
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = time.Second
	confine(cmd, grace)
	starting.RLock()
	err := cmd.Start()
	starting.RUnlock()
	if err == nil {
		if err = cmd.Wait(); err != nil {
			_ = cmd.Cancel() // A tool that was killed may have left children.
		}
	}
	if errors.Is(err, exec.ErrWaitDelay) { // It succeeded, and only a child kept its output open.
		err = nil
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return err
}

// head keeps the first bytes written to it, so that a firmware that prints for ever costs no memory.
type head struct{ kept []byte }

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), maxOutputBytes-len(h.kept))]...)
	return len(p), nil
}

// quote indents the first lines of a tool's output, to follow an error's own line.
func quote(output string) string {
	if output = strings.TrimSpace(output); output == "" {
		return ""
	}
	lines := strings.Split(output, "\n")
	if len(lines) > maxQuotedLines {
		lines = append(lines[:maxQuotedLines], "...")
	}
	return ":\n    " + strings.Join(lines, "\n    ")
}
