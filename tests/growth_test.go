//go:build linux

package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// BenchmarkGrowth gives the processor time and the peak memory of smelt compile, at a usual size and at ten times it.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name, flags string
		usual       int
		make        func(size int) *onnx.Model
	}{
		{"dense blocks", "--target generic", 300, func(n int) *onnx.Model { return denseBlocks(n, 16) }},
		{"branches", "--target generic", 300, branches},
		{"convolutions", "--target cortex-m55 --optimize ram", 50,
			func(n int) *onnx.Model { return convolutions(n, 32) }},
		{"tiled convolutions", "--target scratchpad-sim", 50, func(n int) *onnx.Model { return convolutions(n, 32) }},
		{"rows", "--target x86-avx2", 224, func(n int) *onnx.Model { return convolutions(20, n) }},
		{"weights", "--target x86-avx2", 6, func(n int) *onnx.Model { return denseBlocks(n, 1024) }},
	} {
		for _, size := range []int{c.usual, 10 * c.usual} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				dir := b.TempDir()
				writeFile(b, dir, "model.onnx", onnxtest.Encode(b, c.make(size)))
				// A child's peak starts from that of its parent, which this resets.
				debug.FreeOSMemory()
				if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
					b.Fatal(err)
				}
				for b.Loop() {
					cmd := limited(dir, "true", strings.Fields("compile model.onnx -o out "+c.flags)...)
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

// addWeights gives a graph a constant that is like no other.
func addWeights(g *onnx.Graph, shape ...int) (name string) {
	weights, random := tensor.New(tensor.Float32, shape), rand.New(rand.NewPCG(uint64(len(g.Initializers)), 0))
	for i := range weights.Size() {
		weights.SetFloat(i, random.NormFloat64())
	}
	name = fmt.Sprint("w", len(g.Initializers))
	g.Initializers = append(g.Initializers, onnx.Initializer{Name: name, Tensor: weights})
	return name
}

// residual chains blocks that each add a function of their input to it. A block makes "t" of "x", both numbered.
func residual(count int, block func(g *onnx.Graph, i int) *onnx.Node) *onnx.Graph {
	g := onnxtest.Graph(fmt.Sprint("x0 -> x", count))
	for i := range count {
		g.Nodes = append(g.Nodes, block(g, i), onnxtest.Node(fmt.Sprintf("r%d = Relu t%[1]d", i)),
			onnxtest.Node(fmt.Sprintf("x%d = Add x%d r%[2]d", i+1, i)))
	}
	return g
}

func denseBlocks(count, width int) *onnx.Model {
	return onnxtest.Model(residual(count, func(g *onnx.Graph, i int) *onnx.Node {
		return onnxtest.Node(fmt.Sprintf("t%d = MatMul x%[1]d %s", i, addWeights(g, width, width)))
	}), 4, width)
}

func convolutions(count, rows int) *onnx.Model {
	return onnxtest.Model(residual(count, func(g *onnx.Graph, i int) *onnx.Node {
		weights := addWeights(g, 16, 16, 3, 3)
		return onnxtest.Node(fmt.Sprintf("t%d = Conv x%[1]d %s", i, weights), "auto_pad", "SAME_UPPER")
	}), 1, 16, rows, 32)
}

// branches has results that are all live at once.
func branches(count int) *onnx.Model {
	g, sum := onnxtest.Graph("x -> y"), "y = Sum"
	for i := range count {
		g.Nodes = append(g.Nodes, onnxtest.Node(fmt.Sprintf("t%d = MatMul x %s", i, addWeights(g, 16, 16))))
		sum += fmt.Sprint(" t", i)
	}
	g.Nodes = append(g.Nodes, onnxtest.Node(sum))
	return onnxtest.Model(g, 4, 16)
}
