package passes_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// tinyDense is one row of bytes times weights, with the given scales of input and weights, quantised at a scale of 1.
func (m *model) tinyDense(x, w []int, inputScale float64, weightScales, bias []float64) *value {
	zero, columns := layers.Scalar(tensor.Int8, 0), len(weightScales)
	floats := func(v []float64) *value {
		return layers.NewLiteral(tensor.FromFloats(tensor.Float32, tensor.Shape{columns}, v...))
	}
	row := m.One(
		layers.Dequantize{},
		m.feed(tensor.FromInts(tensor.Int8, tensor.Shape{1, len(x)}, x...)),
		number(inputScale),
		zero,
	)
	weights := m.One(layers.Dequantize{Granularity: layers.Granularity{Axis: 1}},
		layers.NewLiteral(tensor.FromInts(tensor.Int8, tensor.Shape{len(x), columns}, w...)), floats(weightScales), zero)
	return m.One(layers.Quantize{}, m.Add(m.MatMul(row, weights), floats(bias)), number(1), zero)
}

func TestTiesGoToEven(t *testing.T) {
	m := newModel(t, 0)
	g, _ := m.run(
		"lower-qdq",
		0,
		m.tinyDense([]int{1}, []int{-5, -3, -1, 1, 3, 5}, 1, slices.Repeat([]float64{0.5}, 6), make([]float64, 6)),
	)
	if got, want := m.evaluate(g)[0].Ints(), []int{
		-2,
		-2,
		0,
		0,
		2,
		2,
	}; !slices.Equal(got, want) ||
		kernels(g) != "QDense" {
		t.Errorf("got %v, want %v from a QDense\n%v", got, want, g)
	}
}

// Where one shift or a 32-bit bias would be too coarse, the sums are scaled apart, still in integers.
func TestCoarseProductsAreScaledApart(t *testing.T) {
	for name, c := range map[string]struct{ scales, bias []float64 }{
		"bias between the sums' steps": {[]float64{7, 0.3}, []float64{3.2, 1}},
		"bias beyond 32 bits":          {[]float64{1e-12, 0.3}, []float64{50, 1}},
		"scale of zero":                {[]float64{0, 0.3}, []float64{-20, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			g, notices := m.run("lower-qdq", 0, m.tinyDense([]int{3, -2}, []int{2, 90, 1, -7}, 1, c.scales, c.bias))
			if floatLayers(g) > 0 || len(notices) > 0 || !strings.HasPrefix(kernels(g), "QDense Elementwise") {
				t.Errorf("got %q\n%v", notices, g)
			}
		})
	}
}

func TestFloatLayersAreNoted(t *testing.T) {
	product := func(m *model, w *value) *value { return m.quantize(m.MatMul(m.activation(2, w.Shape[0]), w)) }
	for reason, build := range map[string]func(m *model) *value{
		"could overflow 32 bits": func(m *model) *value {
			const depth = 140_000
			return m.tinyDense(slices.Repeat([]int{127}, depth), slices.Repeat([]int{127}, 2*depth), 1e-4, []float64{1e-4, 2e-4}, []float64{0, 0})
		},
		"not integers of at most 8 bits": func(m *model) *value { return product(m, m.constant(5, 3)) },
		"vary within an output channel": func(m *model) *value {
			op := layers.Dequantize{Granularity: layers.Granularity{Axis: 0}}
			return product(m, m.One(op, m.Constant(tensor.Int8, 5, 3), m.constant(5), m.Constant(tensor.Int8)))
		},
		"scales are not constant": func(m *model) *value {
			return product(m, m.One(layers.Dequantize{}, m.Constant(tensor.Int8, 5, 3), m.floats(), m.Constant(tensor.Int8)))
		},
		`float: "node"`: func(m *model) *value { return m.quantize(m.Div(m.activation(2, 9), m.activation(2, 9))) },
		"scale or its bias is not constant": func(m *model) *value {
			return m.quantize(m.LayerNorm(m.activation(2, 9), m.floats(9), nil, 1e-5, 1))
		},
		"its mask may add more": func(m *model) *value {
			x := m.activation(1, 2, 5, 4)
			return m.quantize(m.One(layers.Attention{Scale: 0.5}, x, x, x, m.floats(5, 5)))
		},
	} {
		t.Run(reason, func(t *testing.T) {
			m := newModel(t, 0)
			if g, notices := m.run("layout", 1, build(m)); len(notices) != 1 || !strings.Contains(notices[0], reason) {
				t.Errorf("got %q\n%v", notices, g)
			}
		})
	}
}

