package passes_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// integerCases has, for each float computation, the layer that its integer form must contain, and whether scales that
// are powers of two must give ONNX's very bits.
var integerCases = []struct {
	name, layer string
	exact       bool
	build       func(m *model) *value
}{
	{"conv", "QConv", true, func(m *model) *value { return m.someConv(1, m.Between(1, 5), m.Between(1, 5)) }},
	{"grouped conv", "QConv", true, func(m *model) *value { return m.someConv(m.Between(2, 3), 2, 3) }},
	{"depthwise conv", "QConv", true, func(m *model) *value { return m.someConv(m.Between(2, 5), 1, m.Between(1, 2)) }},
	{"pointwise conv", "QConv", true, func(m *model) *value {
		return m.conv(m.activation(1, m.Between(1, 40), 3, 4), layers.NewWindow(1, 1), 1, 5)
	}},
	{"transposed conv", "QConv", true, (*model).someConvTranspose},
	{"dense", "QDense", true, (*model).someDense},
	{"dense of transposed weights", "QDense", true, func(m *model) *value {
		return m.MatMul(m.activation(4, 9), m.Transpose(m.weights(0, 6, 9), 1, 0))
	}},
	{"dense of 4-bit weights", "QDense", true, func(m *model) *value {
		w := m.One(layers.Dequantize{}, m.Constant(tensor.Int4, 9, 6), number(m.scale(0.1)), m.Constant(tensor.Int4))
		return m.MatMul(m.activation(4, 9), w)
	}},
	{"product of activations", "QMatMul", true, func(m *model) *value {
		return m.Mul(m.MatMul(m.activation(2, 3, 5, 7), m.activation(3, 7, 4)), number(m.scale(0.3)))
	}},
	{"add", "QAdd", true, binary(layers.Add)},
	{"sub", "QAdd", true, binary(layers.Sub)},
	{"mul", "QMul", true, binary(layers.Mul)},
	{"max", "Elementwise", true, binary(layers.Max)},
	{"max pool", "MaxPool", true, func(m *model) *value {
		return m.One(layers.MaxPool{Pooling: layers.Pooling{Window: paddedWindow()}}, m.activation(1, 3, 7, 6))
	}},
	{"average pool", "QAveragePool", false, func(m *model) *value {
		w, space := m.Window(m.Between(1, 2), 3)
		w.Ceil = m.OneIn(2)
		op := layers.AveragePool{Averaging: layers.Averaging{Pooling: layers.Pooling{Window: w}, CountPads: true}}
		if m.OneIn(2) {
			op.Window, op.CountPads, space = paddedWindow(), false, tensor.Shape{7, 6}
		}
		return m.One(op, m.activation(append([]int{1, 3}, space...)...))
	}},
	{"average of four", "QAveragePool", true, func(m *model) *value {
		op := layers.AveragePool{Averaging: layers.Averaging{Pooling: layers.Pooling{Window: layers.NewWindow(2, 2)}}}
		return m.One(op, m.activation(1, 3, 6, 6))
	}},
	{"mean", "QAveragePool", false, func(m *model) *value {
		x := m.activation(m.Shape(m.Between(1, 5), 4)...)
		return m.Mean(x, m.Perm(x.Rank())[:m.Between(1, x.Rank())]...)
	}},
	{
		"mean of a function",
		"Reduce",
		false,
		func(m *model) *value { return m.Mean(m.hardSwish(m.activation(1, 9, 4, 5)), 2, 3) },
	},
	{"gate with no Quantize", "Lookup", false, func(m *model) *value {
		return m.Mul(m.activation(1, 9, 4, 5), m.Apply(layers.Sigmoid, m.activation(1, 9, 1, 1)))
	}},
	{"softmax", "QSoftmax", false, func(m *model) *value {
		return m.One(layers.Softmax{Axis: m.IntN(2)}, m.activation(m.Between(2, 12), m.Between(2, 40)))
	}},
	{"attention", "QAttention", false, func(m *model) *value { return m.someAttention() }},
	{"attention in several nodes", "QAttention", false, func(m *model) *value {
		scores := m.MatMul(m.activation(2, 7, 16), m.Transpose(m.activation(2, 20, 16), 0, 2, 1))
		return m.MatMul(m.One(layers.Softmax{Axis: 2}, m.Mul(scores, number(0.25))), m.activation(2, 20, 9))
	}},
	{"masked attention", "QAttention", false, func(m *model) *value {
		return m.someAttention(m.feed(m.Random(tensor.Bool, tensor.Shape{7, 37})))
	}},
	{"attention with a mask of floats", "QAttention", false, func(m *model) *value {
		seen := m.feed(m.Random(tensor.Bool, tensor.Shape{37}))
		return m.someAttention(m.Apply(layers.Select, seen, number(0), number(math.Inf(-1))))
	}},
	{"layer norm", "QNorm", false, func(m *model) *value {
		length := kerneltest.Pick(m.Gen, 2, 5, 64, 777)
		return m.LayerNorm(m.activation(6, length), m.constant(length), m.constant(length), 1e-5, 1)
	}},
	{"group norm", "QNorm", false, func(m *model) *value {
		return m.LayerNorm(m.activation(2, 3, 4, 50), m.constant(3, 4, 1), m.constant(3, 4, 1), 1e-3, 2, 3)
	}},
	{"RMS norm", "QNorm", false, func(m *model) *value { return m.RMSNorm(m.activation(6, 48), m.constant(48), 1e-6, 1) }},
	{"RMS norm in several nodes", "QNorm", false, func(m *model) *value {
		x := m.activation(6, 48)
		return m.Mul(m.Div(x, m.Apply(layers.Sqrt, m.Add(m.Mean(m.Mul(x, x), 1), number(1e-6)))), m.constant(48))
	}},
	{"sigmoid", "Lookup", true, func(m *model) *value { return m.Apply(layers.Sigmoid, m.activation(300)) }},
	{"hard swish", "Lookup", true, func(m *model) *value { return m.hardSwish(m.activation(300)) }},
	{"cast of bytes", "Lookup", true, func(m *model) *value {
		return m.Apply(layers.Sqrt, m.Cast(m.feed(m.Random(tensor.Uint8, tensor.Shape{300})), tensor.Float32))
	}},
	{"concat", "Concat", true, func(m *model) *value {
		return m.Concat(1, m.activation(2, 3, 9), m.constant(2, 1, 9), m.activation(2, 4, 9))
	}},
	{"pad", "Pad", true, func(m *model) *value {
		return m.Pad(m.activation(4, 9), []int{1, 0}, []int{2, 3}, number(kerneltest.Pick(m.Gen, 0, 0.7)))
	}},
	{"gather", "Gather", true, func(m *model) *value {
		return m.Gather(m.activation(5, 20), m.feed(tensor.FromInts(tensor.Int64, tensor.Shape{3}, 4, -2, 0)), 0)
	}},
	{"nearest resize", "ResizeNearest", true, func(m *model) *value {
		return m.One(layers.ResizeNearest{Sources: [][]int{nil, {0, 0, 1, 2, 2}}}, m.activation(20, 3))
	}},
	{"linear resize", "QInterpolate", false, func(m *model) *value {
		return m.One(
			layers.Interpolate{Axes: []layers.Runs{{}, m.linearRuns(4, 9), m.linearRuns(5, 7)}},
			m.activation(3, 4, 5),
		)
	}},
	{"where", "Elementwise", true, func(m *model) *value {
		return m.Apply(layers.Select, m.feed(m.Random(tensor.Bool, tensor.Shape{50})), m.activation(50), m.activation(2, 50))
	}},
	{"prelu", "Elementwise", false, func(m *model) *value {
		x := m.activation(6, 30)
		return m.Apply(layers.Select, m.Apply(layers.Less, x, number(0)), m.Mul(x, m.constant(6, 1)), x)
	}},
	{"add of a quantised constant", "QAdd", true, func(m *model) *value {
		return m.Add(
			m.activation(6, 30),
			m.One(layers.Dequantize{}, m.Constant(tensor.Int8, 30), number(m.scale(0.02)), m.Constant(tensor.Int8)),
		)
	}},
	{"batch norm", "Elementwise", false, func(m *model) *value { return m.batchNorm(m.activation(1, 6, 5, 5)) }},
	{"conv and batch norm", "QConv", false, func(m *model) *value { return m.batchNorm(m.someConv(1, 4, 6)) }},
	{"conv and a residual", "QConv", true, func(m *model) *value {
		y := m.someConv(1, 3, 4)
		return m.Add(y, m.activation(y.Shape...))
	}},
	{"conv and hard swish", "QConv", false, func(m *model) *value { return m.hardSwish(m.someConv(1, 4, 6)) }},
	{"dense and sigmoid", "QDense", false, func(m *model) *value { return m.Apply(layers.Sigmoid, m.someDense()) }},
}

