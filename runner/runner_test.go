package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// The actions of testdata/probe/net.c.
const (
	copyInput = iota
	spin
	useStack
	returnError
	trap
	recurse
	hang
	overrun
	callLibrary
	shorten
)

var boards = []string{"cortex-m0", "cortex-m4", "cortex-m7", "cortex-m55", "rv32"}

func lookup(t *testing.T, name string) *targets.Platform {
	t.Helper()
	platform, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	changeable := *platform
	return &changeable
}

func probe(t *testing.T, target string) *deployer.Deployment {
	t.Helper()
	platform := lookup(t, target)
	if err := runner.Check(platform); err != nil {
		testenv.Missing(t, err)
	}
	files := map[string][]byte{"weights.bin": {11, 22, 33, 44}}
	for _, name := range []string{"net.h", "net.c", "weights.S"} {
		var err error
		if files[name], err = os.ReadFile(filepath.Join("testdata", "probe", name)); err != nil {
			t.Fatal(err)
		}
	}
	return &deployer.Deployment{
		Name: "net", Target: platform, Files: files,
		Inputs:  []ports.Port{{Slots: []ports.Slot{{Type: tensor.Int32, Shape: tensor.Shape{4}}}}},
		Outputs: []ports.Port{{Slots: []ports.Slot{{Type: tensor.Int32, Shape: tensor.Shape{4}, Dynamic: true}}}},
	}
}

func build(t *testing.T, d *deployer.Deployment, options runner.BuildOptions) *runner.Image {
	t.Helper()
	image, err := runner.Build(t.Context(), d, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := image.Close(); err != nil {
			t.Error(err)
		}
	})
	return image
}

func request(action, amount int) []*tensor.Tensor {
	return []*tensor.Tensor{tensor.FromInts(tensor.Int32, tensor.Shape{4}, action, amount, 0, 0)}
}

func run(t *testing.T, image *runner.Image, action, amount int) *runner.Result {
	t.Helper()
	result, err := image.Run(t.Context(), request(action, amount), runner.RunOptions{Repeat: 3})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func wantFailure(t *testing.T, image *runner.Image, action, amount int, mentions ...string) {
	t.Helper()
	_, err := image.Run(t.Context(), request(action, amount), runner.RunOptions{})
	for _, mention := range mentions {
		if err == nil || !strings.Contains(err.Error(), mention) {
			t.Errorf("action %d: got error %v, want one with %q", action, err, mention)
		}
	}
}

func TestBoards(t *testing.T) {
	for _, target := range append([]string{"generic"}, boards...) {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			d := probe(t, target)
			d.Target.Toolchain.Flags = slices.Concat(d.Target.Toolchain.Flags, []string{"-Wall", "-Wextra", "-Werror"})
			image := build(t, d, runner.BuildOptions{Strict: true})
			checkData(t, image)
			checkFailures(t, image)
			if stack := run(t, image, useStack, 0).StackBytes; stack < 1024 || stack > 1024+96 {
				t.Errorf("an array of 1024 bytes took %d of stack", stack)
			}
			if d.Target.BareMetal() {
				wantFailure(t, image, trap, 0, "faulted on "+target+" at pc 0x", " in net_trap")
				wantFailure(t, image, recurse, 0, "stack overflow on "+target)
				checkCounter(t, image)
			} else {
				wantFailure(t, image, trap, 0, "failed on generic (signal: ")
				if result := run(t, image, spin, 100_000); result.Nanoseconds <= 0 || result.Instructions != 0 {
					t.Errorf("got %+v, want a time and no instructions", result)
				}
			}
		})
	}
}

func checkData(t *testing.T, image *runner.Image) {
	const poison = 0xA5A5A5A5 - 1<<32
	for _, c := range []struct {
		action, amount int
		want           []int
	}{
		{copyInput, -5, []int{-5, 22, poison, 0}},
		{callLibrary, 3, []int{3, 22, poison, 20 + 7}},
		{shorten, 2, []int{2, 22}},
	} {
		if got := run(t, image, c.action, c.amount).Outputs[0].Ints(); !slices.Equal(got, c.want) {
			t.Errorf("action %d gave %v, want %v", c.action, got, c.want)
		}
	}
}

