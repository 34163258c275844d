package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// DefaultTimeout is how long a run may take unless RunOptions says otherwise.
const DefaultTimeout = 5 * time.Minute

// MaxRepeat is the greatest RunOptions.Repeat.
const MaxRepeat = 10_000_000

// ErrTimeout is wrapped by the error of a run that did not end in time.
var ErrTimeout = errors.New("the firmware did not finish")

// RunOptions steer one run of an image.
type RunOptions struct {
	// Repeat is how many times a timed model runs; the default is once. Counted instructions need no repeats.
	Repeat int
	// Timeout bounds all repeats together.
	Timeout time.Duration
	// Notes, if set, is given each note that the firmware sends, even if the run then fails.
	Notes func([]byte)
	// Later has the inputs of further runs, with no reset before them. A nil tensor keeps what the arena holds.
	Later [][]*tensor.Tensor
}

// Result is the outputs and the cost of a run.
type Result struct {
	// Outputs has a tensor for each output slot. A dynamic one has the extents of this run.
	Outputs []*tensor.Tensor
	// Unit says which one of the next three is not 0. Instructions are exact; the others are medians of the repeats.
	Unit                              Unit
	Instructions, Cycles, Nanoseconds int64
	// EstimatedCycles is 0 unless EstimateRun has set it.
	EstimatedCycles int64
	StackBytes      int
	// Console is what the firmware printed.
	Console string
	// Later has the result of each of RunOptions.Later.
	Later []*Result

	// loopCount is what a counter that failed its check gave.
	loopCount int64
}

// Run runs the image on a tensor for each input slot. Several runs may go on at once; on an exclusive target they take
// turns, and the wait does not count towards the timeout.
func (im *Image) Run(ctx context.Context, inputs []*tensor.Tensor, options RunOptions) (*Result, error) {
	target := im.deployment.Target
	repeat := min(max(options.Repeat, 1), MaxRepeat)
	if target.CountsExactly() {
		repeat = 1
	}
	command, dir, err := im.prepareRun(inputs, repeat, options.Later...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }() // Close reports what cannot be removed.
	if err := buildSimulator(ctx, command); err != nil {
		return nil, err
	}
	release, err := reserve(ctx, target)
	if err != nil {
		return nil, err
	}
	defer release()
	ctx, cancel := im.limit(ctx, options)
	defer cancel()
	var console string
	var runErr error
	if target.Run.Serial.Port != "" {
		console, runErr = im.executeOverSerial(ctx, dir, command, im.replyLimit(repeat, options))
	} else {
		console, runErr = executeRunner(ctx, dir, im.environment(), command)
	}
	if runErr != nil && ctx.Err() != nil || errors.Is(runErr, errNotRun) {
		return nil, runErr
	}
	reply, readErr := fileio.Read(filepath.Join(dir, outputFile), im.replyLimit(repeat, options))
	if errors.Is(readErr, fileio.ErrTooLarge) {
		return nil, fmt.Errorf("the firmware for %s wrote far more to %s than its outputs", target.Name, outputFile)
	}
	if options.Notes != nil {
		reply = takeNotes(reply, repeat, options.Notes)
	}
	slots := ports.Slots(im.deployment.Outputs)
	replies := splitReply(reply, slots, repeat, len(options.Later))
	switch status := cmp.Or(failedStatus(reply, repeat), failedStatus(replies[len(replies)-1], 1)); {
	case status == statusNoDevice && target.HasDevice():
		return nil, fmt.Errorf("%w%s", missingDevice(target), quote(console))
	case status == statusDevice && target.HasDevice():
		return nil, fmt.Errorf("%w%s", &StatusError{im.deployment.Name, status}, quote(console))
	case status != 0:
		return nil, &StatusError{im.deployment.Name, status}
	}
	if runErr != nil {
		return nil, im.diagnose(console, runErr)
	}
	if readErr != nil {
		return nil, fmt.Errorf("the firmware for %s wrote no %s%s", target.Name, outputFile, quote(console))
	}
	if len(replies) <= len(options.Later) {
		return nil, errShortReply
	}
	result, err := decodeReplies(replies, slots, repeat)
	if err == nil {
		result.Console = console
	}
	return result, err
}

// prepareRun makes a folder that holds the inputs, and returns it with the command that is to run there.
func (im *Image) prepareRun(inputs []*tensor.Tensor, repeat int, later ...[]*tensor.Tensor,
) (command []string, dir string, err error) {
	if command, err = findEmulator(im.deployment.Target); err != nil {
		return nil, "", err
	}
	image := filepath.Join("..", imageName)
	if im.deployment.Target.Run.Serial.Port != "" {
		image = imageName // the stamped copy
	}
	for i := range command {
		command[i] = strings.ReplaceAll(command[i], "{image}", image)
	}
	request, err := encodeRequest(ports.Slots(im.deployment.Inputs), inputs, repeat, later...)
	if err != nil {
		return nil, "", err
	}
	if dir, err = os.MkdirTemp(im.dir, "run"); err != nil {
		return nil, "", err
	}
	return command, dir, os.WriteFile(filepath.Join(dir, inputFile), request, 0o666)
}

func (im *Image) limit(ctx context.Context, options RunOptions) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(options.Timeout, DefaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w on %s within %v; it hangs, or needs a longer --timeout",
		ErrTimeout, im.deployment.Target.Name, timeout))
}

// replyLimit keeps a firmware that writes without end from filling the memory.
func (im *Image) replyLimit(repeat int, options RunOptions) int64 {
	const slack, mostNoteBytes = 1 << 20, 8 << 30
	perRun := recordBytes + outputBytes(ports.Slots(im.deployment.Outputs))
	limit := int64(slack + repeat*recordBytes + (1+len(options.Later))*perRun)
	if options.Notes != nil {
		limit += mostNoteBytes
	}
	return limit
}

func (im *Image) environment() []string {
	if im.options.Sanitize {
		// Generated code has no heap, and the leak check is most of a short run.
		return []string{"ASAN_OPTIONS=detect_leaks=0:" + os.Getenv("ASAN_OPTIONS")}
	}
	// Lazy binding would add the dynamic linker's time and stack to the first run.
	return []string{"LD_BIND_NOW=1"}
}