func paddedWindow() layers.Window {
	w := layers.NewWindow(3, 3)
	w.Strides[0], w.Before[0], w.After[1] = 2, 1, 2
	return w
}

func binary(op layers.ScalarOp) func(m *model) *value {
	return func(m *model) *value {
		shape := tensor.Shape{2, 6, 4, 5}
		return m.Apply(op, m.activation(shape...), m.activation(kerneltest.Pick(m.Gen, shape, m.Stretchable(shape))...))
	}
}

func (m *model) someConv(groups, inputs, outputs int) *value {
	w, space := m.Window(kerneltest.Pick(m.Gen, 1, 2, 2, 3), 3)
	return m.conv(m.activation(append([]int{m.Between(1, 2), groups * inputs}, space...)...), w, groups, outputs)
}

// someConvTranspose has its weights rearranged after their Dequantize, as the parser leaves them.
func (m *model) someConvTranspose() *value {
	w, _ := m.Window(m.Between(1, 2), 4)
	for axis := range w.Kernel {
		w.Before[axis], w.After[axis] = m.Between(-2, 2), m.Between(-3, 1)
	}
	groups, taps := m.Between(1, 2), w.Kernel.Size()
	x := m.activation(append([]int{1, 2 * groups}, slices.Repeat([]int{m.Between(4, 6)}, len(w.Kernel))...)...)
	weights := m.Transpose(m.Reshape(m.weights(1, 2*groups, 3, taps), groups, 2, 3, taps), 0, 2, 1, 3)
	weights = m.Reshape(weights, append([]int{3 * groups, 2}, w.Kernel...)...)
	return m.One(
		layers.ConvTranspose{Filter: layers.Filter{Window: w, Groups: groups}},
		x,
		weights,
		m.Broadcast(number(0.25), 3*groups),
	)
}