func checkFailures(t *testing.T, image *runner.Image) {
	wantFailure(t, image, returnError, 1, "net_run returned error 1 (NET_ERROR_INDEX)")
	wantFailure(t, image, returnError, -9, "net_run returned error -9")
	wantFailure(t, image, shorten, 5, "axis 0 the extent 5")
	_, err := image.Run(t.Context(), request(hang, 0), runner.RunOptions{Timeout: 200 * time.Millisecond})
	if !errors.Is(err, runner.ErrTimeout) {
		t.Errorf("a hang gave %v", err)
	}
}

func checkCounter(t *testing.T, image *runner.Image) {
	turns := []int{2, 3, 1000, 1_000_003}
	if testenv.Full() {
		turns = append(turns, 1<<31+5) // This takes every board's counter past 32 bits.
	}
	base := run(t, image, spin, 1).Instructions
	if base < 10 || base > 60 {
		t.Errorf("a nearly empty run took %d instructions", base)
	}
	for _, n := range turns {
		if got, want := run(t, image, spin, n).Instructions-base, 2*int64(n-1); got != want {
			t.Errorf("%d turns took %d more instructions than one, want %d", n, got, want)
		}
	}
}

func TestSanitizersSeeBothEndsOfTheArena(t *testing.T) {
	image := build(t, probe(t, "generic"), runner.BuildOptions{Sanitize: true})
	run(t, image, overrun, 47)
	wantFailure(t, image, overrun, 48, "heap-buffer-overflow")
	wantFailure(t, image, overrun, -1, "heap-buffer-overflow")
	wantFailure(t, image, callLibrary, 80, "runtime error")
}

func TestCancelEndsARun(t *testing.T) {
	image := build(t, probe(t, "generic"), runner.BuildOptions{})
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	if _, err := image.Run(ctx, request(hang, 0), runner.RunOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestSizesLeaveOutTheBoard(t *testing.T) {
	for _, target := range []string{"generic", "cortex-m4", "rv32"} {
		t.Run(target, func(t *testing.T) {
			var sizes [2]runner.Sizes
			for i := range sizes {
				d := probe(t, target)
				d.Files["weights.bin"] = make([]byte, 64+i*4096)
				var err error
				image := build(t, d, runner.BuildOptions{KeepObjects: i == 1})
				if sizes[i], err = image.Sizes(t.Context()); err != nil {
					t.Fatal(err)
				}
			}
			small, large := sizes[0], sizes[1]
			if large.FlashBytes-small.FlashBytes != 4096 || small.FlashBytes > 8000 || small.StaticBytes > 1200 {
				t.Errorf("got %+v for weights that differ by 4096 bytes", sizes)
			}
		})
	}
}

func TestTooLarge(t *testing.T) {
	d := probe(t, "cortex-m4")
	_, ram := runner.Build(t.Context(), d, runner.BuildOptions{Flags: []string{"-DNET_ARENA_BYTES=4190000"}})
	d.Files["weights.bin"] = make([]byte, 4<<20)
	_, flash := runner.Build(t.Context(), d, runner.BuildOptions{})
	for memory, err := range map[string]error{"ram": ram, "flash": flash} {
		if !errors.Is(err, runner.ErrTooLarge) || !strings.Contains(err.Error(), memory+", and there are 4194304") {
			t.Errorf("%s: got %v", memory, err)
		}
	}
}

func TestMissingToolsNameTheirPackage(t *testing.T) {
	t.Setenv("CC", "")
	for want, spoil := range map[string]func(*targets.Platform){
		"gcc":       func(p *targets.Platform) { p.Toolchain.Compiler = "no-such-compiler" },
		"libc6-dev": func(p *targets.Platform) { p.Toolchain.CPUFlags = []string{"-nostdinc"} },
		"qemu":      func(p *targets.Platform) { p.Run = targets.Run{Command: []string{"no-such"}, Package: "qemu"} },
	} {
		platform := lookup(t, "generic")
		spoil(platform)
		var missing *runner.MissingError
		if err := runner.Check(platform); !errors.As(err, &missing) || missing.Package != want {
			t.Errorf("got %v, want the package %s", err, want)
		}
	}
}

func TestAwkwardScratchFolderAndCC(t *testing.T) {
	scratch := filepath.Join(t.TempDir(), "a b,c")
	if err := os.Mkdir(scratch, 0o777); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", scratch)
	t.Setenv("CC", "cc -DNET_ARENA_BYTES=64")
	for _, target := range []string{"generic", "cortex-m4"} {
		t.Run(target, func(t *testing.T) {
			d := probe(t, target)
			image := build(t, d, runner.BuildOptions{Sanitize: d.Target.Native()})
			run(t, image, overrun, 63) // It is within the arena only if $CC was used.
		})
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
