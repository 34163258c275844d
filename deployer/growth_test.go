package deployer

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// jobs make models that grow in one way, from a usual size on.
var jobs = []struct {
	name  string
	usual int
	make  func(size int) *onnx.Model
}{
	{"depth", 100, func(blocks int) *onnx.Model { return residualBlocks(blocks, 8, 8) }},
	{"pixels", 64 * 64, func(pixels int) *onnx.Model { return residualBlocks(4, 8, pixels/64) }},
	{"weights", 1 << 20, func(weights int) *onnx.Model {
		g := onnxtest.Graph("x -> y", noise("w", weights/256, 256), nodef("t = Transpose w"), nodef("y = MatMul x t"))
		return onnxtest.Model(g, 1, 256)
	}},
	{"elementwise", 1000, func(nodes int) *onnx.Model {
		g := onnxtest.Graph(fmt.Sprint("v0 -> v", nodes))
		for i := range nodes {
			g.Nodes = append(g.Nodes, nodef("v%d = %s v%d v%d", i+1, []string{"Add", "Mul"}[i%2], i, i/2))
		}
		return onnxtest.Model(g, 64)
	}},
	{"branches", 300, func(branches int) *onnx.Model {
		g := onnxtest.Graph("x -> y", onnxtest.Node("y = Concat", "axis", 1))
		for i := range branches {
			g.Nodes[0].Inputs = append(g.Nodes[0].Inputs, fmt.Sprint("v", i))
			g.Nodes = append(g.Nodes, noise(fmt.Sprint("w", i), 16, 4), nodef("v%d = MatMul x w%[1]d", i))
		}
		return onnxtest.Model(g, 2, 16)
	}},
	{"ports", 100, func(ports int) *onnx.Model {
		g := &onnx.Graph{}
		for i := range ports {
			g.Inputs = append(g.Inputs, onnx.ValueInfo{Name: fmt.Sprint("x", i)})
			g.Outputs = append(g.Outputs, onnx.ValueInfo{Name: fmt.Sprint("y", i)})
			g.Nodes = append(g.Nodes, nodef("y%d = Softmax x%[1]d", i))
		}
		return onnxtest.Model(g, 16)
	}},
	{"functions", 500, func(functions int) *onnx.Model {
		m := onnxtest.Model(onnxtest.Graph(fmt.Sprint("v0 -> v", functions)), 16)
		for i := range functions {
			m.Graph.Nodes = append(m.Graph.Nodes, nodef("v%d = f%d v%[2]d", i+1, i))
			m.Functions = append(m.Functions, &onnx.Function{
				Name: fmt.Sprint("f", i), Inputs: []string{"x"}, Outputs: []string{"y"},
				Nodes: []*onnx.Node{nodef("y = Softmax x")},
			})
		}
		return m
	}},
	{"iterations", 100, func(trips int) *onnx.Model {
		body := onnxtest.Graph("i go a s -> go b t", nodef("b = Softmax a"), nodef("t = SequenceInsert s b"))
		return onnxtest.Model(onnxtest.Graph("x -> y", onnxtest.Ints("trips", trips), nodef("empty = SequenceEmpty"),
			onnxtest.Node("last all = Loop trips _ x empty", "body", body),
			onnxtest.Node("y = ConcatFromSequence all", "axis", 0)), 16)
	}},
}

func nodef(format string, arguments ...any) *onnx.Node {
	return onnxtest.Node(fmt.Sprintf(format, arguments...))
}

func noise(name string, shape ...int) *onnx.Node {
	data := tensor.New(tensor.Float32, shape)
	for i := range data.Size() {
		data.SetFloat(i, rand.Float64())
	}
	return onnxtest.Node(name+" = Constant", "value", data)
}

func residualBlocks(blocks, channels, rows int) *onnx.Model {
	g := onnxtest.Graph(fmt.Sprint("v0 -> v", blocks))
	for i := range blocks {
		g.Nodes = append(g.Nodes, noise(fmt.Sprint("w", i), channels, channels, 3, 3),
			onnxtest.Node(fmt.Sprintf("c%d = Conv v%[1]d w%[1]d", i), "pads", []int64{1, 1, 1, 1}),
			nodef("r%d = Relu c%[1]d", i), nodef("v%d = Add r%d v%[2]d", i+1, i))
	}
	return onnxtest.Model(g, 1, channels, rows, 64)
}

// BenchmarkGrowth compiles each job at its usual size, and at ten times that.
func BenchmarkGrowth(b *testing.B) {
	for _, job := range jobs {
		for _, name := range []string{"generic", "cortex-m55", "mempool"} {
			target, err := builtin.Lookup(name)
			if err != nil {
				b.Fatal(err)
			}
			o := Options{Target: target, Optimize: map[string]string{"cortex-m55": "ram"}[name]}
			for _, times := range []int{1, 10} {
				b.Run(fmt.Sprintf("%s/%s/x%d", job.name, name, times), func(b *testing.B) {
					file := onnxtest.Encode(b, job.make(times*job.usual))
					b.ReportAllocs()
					for b.Loop() {
						model, err := onnx.DecodeModel(file, "")
						if err == nil {
							_, err = (&Model{file: model}).Compile(o)
						}
						if err != nil {
							b.Fatal(err)
						}
					}
				})
			}
		}
	}
}