func TestLastProductIsSummedInIntegers(t *testing.T) {
	for seed := range 8 {
		m := newModel(t, seed)
		y := kerneltest.Pick(m.Gen, m.someConv(1, 3, 4), m.someDense(), m.someConvTranspose())
		g, notices := m.run("fuse-elementwise", 0, y)
		if floatLayers(g) != 1 || len(notices) > 0 || !strings.Contains(kernels(g), "QConv") {
			t.Errorf("want a QConv and one scaling, but got %q\n%v", notices, g)
		}
	}
}

// A GELU as ONNX Runtime quantises it has a Quantize after each of its steps.
func TestTablesJoin(t *testing.T) {
	m := newModel(t, 0)
	x := m.activation(2000)
	erf := m.requantize(m.Apply(layers.Erf, m.Div(x, number(math.Sqrt2))))
	y := m.requantize(m.Mul(x, m.requantize(m.Add(erf, number(1)))))
	if g, _ := m.run("lower-qdq", 0, m.quantize(m.Mul(y, number(0.5)))); kernels(g) != "Lookup" {
		t.Errorf("want one table, but got\n%v", g)
	}
}

func TestUnsignedModelIsRecentredOnlyAtItsEnds(t *testing.T) {
	m := newModel(t, 0)
	scale, zero := number(0.05), layers.Scalar(tensor.Uint8, 100)
	conv := func(q *value) *value {
		return m.One(
			layers.Quantize{},
			m.conv(m.One(layers.Dequantize{}, q, scale, zero), layers.NewWindow(2, 2), 1, 3),
			scale,
			zero,
		)
	}
	x := conv(m.feed(m.Random(tensor.Uint8, tensor.Shape{1, 2, 6, 6})))
	x = m.One(layers.MaxPool{Pooling: layers.Pooling{Window: layers.NewWindow(2, 2)}}, m.Concat(1, x, x))
	g, _ := m.run("fuse-patterns", 1, conv(m.Pad(x, []int{0, 0, 1, 1}, []int{0, 0, 1, 0}, zero)))
	if kernels(g) != "QConv Concat MaxPool QConv" || strings.Count(g.String(), "Recenter") != 2 {
		t.Errorf("got\n%v", g)
	}
}

func TestWeightsOfFloatLayersStayPacked(t *testing.T) {
	for seed := range 40 {
		m := newModel(t, seed)
		op := layers.Dequantize{Granularity: layers.Granularity{Axis: m.IntN(2), Block: m.IntN(2) * 4}}
		w, scales := m.Constant(kerneltest.Pick(m.Gen, tensor.Int4, tensor.Uint4, m.byteType()), 10, 10), tensor.Shape{10}
		if op.Block > 0 {
			scales = w.Shape.With(op.Axis, 3)
		} else if m.OneIn(3) {
			scales = nil
		}
		table := m.One(op, w, m.constant(scales...), m.Constant(w.Type, kerneltest.Pick(m.Gen, scales, nil)...))
		y := m.Gather(table, m.feed(tensor.FromInts(tensor.Int64, tensor.Shape{2, 2}, 9, -3, 0, 4)), m.IntN(2))
		if (op.Axis == 0) != (op.Block > 0) {
			table = m.Transpose(table, 1, 0)
		}
		g, _ := m.run("fuse-elementwise", 0, y, m.relu(m.Add(m.MatMul(m.floats(3, 10), table), m.constant(10))))
		if !strings.HasSuffix(kernels(g), "PackedMatMul") || strings.Contains(g.String(), "float32[10,10]") {
			t.Fatalf("seed %d: got\n%v", seed, g)
		}
	}
}

func TestBytesAreResizedInIntegersWhereThatIsExact(t *testing.T) {
	for seed := range 8 {
		m := newModel(t, seed)
		x, runs := m.feed(m.Random(m.byteType(), tensor.Shape{40, 3})), m.linearRuns(3, 2)
		exact := seed%2 == 0
		if exact {
			runs.Weights = []float64{0.5, 0.5, 0.25, 0.75}
		}
		y := m.One(layers.Interpolate{Axes: []layers.Runs{{}, runs}}, m.Cast(x, tensor.Float32))
		g, _ := m.run("lower-qdq", 0, m.Cast(m.Apply(layers.Round, y), x.Type))
		if (kernels(g) == "QInterpolate") != exact {
			t.Errorf("seed %d: got\n%v", seed, g)
		}
	}
}
