// Package command is the smelt command: its flags, its printing and its exit status. A program that has added targets
// of its own with builtin.Add calls Main, as the module in examples/sparse does.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/runner"
)

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// cleanUpTime is how long an interrupted command may take to end its tools and remove their files. It is used up
// only by long work in Go, which runs no tool.
const cleanUpTime = 2 * time.Second

// Main runs the command that os.Args gives, and returns the exit status.
func Main() int {
	// Memory that is never touched costs nothing, and spares a small heap the collections that would slow it down.
	const ballastBytes = 32 << 20
	defer runtime.KeepAlive(make([]byte, ballastBytes))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed pipe then fails a write, and does not end Smelt before it has cleaned up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	status := make(chan int, 1)
	go func() { status <- (&app{stdout: os.Stdout, stderr: os.Stderr}).execute(ctx, os.Args[1:]) }()
	select {
	case code := <-status:
		return code
	case <-ctx.Done():
	}
	select {
	case code := <-status:
		return code
	case <-time.After(cleanUpTime):
		fileio.Stop()
		runner.RemoveImages()
		return exitInterrupted
	}
}

// app is the state of one command.
type app struct {
	stdout, stderr io.Writer
	json           bool
	progress       *progressLine
	// started tells that the arguments were accepted, and reported that the report has been printed.
	started, reported bool
}

// errExplained ends a command that has already said why it fails.
var errExplained = errors.New("failed")

// usageError is a mistake in the command line that shows only after cobra has accepted it.
type usageError struct{ error }

func usagef(format string, arguments ...any) error {
	return usageError{fmt.Errorf(format, arguments...)}
}

func (a *app) execute(ctx context.Context, arguments []string) int {
	a.progress = startProgress(a.stderr)
	defer a.progress.Stop()
	fileio.Watch()
	root := a.root()
	root.SetArgs(arguments)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	} else if errors.Is(err, errExplained) {
		return exitFailure
	}
	status := exitFailure
	if _, usage := errors.AsType[usageError](err); usage || !a.started {
		status = exitUsage
	} else if ctx.Err() != nil {
		status, err = exitInterrupted, errors.New("interrupted")
	}
	a.warnf("smelt: %v", err)
	if status == exitUsage {
		a.warnf("See '%s --help'.", command.CommandPath())
	} else if !a.reported {
		_ = a.print(report.Failure{Error: err.Error()}) // The error is on standard error already.
	}
	return status
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "smelt",
		Short: "Turn an ONNX or TFLite model into C for one piece of hardware; build, run and check it",
		Example: `  smelt run model.onnx --target cortex-m4
  smelt compile model.onnx --target cortex-m4 -o firmware/model
  smelt test examples/digits`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(*cobra.Command, []string) error {
			return usagef("give a command: compile, run, test, inspect, quantize, evaluate, targets or doctor")
		},
		PersistentPreRun: func(*cobra.Command, []string) { a.started = true },
	}
	root.SetFlagErrorFunc(plainFlagError)
	root.SetVersionTemplate("smelt {{.Version}}\n")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object on standard output, and nothing else")
	root.AddCommand(a.compile(), a.run(), a.test(), a.selfTest(), a.inspect(), a.quantize(), a.evaluate(), a.targets(), a.doctor())
	addCompletions(root.Commands())
	return root
}

// plainFlagError says what a flag takes, where the error would name a function of Go.
func plainFlagError(_ *cobra.Command, err error) error {
	number, ok := errors.AsType[*strconv.NumError](err)
	if !ok {
		return err
	}
	advice := cmp.Or(map[string]string{
		"ParseBool": "write true or false", "ParseFloat": "write a number, such as 2.5",
		"ParseUint": "write a whole number of 0 or more",
	}[number.Func], "write a whole number")
	if errors.Is(err, strconv.ErrRange) {
		advice = "it is out of range"
	}
	return errors.New(strings.TrimSuffix(err.Error(), number.Error()) + advice)
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func (a *app) print(r report.Report) error {
	a.reported = true
	a.progress.Clear()
	return report.Write(a.stdout, r, a.json)
}

func (a *app) warnf(format string, arguments ...any) {
	a.progress.Clear()
	_, _ = fmt.Fprintf(a.stderr, format+"\n", arguments...) // There is nowhere left to report a failure.
}

func (a *app) notices(notices []string) {
	for _, notice := range notices {
		a.warnf("notice: %s", notice)
	}
}

var oneModel = oneOf("ONNX or TFLite model")

// oneOf accepts exactly one argument.
func oneOf(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, arguments []string) error {
		if len(arguments) != 1 {
			return usagef("give one %s, not %d arguments", what, len(arguments))
		}
		return nil
	}
}

// about names the file that an error is about.
func about(path string, err error) error {
	return fmt.Errorf("%s: %w", path, err)
}
