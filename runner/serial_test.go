package runner_test

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
)

// fault says what becomes of the nth byte in one direction since the image was flashed.
type fault func(n int, b byte) (passed []byte, resets bool)

// bench stands for a board on a desk: a port that is always there, a flash memory, and QEMU behind a cable with faults.
type bench struct {
	t                *testing.T
	cable, port      *os.File
	flashed          string
	mutex            sync.Mutex
	board            *exec.Cmd
	toBoard          io.Writer
	down, up         fault
	sentDown, sentUp int
}

func newBench(t *testing.T) *bench {
	cable, port, err := pty.Open()
	if err != nil {
		testenv.Missing(t, err)
	}
	if _, err := term.MakeRaw(int(port.Fd())); err != nil {
		t.Fatal(err)
	}
	b := &bench{t: t, cable: cable, port: port, flashed: filepath.Join(t.TempDir(), "flashed.elf")}
	go relay(cable, func(bytes []byte) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.board == nil && b.flashed != "" {
			b.powerOn()
		}
		b.pass(bytes, b.down, &b.sentDown, b.toBoard)
	})
	t.Cleanup(func() {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.powerOff()
		b.flashed = ""
		_, _ = port.Close(), cable.Close()
	})
	return b
}

func relay(from io.Reader, to func([]byte)) {
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		to(buffer[:n])
	}
}

func (b *bench) powerOn() {
	board := exec.Command("qemu-system-arm", "-M", "mps2-an386", "-icount", "shift=7,sleep=off", "-display", "none",
		"-monitor", "none", "-serial", "stdio", "-kernel", b.flashed)
	b.toBoard, _ = board.StdinPipe()
	fromBoard, _ := board.StdoutPipe()
	if err := board.Start(); err != nil {
		b.t.Error(err)
		return
	}
	b.board = board
	go relay(fromBoard, func(bytes []byte) {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		if b.board == board {
			b.pass(bytes, b.up, &b.sentUp, b.cable)
		}
	})
}

func (b *bench) powerOff() {
	if b.board != nil {
		_, _ = b.board.Process.Kill(), b.board.Wait()
		b.board = nil
	}
}

func (b *bench) pass(bytes []byte, spoil fault, count *int, to io.Writer) {
	var passed []byte
	for _, one := range bytes {
		*count++
		next, resets := []byte{one}, false
		if spoil != nil {
			next, resets = spoil(*count, one)
		}
		if passed = append(passed, next...); resets {
			b.powerOff()
			break
		}
	}
	_, _ = to.Write(passed) // A board that is off takes nothing.
}

func (b *bench) prepare(down, up fault) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.powerOff()
	b.down, b.up, b.sentDown, b.sentUp = down, up, 0, 0
}

// openings counts the descriptors of the port, here and in a child that was started while it was open.
func (b *bench) openings() (count int) {
	descriptors, _ := filepath.Glob("/proc/self/fd/*")
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.board != nil {
		inherited, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", b.board.Process.Pid))
		descriptors = append(descriptors, inherited...)
	}
	for _, descriptor := range descriptors {
		if name, _ := os.Readlink(descriptor); name == b.port.Name() {
			count++
		}
	}
	return count
}

func every(period int, spoil func(byte) []byte) fault {
	return func(n int, b byte) ([]byte, bool) {
		if n%period == 0 {
			return spoil(b), false
		}
		return []byte{b}, false
	}
}

func after(start int, spoil fault) fault {
	return func(n int, b byte) ([]byte, bool) {
		if n > start {
			return spoil(n, b)
		}
		return []byte{b}, false
	}
}

func resetWhen(holds func(n int) bool) fault {
	return func(n int, b byte) ([]byte, bool) { return []byte{b}, holds(n) }
}

func serialImage(t *testing.T, flash, port string) *runner.Image {
	d := probe(t, "cortex-m4")
	d.Target = extend(t, filepath.Join(testenv.Root(), "examples", "serial"),
		fmt.Sprintf("run: {serial: {port: %q, baud: 921600}, flash: %s}", port, flash))
	d.Target.Toolchain.Flags = append(d.Target.Toolchain.Flags, "-Wall", "-Wextra", "-Werror")
	return build(t, d, runner.BuildOptions{Strict: true})
}

func TestFaultsOnTheSerialLine(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	image := serialImage(t, fmt.Sprintf(`[cp, "{image}", %q]`, b.flashed), b.port.Name())
	drop, damage := func(byte) []byte { return nil }, func(b byte) []byte { return []byte{b ^ 4} }
	split := func(b byte) []byte { return []byte{b, 0x7E, 0x7D} }
	const flagsAndEscapes = 0x7E7D5E7E
	// Each case also shows that the one before it has freed the port and its lock.
	for _, c := range []struct {
		name             string
		down, up         fault
		action           int
		timeout          time.Duration
		console, failure string
	}{
		{name: "dropped bytes", down: every(71, drop), up: every(113, drop)},
		{name: "a line that goes bad", up: after(100, every(7, damage)), failure: "40 frames in a row were damaged"},
		{name: "damaged bytes", down: every(73, damage), up: every(109, damage)},
		{name: "resets without end", up: resetWhen(func(n int) bool { return n%150 == 0 }), failure: "was reset 3 times"},
		{name: "stray bytes", down: every(79, split), up: every(107, split)},
		{name: "a cut line", up: after(50, every(1, drop)), timeout: time.Second, failure: "did not finish on chip"},
		{name: "a reset", up: resetWhen(func(n int) bool { return n == 200 }), console: "so the run began again"},
		{name: "a fault", action: trap, failure: " in net_trap"},
		{name: "a stack overflow", action: recurse, failure: "stack overflow on chip"},
		{name: "an error code", action: returnError, failure: "net_run returned error"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b.prepare(c.down, c.up)
			options := runner.RunOptions{Timeout: cmp.Or(c.timeout, time.Minute)}
			options.Later = append(options.Later, request(copyInput, 5))
			result, err := image.Run(t.Context(), request(c.action, flagsAndEscapes), options)
			if count := b.openings(); count != 1 {
				t.Errorf("the port is open %d times, with the bench's own", count)
			}
			if c.failure != "" || err != nil {
				if c.failure == "" || err == nil || !strings.Contains(err.Error(), c.failure) {
					t.Errorf("got %v, want %q", err, c.failure)
				}
				return
			}
			first, later := result.Outputs[0].Ints(), result.Later[0].Outputs[0].Ints()
			if first[0] != flagsAndEscapes || first[1] != 22 || later[0] != 5 || !strings.Contains(result.Console, c.console) {
				t.Errorf("got %v, %v and %q", first, later, result.Console)
			}
		})
	}
}

func TestFailuresOnTheWayToABoard(t *testing.T) {
	t.Parallel()
	image := serialImage(t, `[sh, -c, "echo no probe for $0; exit 3", "{port}", "{image}"]`, "/dev/null")
	wantFailure(t, image, copyInput, 0, "sh failed to flash the image (exit status 3)", "no probe for /dev/null")
	wantFailure(t, serialImage(t, `["true", "{image}"]`, "/dev/null"), copyInput, 0, "at port /dev/null: cannot open it")
	absent := serialImage(t, `["true", "{image}"]`, filepath.Join(t.TempDir(), "tty"))
	_, err := absent.Run(t.Context(), request(copyInput, 0), runner.RunOptions{Timeout: 2 * time.Second})
	if err == nil || !strings.Contains(err.Error(), "plug in the board") {
		t.Errorf("got %v", err)
	}
}
