package quantize

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func numbers(list string) []int {
	values := []int{}
	for _, word := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' }) {
		values = append(values, must(strconv.Atoi(word)))
	}
	return values
}

func normal(random *rand.Rand, shape tensor.Shape, mean, deviation float64) *tensor.Tensor {
	t := tensor.New(tensor.Float32, shape)
	for i := range t.Size() {
		t.SetFloat(i, mean+deviation*random.NormFloat64())
	}
	return t
}

// modelOf reads nodes such as "y = Conv x w:8,4,3,3 pads=1,1,1,1", separated by semicolons. The input is x, a negative
// extent of which is symbolic, and the output is y. A constant is w:SHAPE (random), p:SHAPE (near 1), i:INTEGERS or
// f:NUMBER. A list of one integer ends with a comma.
func modelOf(opset int, shape, text string) *onnx.Model {
	random, declared := rand.New(rand.NewPCG(1, 1)), &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for axis, extent := range numbers(shape) {
		if declared.Dims = append(declared.Dims, onnx.Dim{Value: extent}); extent < 0 {
			declared.Dims[axis].Param = "n" + strconv.Itoa(axis)
		}
	}
	g := &onnx.Graph{Inputs: []onnx.ValueInfo{{Name: "x", Type: declared}}, Outputs: []onnx.ValueInfo{{Name: "y"}}}
	for line := range strings.SplitSeq(text, ";") {
		outputs, call, _ := strings.Cut(line, " = ")
		words := strings.Fields(call)
		n := &onnx.Node{OpType: words[0], Outputs: strings.Fields(outputs)}
		for _, word := range words[1:] {
			if name, value, ok := strings.Cut(word, "="); ok {
				n.Set(attributeOf(name, value))
				continue
			}
			if kind, value, ok := strings.Cut(word, ":"); ok {
				word = kind + strconv.Itoa(len(g.Initializers))
				g.Initializers = append(g.Initializers, onnx.Initializer{Name: word, Tensor: constantOf(random, kind, value)})
			}
			n.Inputs = append(n.Inputs, word)
		}
		g.Nodes = append(g.Nodes, n)
	}
	return &onnx.Model{IRVersion: 7, Opsets: map[string]int{"": opset}, Graph: g}
}

func attributeOf(name, value string) *onnx.Attribute {
	a := &onnx.Attribute{Name: name, Kind: onnx.AttrString, String: value}
	if whole, err := strconv.ParseInt(value, 10, 64); err == nil {
		a = onnx.IntAttribute(name, whole)
	} else if real, err := strconv.ParseFloat(value, 32); err == nil {
		a = &onnx.Attribute{Name: name, Kind: onnx.AttrFloat, Float: float32(real)}
	} else if strings.Contains(value, ",") {
		a = &onnx.Attribute{Name: name, Kind: onnx.AttrInts}
		for _, v := range numbers(value) {
			a.Ints = append(a.Ints, int64(v))
		}
	}
	return a
}

func constantOf(random *rand.Rand, kind, value string) *tensor.Tensor {
	switch kind {
	case "w":
		return normal(random, numbers(value), 0, 0.3)
	case "p":
		return normal(random, numbers(value), 1, 0.2)
	case "i":
		return tensor.FromInts(tensor.Int64, tensor.Shape{len(numbers(value))}, numbers(value)...)
	}
	return tensor.FromFloats(tensor.Float32, tensor.Shape{}, must(strconv.ParseFloat(value, 64)))
}

// samplesOf draws inputs whose mean is not 0. Symbolic extents vary.
func samplesOf(m *onnx.Model, seed uint64, count int) []Sample {
	random, input := rand.New(rand.NewPCG(seed, 2)), m.Graph.Inputs[0]
	samples := make([]Sample, count)
	for i := range samples {
		var shape tensor.Shape
		for axis, dim := range input.Type.Dims {
			if shape = append(shape, dim.Value); dim.Value < 0 {
				shape[axis] = 3 + i%2
			}
		}
		data := ports.Data{Name: input.Name, Tensors: []*tensor.Tensor{normal(random, shape, 0.5, 1)}}
		samples[i] = Sample{Origin: "the sample", Inputs: []ports.Data{data}}
	}
	return samples
}

func defaults(activations tensor.Type) Options {
	o := Options{Activations: activations, Ranges: LeastError, Percentile: 99.99, BiasCorrection: true}
	if activations == tensor.Int16 {
		o.Ranges = MinMax
	}
	return o
}

func quantized(t *testing.T, m *onnx.Model, o Options) *Result {
	t.Helper()
	copied := must(onnx.DecodeModel(must(onnx.EncodeModel(m)), ""))
	r, err := Quantize(t.Context(), copied, samplesOf(m, 1, 32), o)
	if err != nil {
		t.Fatal(err)
	}
	r.Model = must(onnx.DecodeModel(must(onnx.EncodeModel(r.Model)), ""))
	return r
}

// compiled is the graph that a Cortex-M4 would run on a sample.
func compiled(t *testing.T, m *onnx.Model, s Sample) *layers.Graph {
	t.Helper()
	parsed, err := parser.Parse(m, parser.Options{Sample: s.Inputs})
	if err != nil {
		t.Fatal(err)
	}
	g, _, err := passes.Run(parsed.Graph, must(builtin.Lookup("cortex-m4")), nil)
	if err != nil {
		t.Fatal(err)
	}
	return g
}

// outputsOf runs the integer layers that Smelt makes of a model.
func outputsOf(t *testing.T, m *onnx.Model, samples []Sample) (all []float64) {
	t.Helper()
	graphs := map[string]*layers.Graph{}
	for _, s := range samples {
		x := s.Inputs[0].Tensors[0]
		if graphs[x.String()] == nil {
			graphs[x.String()] = compiled(t, m, s)
		}
		all = append(all, must(graphs[x.String()].Evaluate(x))[0].Floats()...)
	}
	return all
}

// heldOutSNR compares two models on samples that calibration has not seen.
func heldOutSNR(t *testing.T, float, integer *onnx.Model) float64 {
	t.Helper()
	samples := samplesOf(float, 2, 8)
	return noiseOf(outputsOf(t, float, samples), outputsOf(t, integer, samples)).SNR()
}

// floatLayers lists the layers that read floats and give floats, other than views.
func floatLayers(g *layers.Graph) (kinds []string) {
	isFloat := func(v *layers.Value) bool { return v.Type.IsFloat() && !v.IsConstant() }
	for _, l := range g.Layers {
		if _, isView := l.Op.(layers.View); !isView && isFloat(l.Outputs[0]) && slices.ContainsFunc(l.Inputs, isFloat) {
			kinds = append(kinds, l.Label())
		}
	}
	return kinds
}

func count(m *onnx.Model, operator string) int {
	return len(slices.DeleteFunc(slices.Clone(m.Graph.Nodes), func(n *onnx.Node) bool { return n.OpType != operator }))
}
