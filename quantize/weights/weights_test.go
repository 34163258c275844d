package weights

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func formatNamed(name string) Format {
	return Formats[slices.IndexFunc(Formats, func(f Format) bool { return f.Name == name })]
}

func normal(shape ...int) *tensor.Tensor {
	data, random := tensor.New(tensor.Float32, shape), rand.New(rand.NewPCG(1, 2))
	for i := range data.Size() {
		data.SetFloat(i, random.NormFloat64())
	}
	return data
}

// products has a MatMul for each matrix: "a" multiplies by "a.w", and so on.
func products(matrices ...*tensor.Tensor) *onnx.Model {
	g := &onnx.Graph{}
	for i, matrix := range matrices {
		name := string(rune('a' + i))
		g.Initializers = append(g.Initializers, onnx.Initializer{Name: name + ".w", Tensor: matrix})
		g.Nodes = append(g.Nodes, &onnx.Node{OpType: "MatMul", Inputs: []string{"x", name + ".w"}, Outputs: []string{name}})
	}
	return &onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: g}
}

// The errors are measured on what is written, by the formula of DequantizeLinear.
func TestEachFormatKeepsItsShareOfTheSignal(t *testing.T) {
	const depth, columns = 200, 48
	least := map[string]float64{"float16": 72, "bfloat16": 54, "int8": 42, "int4": 21, "ternary": 5}
	for name, leastDecibels := range least {
		original := normal(depth, columns)
		m := products(original)
		result, err := Shrink(t.Context(), m, Options{Format: formatNamed(name)})
		if err != nil {
			t.Fatal(err)
		}
		stored, block := m.Graph.Initializers, int(m.Graph.Nodes[0].Int("block_size", depth))
		var signal, noise float64
		for i, want := range original.Floats() {
			got := stored[0].Tensor.Float(i)
			if len(stored) > 1 {
				got *= stored[1].Tensor.Float(i/columns/block*columns + i%columns)
			}
			signal, noise = signal+want*want, noise+(got-want)*(got-want)
		}
		if decibels := 10 * math.Log10(signal/noise); decibels < leastDecibels {
			t.Errorf("%s keeps %.1f dB, want %v", name, decibels, leastDecibels)
		}
		if reported := result.Tensors[0].Noise; math.Abs(reported/noise-1) > 1e-6 {
			t.Errorf("%s reports a noise of %v, but has %v", name, reported, noise)
		}
	}
}

func TestTernaryScalesByTheMeanMagnitude(t *testing.T) {
	m := products(tensor.FromInts(tensor.Float32, tensor.Shape{4, 2}, 9, 0, -1, 0, -4, 0, 2, 0))
	if _, err := Shrink(t.Context(), m, Options{Format: formatNamed("ternary")}); err != nil {
		t.Fatal(err)
	}
	steps, scales := m.Graph.Initializers[0].Tensor.Ints(), m.Graph.Initializers[1].Tensor.Floats()
	if !slices.Equal(steps, []int{1, 0, 0, 0, -1, 0, 0, 0}) || !slices.Equal(scales, []float64{4, 0}) {
		t.Errorf("the steps are %v, and the scales %v", steps, scales)
	}
}

func TestWeightsThatStayInFloat(t *testing.T) {
	for _, c := range []struct {
		format, keep, notice string
		first                float64
	}{
		{format: "int8", keep: "a"},
		{format: "int4", first: math.NaN(), notice: "NaN"},
		{format: "ternary", first: math.Inf(1), notice: "infinity"},
		{format: "float16", first: 1e5, notice: "too large"},
	} {
		odd := normal(64, 8)
		odd.SetFloat(0, c.first)
		o := Options{Format: formatNamed(c.format), KeepFloat: strings.Fields(c.keep)}
		result, err := Shrink(t.Context(), products(odd, normal(64, 8)), o)
		if err != nil {
			t.Fatal(err)
		}
		if len(result.Tensors) != 1 || result.Tensors[0].Name != "b.w" ||
			!strings.Contains(strings.Join(result.Notices, ""), c.notice) {
			t.Errorf("%+v gives %+v", c, result)
		}
	}
}

func TestKeepFloatReachesIntoSubgraphs(t *testing.T) {
	for _, keep := range []string{"If", "a", "a*"} {
		m, inner := products(normal(64, 8), normal(64, 8)), products(normal(64, 8)).Graph
		m.Graph.Initializers = m.Graph.Initializers[1:]
		m.Graph.Nodes[0] = onnxtest.Node("y = If c", "then_branch", inner)
		result, err := Shrink(t.Context(), m, Options{Format: formatNamed("int8"), KeepFloat: []string{keep}})
		if err != nil || len(result.Tensors) != 1 || result.Tensors[0].Name != "b.w" {
			t.Errorf("--keep-float %s gives %+v, %v", keep, result, err)
		}
	}
}

func TestInt4KeepsSensitiveWeightsInInt8(t *testing.T) {
	table := normal(300, 64)
	copied := table.Select(tensor.Contiguous(table.Shape).Transpose([]int{1, 0}))
	for _, c := range []struct {
		name    string
		head    *tensor.Tensor
		others  int
		uniform bool
		want    []string
	}{
		{"a copy of the table", copied, 400, false, []string{"a.w", "b.w", "table"}},
		{"another matrix", normal(64, 300), 400, false, []string{"b.w"}},
		{"too many values", copied, 64, false, []string{"a.w", "table"}},
		{"uniform", copied, 400, true, nil},
	} {
		m := products(c.head, normal(64, 64), normal(64, c.others))
		m.Opsets[""] = 21
		m.Graph.Initializers = append(m.Graph.Initializers, onnx.Initializer{Name: "table", Tensor: table})
		m.Graph.Nodes = append(m.Graph.Nodes, onnxtest.Node("x = Gather table tokens"), onnxtest.Node("fresh = Transpose b"),
			onnxtest.Node("v = ScatterND cache places fresh"), onnxtest.Node("shares = Softmax c"), onnxtest.Node("y = MatMul shares v"))
		if _, err := Shrink(t.Context(), m, Options{Format: formatNamed("int4"), Uniform: c.uniform}); err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, stored := range m.Graph.Initializers {
			if stored.Tensor.Type == tensor.Int8 {
				got = append(got, strings.TrimSuffix(stored.Name, "_int8"))
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %v are int8, want %v", c.name, got, c.want)
		}
	}
}
