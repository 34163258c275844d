package passes_test

import (
	"math"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
)

// runFor is run for a target, with one float output that may be off by a share of its greatest magnitude.
func (m *model) runFor(target, last string, share float64, y *value) *layers.Graph {
	m.t.Helper()
	before := m.Finish(y)
	want := m.evaluate(before)[0]
	after, _, err := passes.RunThrough(last, before, platform(m.t, target))
	if err != nil {
		m.t.Fatalf("%v\n%v", err, before)
	}
	if d := distance(m.evaluate(after)[0], want); d > share*magnitude(want) {
		m.t.Fatalf("the output is off by %g\n%v\n%v", d, before, after)
	}
	return after
}

func (m *model) wholeNumbers(low, high int, shape ...int) *tensor.Tensor {
	data := tensor.New(tensor.Float32, shape)
	for i := range data.Size() {
		data.SetFloat(i, float64(m.Between(low, high)))
	}
	return data
}

func (m *model) assign(x, updates *value, positions ...int) *value {
	indices := layers.NewLiteral(tensor.FromInts(tensor.Int64, tensor.Shape{len(positions)}, positions...))
	flat := m.ScatterElements(m.Reshape(x, x.Shape.Size()), indices, m.Reshape(updates, len(positions)), 0, "")
	return m.Reshape(flat, x.Shape...)
}

// rescaled is how DORY requantises.
func (m *model) rescaled(x *value, multiplier, divisor, low float64) *value {
	wide := m.Cast(x, tensor.Int64)
	return m.Clamp(m.Cast(m.Div(m.Mul(wide, layers.Like(wide, multiplier)), layers.Like(wide, divisor)), x.Type), low, 255)
}

func (m *model) decoded(x *value, positions ...float64) *value {
	sides := m.Reshape(m.Slice(x, 1, 0, 8, 1), 1, 2, 4, x.Shape[2])
	weights := layers.NewLiteral(tensor.FromFloats(tensor.Float32, tensor.Shape{4, 1}, positions...))
	return m.Reshape(m.Reduce(layers.Add, m.Mul(m.One(layers.Softmax{Axis: 2}, sides), weights), 2), 1, 2, x.Shape[2])
}

func TestFormsForMicrocontrollers(t *testing.T) {
	for name, c := range map[string]struct {
		build func(m *model) *value
		want  string
	}{
		"filter bank": {func(m *model) *value {
			return m.One(layers.MatMul{}, m.floats(2, 3, 200), m.bank(tensor.Float32), m.constant(37))
		}, "FilterBank"},
		"filter bank on the left": {func(m *model) *value {
			return m.One(layers.MatMul{}, m.Transpose(m.bank(tensor.Float32), 1, 0), m.floats(2, 200, 3), number(0.5))
		}, "FilterBank"},
		"detector's head": {func(m *model) *value {
			m.activations = []tensor.Type{tensor.Int8, tensor.Uint8}
			levels := m.Concat(2, m.activation(1, 9, 6), m.activation(1, 9, 3))
			return m.Concat(1, m.decoded(levels, 0, 1, 2, 3), m.Slice(levels, 1, 8, 1, 1))
		}, "SoftArgMax SoftArgMax Concat Dequantize Dequantize Concat Concat"},
		"keypoints": {func(m *model) *value {
			m.activations = []tensor.Type{tensor.Int8}
			return m.decoded(m.activation(1, 8, 3), -1, -0.5, 0, 0.5)
		}, "SoftArgMax Elementwise Elementwise"},
		"uneven positions": {func(m *model) *value {
			m.activations = []tensor.Type{tensor.Int8}
			return m.decoded(m.activation(1, 8, 3), 0, 1, 2, 4)
		}, "Dequantize Softmax Elementwise Reduce"},
		"assignment": {func(m *model) *value {
			return m.assign(m.floats(3, 5), m.floats(4), 1, 3, 11, 13)
		}, "Overwrite"},
		"uneven assignment": {func(m *model) *value {
			return m.assign(m.floats(3, 5), m.floats(4), 1, 3, 11, 14)
		}, "ScatterElements"},
		"nested assignments": {func(m *model) *value {
			x := m.floats(2, 2, 2)
			part := m.assign(m.Slice(x, 0, 1, 1, 1), m.floats(2), 0, 2)
			part = m.assign(part, m.square(m.Slice(part, 2, 0, 1, 1)), 1, 3)
			return m.assign(x, part, 4, 5, 6, 7)
		}, "Overwrite Elementwise Overwrite"},
		"part that goes elsewhere": {func(m *model) *value {
			x := m.floats(2, 2, 2)
			return m.assign(x, m.assign(m.Slice(x, 0, 1, 1, 1), m.floats(2), 0, 2), 0, 1, 2, 3)
		}, "Overwrite Overwrite"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			if g := m.runFor("cortex-m4", "lower-assignments", 2e-5, c.build(m)); kernels(g) != c.want {
				t.Errorf("got %s, want %s\n%v", kernels(g), c.want, g)
			}
		})
	}
}

