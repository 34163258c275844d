package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/creack/pty"
	"go.bug.st/serial"
	"golang.org/x/term"

	"github.com/smelt/smelt/runner/internal/wire"
	"github.com/smelt/smelt/targets"
)

// errNotRun is wrapped by the errors of the way to a board, which say nothing of the firmware.
var errNotRun = errors.New("cannot run")

// startPatience is how long a board that has been flashed may take to bring up its port, and again to answer.
const startPatience = 20 * time.Second

// executeOverSerial does what a runner with semihosting would: it leaves the output file in dir, and returns the console.
func (im *Image) executeOverSerial(ctx context.Context, dir string, command []string, mostOutput int64) (string, error) {
	target := im.deployment.Target
	job, err := im.stamp(dir)
	var outcome *wire.Outcome
	if job.MostOutput = mostOutput; err == nil {
		outcome, err = serve(ctx, target.Run, dir, command, job)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, outputFile), outcome.Output, 0o666)
	}
	switch {
	case errors.Is(err, ErrTimeout):
		return "", err
	case err != nil:
		return "", fmt.Errorf("%w on %s, at port %s: %w", errNotRun, target.Name, target.Run.Serial.Port, err)
	case outcome.Status != 0:
		err = fmt.Errorf("exit status %d", outcome.Status)
	}
	return string(outcome.Console), err
}

// stamp puts the image that is to be flashed in dir.
func (im *Image) stamp(dir string) (job wire.Job, err error) {
	image, err := os.ReadFile(im.path(imageName))
	if err != nil {
		return job, err
	}
	if image, job.Identity, err = wire.Stamp(image); err != nil {
		return job, err
	}
	if job.Input, err = os.ReadFile(filepath.Join(dir, inputFile)); err != nil {
		return job, err
	}
	return job, os.WriteFile(filepath.Join(dir, imageName), image, 0o666)
}

// serve runs a flash command before the job, and any other beside it.
func serve(ctx context.Context, run targets.Run, dir string, command []string, job wire.Job) (*wire.Outcome, error) {
	start := func(ctx context.Context, port string) (string, error) {
		words := make([]string, len(command))
		for i, word := range command {
			words[i] = strings.ReplaceAll(word, "{port}", port)
		}
		return executeRunner(ctx, dir, nil, words)
	}
	// The port stays closed meanwhile, since a boot loader may need it, and one on the chip's own USB vanishes.
	if len(run.Flash) > 0 {
		if output, err := start(ctx, run.Serial.Port); err != nil {
			return nil, fmt.Errorf("%s failed to flash the image (%w)%s", filepath.Base(command[0]), err, quote(output))
		}
	}
	line, err := openPort(ctx, run.Serial)
	if err != nil {
		return nil, err
	}
	defer line.close()
	if len(run.Flash) == 0 {
		var end context.CancelCauseFunc
		ctx, end = context.WithCancelCause(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			output, err := start(ctx, line.name)
			if err == nil {
				err = errors.New("exit status 0")
			}
			end(fmt.Errorf("%s has ended (%w)%s", filepath.Base(command[0]), err, quote(output)))
		}()
		defer func() { end(nil); <-ended }()
	}
	return wire.Line{Port: line, Baud: run.Serial.Baud, Patience: startPatience}.Run(ctx, job)
}

// port is the host's end of a line. Its name is what a command opens.
type port struct {
	io.ReadWriter
	name  string
	close func()
}

func openPort(ctx context.Context, settings targets.Serial) (*port, error) {
	if settings.Port == targets.PseudoTerminal {
		return openPseudoTerminal()
	}
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		starting.Lock()
		opened, err := serial.Open(settings.Port, &serial.Mode{BaudRate: settings.Baud})
		if err == nil {
			keepFromChildren(opened)
		}
		starting.Unlock()
		if err == nil {
			return &port{opened, settings.Port, func() {
				_ = opened.ResetOutputBuffer() // Closing would wait for a board that takes no bytes.
				_ = opened.Close()
			}}, nil
		}
		advice, mayPass := adviseOn(err)
		if !mayPass || ctx.Err() != nil || time.Since(start) > startPatience {
			return nil, fmt.Errorf("cannot open it (%w); %s", err, advice)
		}
	}
}

// adviseOn also tells whether the error is one that a port gives while it comes up.
func adviseOn(err error) (advice string, mayPass bool) {
	refusal, isKnown := errors.AsType[*serial.PortError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist) || isKnown && refusal.Code() == serial.PortNotFound:
		return "plug in the board, or give its port under run.serial", true
	case isKnown && refusal.Code() == serial.PermissionDenied:
		return "join the group that owns it, such as dialout", true
	case isKnown && refusal.Code() == serial.PortBusy:
		return "close the terminal program that has it open", true
	}
	return "check the port and the baud rate under run.serial", false
}

func openPseudoTerminal() (*port, error) {
	ours, theirs, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("this system gives no pseudo-terminal: %w", err)
	}
	opened := &port{ours, theirs.Name(), func() { _, _ = theirs.Close(), ours.Close() }}
	if _, err := term.MakeRaw(int(theirs.Fd())); err != nil {
		opened.close()
		return nil, err
	}
	return opened, nil
}
