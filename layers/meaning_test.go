package layers

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

func filled(t tensor.Type, shape tensor.Shape, values ...float64) *tensor.Tensor {
	return tensor.FromFloats(t, shape, values...)
}

// layerOn makes a graph of one layer, whose inputs are like the tensors.
func layerOn(op Op, in []*tensor.Tensor) (g *Graph, err error) {
	var b Builder
	err = Try(func() {
		var values []*Value
		for _, t := range in {
			values = append(values, b.Input("", t.Type, t.Shape))
		}
		g = b.Finish(b.One(op, values...))
	})
	return g, err
}

func resultOf(t *testing.T, op Op, in ...*tensor.Tensor) *tensor.Tensor {
	t.Helper()
	g, err := layerOn(op, in)
	if err != nil {
		t.Fatal(err)
	}
	out, err := g.Evaluate(in...)
	if err != nil {
		t.Fatal(err)
	}
	return out[0]
}

func line(kernel, stride, dilation, before, after int) Window {
	return Window{
		Kernel: tensor.Shape{kernel}, Strides: []int{stride}, Dilations: []int{dilation},
		Before: []int{before}, After: []int{after},
	}
}

// The expected values are worked out from each layer's definition.
func TestValuesOfLayers(t *testing.T) {
	const f32, i8 = tensor.Float32, tensor.Int8
	row := func(t tensor.Type, v ...float64) *tensor.Tensor { return filled(t, tensor.Shape{1, 1, len(v)}, v...) }
	list := func(t tensor.Type, v ...float64) *tensor.Tensor { return filled(t, tensor.Shape{len(v)}, v...) }
	one := func(t tensor.Type, v float64) *tensor.Tensor { return filled(t, tensor.Shape{}, v) }
	x := row(f32, 1, 2, 3, 4)
	quarter := Requant{Rounding: Rounding{Range: FullRange(i8, 10), Shift: 2}, Multipliers: []int32{1}}
	for name, c := range map[string]struct {
		op   Op
		in   []*tensor.Tensor
		want []float64
	}{
		"dilated, padded Conv": {Conv{Filter: Filter{line(2, 1, 2, 1, 0), 1}},
			[]*tensor.Tensor{x, row(f32, 10, 1), list(f32, 100)}, []float64{102, 113, 124}},
		"strided ConvTranspose": {ConvTranspose{Filter: Filter{line(3, 2, 1, 0, 0), 1}},
			[]*tensor.Tensor{row(f32, 1, 2), row(f32, 1, 10, 100), list(f32, 0)}, []float64{1, 10, 102, 20, 200}},
		"QConv pads with its zero point": {QConv{Filter{line(2, 1, 1, 1, 0), 1},
			Products{InputZero: 3, WeightZeros: []int{0}, Requant: &quarter}},
			[]*tensor.Tensor{row(i8, 5, 127), row(i8, 1, 5), list(tensor.Int32, 0)}, []float64{13, 127}},
		"padding never wins a MaxPool": {MaxPool{Pooling{line(2, 2, 1, 1, 1)}},
			[]*tensor.Tensor{row(f32, -1, -2, -3, -4)}, []float64{-1, -2, -4}},
		"AveragePool without pads": {AveragePool{Averaging{Pooling{line(2, 2, 1, 1, 1)}, false}},
			[]*tensor.Tensor{x}, []float64{1, 2.5, 4}},
		"AveragePool with pads": {AveragePool{Averaging{Pooling{line(2, 2, 1, 1, 1)}, true}},
			[]*tensor.Tensor{x}, []float64{0.5, 2.5, 2}},
		"Quantize ties to even, and saturates": {Quantize{},
			[]*tensor.Tensor{list(f32, 1, 3, -1000), one(f32, 2), one(i8, 1)}, []float64{1, 3, -128}},
		"Softmax":  {Softmax{0}, []*tensor.Tensor{list(f32, 0, math.Log(3))}, []float64{0.25, 0.75}},
		"Cumulate": {Cumulate{Add, 2, true, true}, []*tensor.Tensor{x}, []float64{9, 7, 4, 0}},
		"LayerNorm": {LayerNorm{Normalization{Axes: []int{0}}},
			[]*tensor.Tensor{list(f32, 1, 5), list(f32, 2, 3), list(f32, 0, 1)}, []float64{-2, 4}},
		"the last of equal maxima": {ArgReduce{Max, 0, true}, []*tensor.Tensor{list(f32, 7, 1, 7, 0)}, []float64{2}},
		"Gather from the end":      {Gather{2}, []*tensor.Tensor{x, list(tensor.Int64, -1, 0)}, []float64{4, 1}},
	} {
		got := resultOf(t, c.op, c.in...).Floats()
		if !slices.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-6 }) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestRounding(t *testing.T) {
	up := Rounding{Range: FullRange(tensor.Int8, 0), Shift: 1}
	even := up
	even.TiesToEven = true
	for v, want := range map[int64][2]int64{1: {1, 0}, 3: {2, 2}, -1: {0, 0}, -3: {-1, -2}, 999: {127, 127}} {
		if got := [2]int64{up.Round(v), even.Round(v)}; got != want {
			t.Errorf("half of %d rounds up and to even as %v, want %v", v, got, want)
		}
	}
}