func (m *model) someDense() *value {
	depth, outputs := m.Between(1, 60), m.Between(2, 12)
	x, w := m.activation(append(m.Shape(m.Between(1, 3), 4), depth)...), m.weights(1, depth, outputs)
	return m.Add(m.MatMul(x, w), m.bias(x, w, outputs))
}

func (m *model) hardSwish(x *value) *value {
	return m.Mul(x, m.Clamp(m.Add(m.Div(x, layers.Like(x, 6)), layers.Like(x, 0.5)), 0, 1))
}

func (m *model) batchNorm(x *value) *value {
	shape := slices.Repeat(tensor.Shape{1}, x.Rank()-1).With(0, x.Shape[1])
	wide := m.Cast(x, tensor.Float32)
	return m.Cast(m.Add(m.Mul(m.Sub(wide, m.constant(shape...)), m.constant(shape...)), m.constant(shape...)), x.Type)
}

func (m *model) linearRuns(in, out int) layers.Runs {
	runs := layers.Runs{Length: 2}
	for range out {
		share := m.Float64()
		runs.Starts, runs.Weights = append(runs.Starts, m.IntN(in-1)), append(runs.Weights, share, 1-share)
	}
	return runs
}

func TestIntegerLayersAreWithinAStep(t *testing.T) {
	seeds := 24
	if testenv.Full() {
		seeds = 240
	}
	for _, c := range integerCases {
		t.Run(c.name, func(t *testing.T) {
			for seed := range seeds {
				m, steps := newModel(t, seed), 1.0
				if m.powersOfTwo = seed%3 == 0; m.powersOfTwo && c.exact {
					steps = 0
				}
				y := c.build(m)
				q := m.quantize(y)
				// The range is not narrowed to the activation's, so that the clamp has work to do.
				switch seed % 4 {
				case 1:
					q = m.One(layers.Quantize{}, m.relu(y), q.Producer.Inputs[1], q.Producer.Inputs[2])
				case 2:
					q = m.One(layers.Quantize{}, m.Clamp(y, -0.5, 0.75), q.Producer.Inputs[1], q.Producer.Inputs[2])
				}
				g, notices := m.run("lower-qdq", steps, q)
				if floatLayers(g) > 0 || len(notices) > 0 || !slices.Contains(strings.Fields(kernels(g)), c.layer) {
					t.Fatalf("seed %d: want a %s and no floats, but got %q\n%v", seed, c.layer, notices, g)
				}
				m.run("layout", steps, q)
			}
		})
	}
}

