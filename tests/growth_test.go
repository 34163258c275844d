//go:build linux

package tests

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
)

// inputsOf gives the files of a job of some size, by their names.
type inputsOf func(b *testing.B, size int) map[string][]byte

func modelFile(build func(size int) *onnx.Model) inputsOf {
	return func(b *testing.B, size int) map[string][]byte {
		return map[string][]byte{"model": onnxtest.Encode(b, build(size))}
	}
}

// BenchmarkGrowth gives the processor time and the peak memory of a command, at a usual size and at ten times it.
// Both include the compilers and emulators that it starts.
func BenchmarkGrowth(b *testing.B) {
	const (
		compile  = "compile model -o out --target "
		quantize = "quantize model -o out.onnx --calibration data"
		evaluate = "evaluate model --target generic --data data"
	)
	examples := filepath.Join(testenv.Root(), "examples")
	blocks := func(n int) *onnx.Model { return convolutions(n, 32) }
	for _, c := range []struct {
		name, command string
		usual         int
		inputs        inputsOf
	}{
		{"dense blocks", compile + "generic", 300, modelFile(func(n int) *onnx.Model { return denseBlocks(n, 16) })},
		{"branches", compile + "generic", 300, modelFile(branches)},
		{"convolutions", compile + "cortex-m55 --optimize ram", 50, modelFile(blocks)},
		{"tiled convolutions", compile + "scratchpad-sim", 50, modelFile(blocks)},
		{"three levels", compile + "examples/three-level", 50, modelFile(blocks)},
		{"rows", compile + "x86-avx2", 224, modelFile(func(n int) *onnx.Model { return convolutions(20, n) })},
		{"weights", compile + "x86-avx2", 6, modelFile(func(n int) *onnx.Model { return denseBlocks(n, 1024) })},
		{"TFLite", compile + "cortex-m4", 50, integerConvolutions("ADD")},
		{"one region", compile + "examples/npu", 50, integerConvolutions("ADD")},
		{"many regions", compile + "examples/npu", 50, integerConvolutions("MUL")},
		{"trees", compile + "x86-avx2", 300, modelFile(forest)},
		{"compact trees", compile + "cortex-m4", 300, modelFile(forest)},
		{"prefill", compile + "x86-avx2 --dim new=1 --dim past=512 --prefill new=64 --state past.*=present.*", 12,
			modelFile(tiedDecoder)},
		{"quantised layers", quantize, 20, func(b *testing.B, n int) map[string][]byte { return rowsFor(b, convolutions(n, 4), 16) }},
		{"calibration", quantize, 100, func(b *testing.B, n int) map[string][]byte { return rowsFor(b, convolutions(4, 4), n) }},
		{"packed weights", "quantize model -o out.onnx --weights int4", 3,
			modelFile(func(n int) *onnx.Model { return denseBlocks(n, 1024) })},
		{"table", evaluate, 100_000, func(b *testing.B, n int) map[string][]byte { return rowsFor(b, means(1, 3), n) }},
		{"images", evaluate + " --scale 1/255 --fit crop", 1000, func(b *testing.B, n int) map[string][]byte { return images(b, n, 64) }},
		{"pixels", evaluate + " --scale 1/255 --fit crop", 4, func(b *testing.B, n int) map[string][]byte {
			return images(b, 1, int(math.Sqrt(float64(n)*1e6)))
		}},
		{"recording", evaluate + " --hop 16000", 360, recording},
		{"serial line", "run model --target examples/serial", 4, modelFile(func(n int) *onnx.Model {
			return onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Node("y = Neg x")), n<<8)
		})},
	} {
		for _, size := range []int{c.usual, 10 * c.usual} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				dir := b.TempDir()
				for name, content := range c.inputs(b, size) {
					writeFile(b, dir, name, content)
				}
				// A child's peak starts from that of its parent, which this resets.
				debug.FreeOSMemory()
				if err := errors.Join(os.Symlink(examples, filepath.Join(dir, "examples")),
					os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)); err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					cmd := limited(dir, "true", strings.Fields(c.command)...)
					if output, err := cmd.CombinedOutput(); err != nil {
						b.Fatalf("%v: %s", err, output)
					}
					b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), "CPU-s")
					b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MB")
				}
			})
		}
	}
}