// Tiling, streaming and the cores' shares all rest on this.
func TestOutputsDependOnlyOnTheirFootprints(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noise := func(shape ...int) *tensor.Tensor {
		values := make([]float64, tensor.Shape(shape).Size())
		for i := range values {
			values[i] = random.Float64()
		}
		return filled(tensor.Float32, shape, values...)
	}
	for range 20 {
		w := line(2+random.IntN(2), 1+random.IntN(3), 1+random.IntN(2), random.IntN(2), random.IntN(2))
		x, weights, bias := noise(1, 4, 7), noise(2, 2, w.Kernel[0]), noise(2)
		checkFootprint(t, Conv{Filter: Filter{w, 2}}, x, weights, bias)
		checkFootprint(t, ConvTranspose{Filter: Filter{w, 2}}, x, weights, bias)
		checkFootprint(t, AveragePool{Averaging{Pooling{w}, true}}, x)
	}
	checkFootprint(t, MatMul{}, noise(2, 3, 4), noise(1, 4, 2), noise(2))
	checkFootprint(t, Concat{1}, noise(2, 3), noise(2, 2))
	checkFootprint(t, Reduce{Add, []int{1}}, noise(2, 3, 2))
	checkFootprint(t, Softmax{1}, noise(2, 3, 2))
}

// checkFootprint makes each input element NaN in turn. Only outputs whose footprint has it may become NaN.
func checkFootprint(t *testing.T, op Local, in ...*tensor.Tensor) {
	t.Helper()
	g, err := layerOn(op, in)
	if err != nil {
		t.Fatal(err)
	}
	for i, reaches := range op.Footprint(g.Layers[0]) {
		for position, from := range in[i].Shape.Indices() {
			kept := in[i].At(position)
			in[i].Set(position, tensor.FloatScalar(tensor.Float32, math.NaN()))
			y := resultOf(t, op, in...)
			in[i].Set(position, kept)
			for at, to := range y.Shape.Indices() {
				if math.IsNaN(y.Float(at)) && !reads(reaches, to, from) {
					t.Fatalf("%s %v: output %v reads %v of input %d, outside its footprint", op.Kind(), op, to, from, i)
				}
			}
		}
	}
}

func reads(reaches []Reach, output, input []int) bool {
	for axis, r := range reaches {
		if r.IsWhole() {
			continue
		}
		if start, end := r.Span(symbolic.Const(output[r.Axis]), symbolic.Const(1)); input[axis] < start.Low() || input[axis] >= end.Low() {
			return false
		}
	}
	return true
}

func TestInputsThatDoNotFitAreRefused(t *testing.T) {
	zeros := func(t tensor.Type, shape ...int) *tensor.Tensor { return tensor.New(t, shape) }
	matrix := zeros(tensor.Float32, 2, 3)
	for want, c := range map[string]struct {
		op Op
		in []*tensor.Tensor
	}{
		"has no axis 2":      {Softmax{2}, []*tensor.Tensor{matrix}},
		"must have one type": {Concat{0}, []*tensor.Tensor{matrix, zeros(tensor.Int8, 2, 3)}},
		"[2,3]":              {MatMul{}, []*tensor.Tensor{matrix, matrix, zeros(tensor.Float32)}},
		"takes 3 inputs":     {MatMul{}, []*tensor.Tensor{matrix}},
	} {
		if _, err := layerOn(c.op, c.in); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", c.op.Kind(), err, want)
		}
	}
}

// The integer gates would leave each of these out.
func TestCellsWithExtrasHaveNoPlainGates(t *testing.T) {
	if !(Recurrent{Cell: LSTM}).HasPlainGates() {
		t.Error("a plain LSTM has no plain gates")
	}
	for _, op := range []Recurrent{{Peepholes: true}, {Coupled: true}, {QuantizedHidden: true}} {
		if op.Cell = LSTM; op.HasPlainGates() {
			t.Errorf("%v has plain gates", op)
		}
	}
}