// Layers of int16, alone or among bytes, may stay in float, but not those of which convolutional networks are made.
func TestLayersOfInt16AreWithinAStep(t *testing.T) {
	inIntegers := []string{
		"conv", "grouped conv", "depthwise conv", "pointwise conv", "transposed conv", "dense", "add", "sub", "max pool",
		"average pool", "mean", "concat", "pad", "conv and batch norm", "softmax", "prelu",
	}
	seeds := 8
	if testenv.Full() {
		seeds = 80
	}
	for _, c := range integerCases {
		t.Run(c.name, func(t *testing.T) {
			for seed := range seeds {
				m, isMixed := newModel(t, seed), seed%2 == 1
				if m.activations = []tensor.Type{tensor.Int16}; isMixed {
					m.activations = append(m.activations, tensor.Int8, tensor.Uint8)
				}
				m.powersOfTwo = seed%3 == 0
				y := c.build(m)
				q := m.quantize(y)
				if seed%4 == 2 {
					q = m.One(layers.Quantize{}, m.relu(y), q.Producer.Inputs[1], q.Producer.Inputs[2])
				}
				g, _ := m.run("lower-qdq", 1, q)
				if !isMixed && slices.Contains(inIntegers, c.name) && floatLayers(g) > 0 {
					t.Fatalf("seed %d: want no floats, but got\n%v", seed, g)
				}
				m.run("layout", 1, q)
			}
		})
	}
}

func TestLongSumsOfInt16DoNotWrap(t *testing.T) {
	const depth = 4000
	for _, c := range []struct {
		outputScale float64
		want        string
	}{{100, "QDense"}, {1e6, "Dequantize PackedMatMul Quantize"}} {
		m, zero := newModel(t, 0), layers.Scalar(tensor.Int16, 0)
		inputs := tensor.FromInts(tensor.Int16, tensor.Shape{2, depth},
			slices.Concat(slices.Repeat([]int{30000}, depth), slices.Repeat([]int{3}, depth))...)
		weights := tensor.FromInts(tensor.Int8, tensor.Shape{depth, 2}, slices.Repeat([]int{127, -100}, depth)...)
		y := m.MatMul(m.One(layers.Dequantize{}, m.feed(inputs), number(1), zero),
			m.One(layers.Dequantize{}, layers.NewLiteral(weights), number(1), layers.Scalar(tensor.Int8, 0)))
		if g, _ := m.run("lower-qdq", 1, m.One(layers.Quantize{}, y, number(c.outputScale), zero)); kernels(g) != c.want {
			t.Errorf("with a scale of %g the layers are %s, and should be %s", c.outputScale, kernels(g), c.want)
		}
	}
}

func (m *model) someAttention(mask ...*value) *value {
	depth := kerneltest.Pick(m.Gen, 3, 16, 40)
	op := layers.Attention{Scale: kerneltest.Pick(m.Gen, 0.02, 0.25, 1), Causal: m.OneIn(2), Past: 20}
	in := []*value{m.activation(1, 4, 7, depth), m.activation(1, 2, 37, depth), m.activation(1, 2, 37, 9)}
	return m.One(op, append(in, mask...)...)
}

// One key dominates, and the others' weights lie just under half of their last bit.
func TestAttentionOverManyFaintKeysIsWithinAStep(t *testing.T) {
	for keys, isInteger := range map[int]bool{128: true, 500: false} {
		m, zero := newModel(t, 0), layers.Scalar(tensor.Int8, 0)
		column := func(count, first, others int, scale float64) *value {
			data := tensor.FromInts(tensor.Int8, tensor.Shape{1, 1, count, 1}, append([]int{first}, slices.Repeat([]int{others}, count-1)...)...)
			return m.One(layers.Dequantize{}, m.feed(data), number(scale), zero)
		}
		y := m.One(layers.Attention{Scale: 1}, column(1, 1, 0, 1), column(keys, 105, 0, 0.1), column(keys, -128, 127, 1))
		g, _ := m.run("lower-qdq", 1, m.One(layers.Quantize{}, y, number(1), zero))
		if strings.Contains(kernels(g), "QAttention") != isInteger {
			t.Errorf("with %d keys the layers are %s", keys, kernels(g))
		}
	}
}

func TestSmoothFunctionsOfInt16AreCurves(t *testing.T) {
	for name, function := range map[string]func(*model, *value) *value{
		"sigmoid": func(m *model, x *value) *value { return m.Apply(layers.Sigmoid, x) },
		"tanh":    func(m *model, x *value) *value { return m.Apply(layers.Tanh, x) },
		"SiLU":    func(m *model, x *value) *value { return m.Mul(x, m.Apply(layers.Sigmoid, x)) },
	} {
		m, zero := newModel(t, 0), layers.Scalar(tensor.Int16, 0)
		x := m.One(layers.Dequantize{}, m.feed(m.Random(tensor.Int16, tensor.Shape{5000})), number(12.0/32768), zero)
		g, notices := m.run("lower-qdq", 1, m.One(layers.Quantize{}, function(m, x), number(1.3/32768), zero))
		if kernels(g) != "Curve" || len(notices) > 0 {
			t.Errorf("%s: got %q\n%v", name, notices, g)
		}
	}
}