// All sums stay below 2^24, so the floats are exact too, and the results must be the same.
func TestWholeNumbers(t *testing.T) {
	for name, c := range map[string]struct {
		low, unit        float64
		weight           int
		integers, isWide bool
	}{
		"bytes":                 {0, 3, 127, true, false},
		"signed":                {-1, 3, 127, false, true},
		"weights of nine bits":  {0, 1, 200, false, false},
		"weights of a fraction": {0, 0.5, 127, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			inputs := m.wholeNumbers(-1e6, 1.2e8, 1, 8, 9)
			inputs.SetFloat(0, math.NaN())
			x, window := m.rescaled(m.feed(inputs), 46, 1<<24, c.low), layers.NewWindow(3)
			window.Before[0] = 2
			weights := m.Mul(layers.NewLiteral(m.wholeNumbers(-c.weight, c.weight, 4, 8, 3)), number(c.unit))
			y := m.One(layers.Conv{Filter: layers.Filter{Window: window, Groups: 1}}, x, weights,
				layers.NewLiteral(m.wholeNumbers(-999, 999, 4)))
			weights = m.Mul(layers.NewLiteral(m.wholeNumbers(-c.weight, c.weight, 36, 2)), number(c.unit))
			y = m.MatMul(m.Reshape(m.rescaled(y, 3, 1<<12, c.low), 1, 36), weights)
			text := m.runFor("generic", "whole-numbers", 0, y).String()
			if strings.Contains(text, "QConv") != c.integers || strings.Contains(text, "QDense") != c.integers ||
				strings.Contains(text, "int64") != c.isWide {
				t.Errorf("got\n%s", text)
			}
		})
	}
}

// A choice is of whole numbers only if both of its branches are.
func TestWholeNumbersThroughAChoice(t *testing.T) {
	for factors, integers := range map[[2]float64]bool{{1, 0}: true, {0.5, 1}: false, {1, 0.5}: false, {3, 1}: false} {
		m := newModel(t, 0)
		x := m.Cast(m.feed(m.Random(tensor.Uint8, tensor.Shape{2, 32})), tensor.Float32)
		mask := layers.NewLiteral(tensor.FromInts(tensor.Bool, tensor.Shape{2, 1}, 0, 1))
		x = m.Apply(layers.Select, mask, m.Mul(x, number(factors[0])), m.Mul(x, number(factors[1])))
		g := m.runFor("generic", "whole-numbers", 0, m.MatMul(x, layers.NewLiteral(m.wholeNumbers(-5, 5, 32, 3))))
		if strings.Contains(kernels(g), "QDense") != integers {
			t.Errorf("with the factors %v, got\n%v", factors, g)
		}
	}
}

// An infinite input must spoil only the outputs that it meets.
func TestTransposedConvolutionsByPhases(t *testing.T) {
	rewritten := 0
	for seed := range 60 {
		m := newModel(t, seed)
		w, _ := m.Window(m.Between(1, 2), 4)
		element := kerneltest.Pick(m.Gen, tensor.Float32, tensor.Float32, tensor.Float16)
		x := m.Random(element, append(tensor.Shape{1, 4}, m.Shape(len(w.Kernel), 4)...))
		for axis := range w.Kernel {
			w.Before[axis] = m.Between(-1, w.Span(axis)-1)
			w.After[axis] = m.Between(-2, w.Span(axis)-1-w.Before[axis])
		}
		x.SetFloat(0, math.Inf(1))
		groups := kerneltest.Pick(m.Gen, 1, 2, 4)
		y := m.One(layers.ConvTranspose{Filter: layers.Filter{Window: w, Groups: groups}}, m.feed(x),
			m.Constant(x.Type, append([]int{4, 4 / groups}, w.Kernel...)...), m.Constant(x.Type, 4))
		if !strings.Contains(kernels(m.runFor("cortex-m4", "legalize", 2e-3, y)), "ConvTranspose") {
			rewritten++
		}
	}
	if rewritten < 30 {
		t.Errorf("only %d of 60 became plain convolutions", rewritten)
	}
}

func TestGatheredExpertsAreReadInPlace(t *testing.T) {
	for name, c := range map[string]struct {
		build func(m *model, chosen *value) *value
		want  bool
	}{
		"a row for each pick": {func(m *model, chosen *value) *value {
			return m.MatMul(m.floats(3, 2, 1, 8), m.Gather(m.constant(4, 8, 8), chosen, 0))
		}, true},
		"transposed": {func(m *model, chosen *value) *value {
			return m.MatMul(m.floats(3, 2, 1, 8), m.Transpose(m.Gather(m.constant(4, 8, 8), chosen, 0), 0, 1, 3, 2))
		}, true},
		"picks side by side": {func(m *model, chosen *value) *value {
			w := m.Reshape(m.Transpose(m.Gather(m.constant(4, 8, 5), chosen, 0), 0, 2, 1, 3), 3, 8, 10)
			return m.One(layers.MatMul{}, m.floats(3, 1, 8), w, m.constant(10))
		}, true},
		"picks one above the other": {func(m *model, chosen *value) *value {
			return m.MatMul(m.floats(3, 1, 16), m.Reshape(m.Gather(m.constant(4, 8, 5), chosen, 0), 3, 16, 5))
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			y := c.build(m, m.feed(tensor.FromInts(tensor.Int64, tensor.Shape{3, 2}, 0, 3, -1, 2, 1, -4)))
			if g := m.runFor("cortex-m4", "legalize", 2e-5, y); strings.Contains(kernels(g), "ExpertMatMul") != c.want {
				t.Errorf("got\n%v", g)
			}
		})
	}
}
