package passes_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// rewriteCase is a graph, and the kernels that must be left of it. Its results must stay as they are.
type rewriteCase struct {
	name, want string
	build      func(m *model) *value
}

func checkRewrites(t *testing.T, last string, cases []rewriteCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			m := newModel(t, 0)
			if g, _ := m.run(last, 1, c.build(m)); kernels(g) != c.want {
				t.Errorf("got %q, want %q\n%v", kernels(g), c.want, g)
			}
		})
	}
}

func TestIdentities(t *testing.T) {
	with := func(op layers.ScalarOp, t tensor.Type, c float64) func(m *model) *value {
		return func(m *model) *value { return m.Apply(op, m.feed(m.Random(t, tensor.Shape{9})), layers.Scalar(t, c)) }
	}
	through := func(from, to tensor.Type) func(m *model) *value {
		return func(m *model) *value { return m.Cast(m.Cast(m.feed(m.Random(from, tensor.Shape{9})), to), from) }
	}
	checkRewrites(t, "simplify", []rewriteCase{
		{"times one", "", with(layers.Mul, tensor.Float32, 1)},
		{"less zero", "", with(layers.Sub, tensor.Float32, 0)},
		{"plus integer zero", "", with(layers.Add, tensor.Int32, 0)},
		{"plus zero clears a sign", "Elementwise", with(layers.Add, tensor.Float32, 0)},
		{"times zero keeps NaN", "Elementwise", with(layers.Mul, tensor.Float32, 0)},
		{"no upper bound", "", with(layers.Min, tensor.Float32, math.Inf(1))},
		{"integers halved", "Elementwise", with(layers.Div, tensor.Int32, 2)},
		{"through a wider float", "", through(tensor.Float16, tensor.Float32)},
		{"through a narrower float", "Elementwise Elementwise", through(tensor.Float32, tensor.Float16)},
		{"integers through a float", "Elementwise Elementwise", through(tensor.Int32, tensor.Float32)},
		{"negated twice", "", func(m *model) *value { return m.Apply(layers.Neg, m.Apply(layers.Neg, m.floats(3))) }},
		{"times a splat of one", "", func(m *model) *value { return m.Mul(m.floats(2, 3), m.Broadcast(number(1), 2, 3)) }},
		{
			"stretched by one",
			"Elementwise",
			func(m *model) *value { return m.Mul(m.floats(3), m.Broadcast(number(1), 2, 3)) },
		},
	})
}

func TestSharing(t *testing.T) {
	sum := func(first, second func(m *model, x *value) *value) func(m *model) *value {
		return func(m *model) *value {
			x := m.floats(3, 3)
			return m.Add(first(m, x), second(m, x))
		}
	}
	softmax := func(axis int) func(m *model, x *value) *value {
		return func(m *model, x *value) *value { return m.One(layers.Softmax{Axis: axis}, m.relu(x)) }
	}
	draw := func(m *model, x *value) *value { return m.One(layers.Random{Type: x.Type, Shape: x.Shape}) }
	checkRewrites(t, "cse", []rewriteCase{
		{"equal", "Elementwise Softmax Elementwise", sum(softmax(0), softmax(0))},
		{"other axis", "Elementwise Softmax Softmax Elementwise", sum(softmax(0), softmax(1))},
		{"random", "Random Random Elementwise", sum(draw, draw)},
	})
}

func TestAbsorbing(t *testing.T) {
	conv := func(m *model) *value { return m.floatConv(m.floats(1, 3, 5, 5), 4, 2, 2) }
	halves := func(m *model, weight float64) *value {
		w := m.Broadcast(layers.Scalar(tensor.Float16, weight), 3, 4)
		return m.MatMul(m.Cast(m.Mul(m.floats(2, 3), number(0.01)), tensor.Float16), m.Copy(w))
	}
	checkRewrites(t, "fuse-elementwise", []rewriteCase{
		{"conv", "Conv", func(m *model) *value { return m.batchNorm(m.batchNorm(conv(m))) }},
		{"transposed conv", "ConvTranspose", func(m *model) *value {
			y := conv(m)
			return m.batchNorm(m.One(layers.ConvTranspose(y.Producer.Op.(layers.Conv)), y.Producer.Inputs...))
		}},
		{"dense", "MatMul", func(m *model) *value { return m.batchNorm(m.MatMul(m.floats(2, 3), m.constant(3, 4))) }},
		{
			"packed",
			"PackedMatMul",
			func(m *model) *value { return m.batchNorm(m.MatMul(m.floats(2, 3), m.weights(1, 3, 4))) },
		},
		{"float16", "Elementwise MatMul", func(m *model) *value { return m.batchNorm(halves(m, 2)) }},
		{"float16 would overflow", "Elementwise MatMul Elementwise", func(m *model) *value {
			y := halves(m, 3e4)
			return m.Mul(y, layers.NewLiteral(tensor.FromFloats(y.Type, tensor.Shape{4}, 1., 2, 3, 4)))
		}},
		{"float16 would underflow", "Elementwise MatMul", func(m *model) *value {
			x := m.Cast(m.Mul(m.floats(2, 3), number(1000)), tensor.Float16)
			y := m.MatMul(x, m.Copy(m.Broadcast(layers.Like(x, 0.01), 3, 4)))
			return m.Mul(y, layers.Like(y, 1e-4))
		}},
		{"float16 scales would underflow", "Elementwise PackedMatMul", func(m *model) *value {
			x := m.Cast(m.Mul(m.floats(2, 3), number(1000)), tensor.Float16)
			w := m.One(layers.Dequantize{}, m.Constant(tensor.Int8, 3, 4), layers.Like(x, 1e-3), layers.Scalar(tensor.Int8, 0))
			return m.Mul(m.MatMul(x, w), layers.Like(x, 1e-4))
		}},
		{"float32 would overflow", "Elementwise MatMul", func(m *model) *value {
			y := m.MatMul(m.Mul(m.floats(2, 3), number(1e-30)), m.Mul(m.constant(3, 4), number(1e20)))
			return m.Mul(y, number(1e20))
		}},
		{"after relu", "Conv Elementwise", func(m *model) *value { return m.batchNorm(m.relu(conv(m))) }},
		{"along the width", "Conv Elementwise", func(m *model) *value { return m.Mul(conv(m), m.constant(4)) }},
		{"second reader", "Conv Elementwise", func(m *model) *value {
			y := conv(m)
			return m.Mul(m.batchNorm(y), y)
		}},
		{"shared weights", "MatMul MatMul Elementwise", func(m *model) *value {
			w := m.constant(3, 3)
			return m.Mul(m.MatMul(m.MatMul(m.floats(2, 3), w), w), m.constant(3))
		}},
	})
}

func TestPads(t *testing.T) {
	pad := func(m *model, x *value, with float64) *value {
		return m.Pad(x, []int{0, 0, 1, 0}, []int{0, 0, 1, 1}, number(with))
	}
	pooling := layers.Pooling{Window: layers.NewWindow(2, 2)}
	image := func(m *model) *value { return m.floats(1, 2, 5, 5) }
	checkRewrites(t, "fuse-patterns", []rewriteCase{
		{"conv", "Conv", func(m *model) *value { return m.floatConv(pad(m, image(m), 0), 3, 3, 3) }},
		{"conv with ones", "Pad Conv", func(m *model) *value { return m.floatConv(pad(m, image(m), 1), 3, 3, 3) }},
		{"channels last", "Conv", func(m *model) *value {
			x := m.Pad(m.floats(1, 4, 5, 2), []int{0, 2, 0, 0}, []int{0, 0, 1, 0}, number(0))
			return m.floatConv(m.Transpose(x, 0, 3, 1, 2), 3, 3, 3)
		}},
		{"of channels", "Pad Conv", func(m *model) *value {
			return m.floatConv(m.Pad(image(m), []int{0, 1, 0, 0}, make([]int, 4), number(0)), 3, 3, 3)
		}},
		{"quantised conv", "Lookup QConv", func(m *model) *value {
			return m.quantize(m.conv(m.requantize(pad(m, m.activation(1, 2, 5, 5), 0)), paddedWindow(), 1, 3))
		}},
		{"average", "AveragePool", func(m *model) *value {
			return m.One(layers.AveragePool{Averaging: layers.Averaging{Pooling: pooling}}, pad(m, image(m), 0))
		}},
		{"average that skips its own pads", "Pad AveragePool", func(m *model) *value {
			op := layers.AveragePool{Averaging: layers.Averaging{Pooling: layers.Pooling{Window: paddedWindow()}}}
			return m.One(op, pad(m, image(m), 0))
		}},
		{
			"maximum with zeros",
			"Pad MaxPool",
			func(m *model) *value { return m.One(layers.MaxPool{Pooling: pooling}, pad(m, image(m), 0)) },
		},
		{"maximum after relu", "Elementwise MaxPool", func(m *model) *value {
			return m.One(layers.MaxPool{Pooling: pooling}, pad(m, m.relu(image(m)), 0))
		}},
		{"maximum with minus infinity", "MaxPool", func(m *model) *value {
			return m.One(layers.MaxPool{Pooling: pooling}, pad(m, image(m), math.Inf(-1)))
		}},
	})
}

func TestNormsAreRecognized(t *testing.T) {
	variance := func(m *model, x *value, axis int) *value {
		return m.Add(m.Mean(m.Apply(layers.Pow, x, number(2)), axis), number(1e-5))
	}
	layerNorm := func(meanAxis int) func(m *model) *value {
		return func(m *model) *value {
			x := m.floats(3, 8)
			y := m.Div(m.Sub(x, m.Mean(x, meanAxis)), m.Apply(layers.Sqrt, variance(m, m.Sub(x, m.Mean(x, meanAxis)), 1)))
			return m.Add(m.Mul(y, m.constant(8)), m.constant(8))
		}
	}
	checkRewrites(t, "fuse-patterns", []rewriteCase{
		{"layer norm", "LayerNorm", layerNorm(1)},
		{"mean of another axis", "Reduce Elementwise Elementwise RMSNorm Elementwise", layerNorm(0)},
		{"rms norm", "RMSNorm", func(m *model) *value {
			x := m.floats(3, 7)
			return m.Mul(m.constant(7), m.Mul(x, m.Div(number(1), m.Apply(layers.Sqrt, variance(m, x, 1)))))
		}},
		{"as Keras writes it", "LayerNorm", func(m *model) *value {
			x := m.floats(3, 7)
			gain := m.Mul(m.Apply(layers.Pow, variance(m, m.Sub(x, m.Mean(x, 1)), 1), number(-0.5)), m.constant(7))
			return m.Add(m.Mul(x, gain), m.Sub(m.constant(7), m.Mul(m.Mean(x, 1), gain)))
		}},
	})
}

func TestAttentionIsRecognized(t *testing.T) {
	hidden := math.Inf(-1)
	// The mask hides all of its second row.
	mask := tensor.FromFloats(tensor.Float32, tensor.Shape{2, 3}, 0, hidden, 1, hidden, hidden, hidden)
	attend := func(between func(m *model, scores *value) *value) func(m *model) *value {
		return func(m *model) *value {
			repeat := func() *value { return m.Reshape(m.Broadcast(m.floats(1, 2, 1, 3, 5), 1, 2, 2, 3, 5), 1, 4, 3, 5) }
			scores := m.MatMul(m.Mul(m.floats(1, 4, 2, 5), number(0.7)), m.Transpose(repeat(), 0, 1, 3, 2))
			return m.MatMul(between(m, scores), repeat())
		}
	}
	softmax := func(m *model, x *value) *value { return m.One(layers.Softmax{Axis: 3}, x) }
	checkRewrites(t, "layout", []rewriteCase{
		{"scaled", "Attention", attend(func(m *model, s *value) *value { return softmax(m, m.Div(s, number(3))) })},
		{"blind row", "Attention", attend(func(m *model, s *value) *value { return softmax(m, m.Add(s, m.feed(mask))) })},
		{
			"constant mask",
			"Attention",
			attend(func(m *model, s *value) *value { return softmax(m, m.Add(s, layers.NewLiteral(mask))) }),
		},
		{"masked by where", "Attention", attend(func(m *model, s *value) *value {
			return softmax(m, m.Apply(layers.Select, m.feed(m.Random(tensor.Bool, mask.Shape)), s, number(hidden)))
		})},
		{"blind row cleared", "Attention", attend(func(m *model, s *value) *value {
			p := softmax(m, m.Add(m.feed(mask), s))
			return m.Apply(layers.Select, m.Apply(layers.Not, m.Apply(layers.Equal, p, p)), number(0), p)
		})},
		{"softmax of the rows", "Elementwise Copy MatMul Softmax Copy MatMul", attend(func(m *model, s *value) *value {
			return m.One(layers.Softmax{Axis: 2}, s)
		})},
	})
}

func TestFusing(t *testing.T) {
	dense := func(m *model) *value { return m.Add(m.MatMul(m.floats(4, 3), m.constant(3, 6)), m.constant(6)) }
	silu := func(m *model, x *value) *value { return m.Mul(x, m.Apply(layers.Sigmoid, x)) }
	checkRewrites(t, "fuse-elementwise", []rewriteCase{
		{"gelu", "MatMul", func(m *model) *value { return m.Gelu(dense(m), false) }},
		{"gelu by tanh", "MatMul", func(m *model) *value { return m.Gelu(dense(m), true) }},
		{"silu after a reshape", "MatMul", func(m *model) *value { return silu(m, m.Reshape(dense(m), 2, 2, 6)) }},
		{
			"hard swish",
			"Conv",
			func(m *model) *value { return m.hardSwish(m.batchNorm(m.floatConv(m.floats(1, 2, 5), 3, 2))) },
		},
		{"values read twice", "Elementwise", func(m *model) *value {
			return silu(m, m.hardSwish(silu(m, m.Add(m.floats(5), m.floats(5)))))
		}},
		{
			"stretched value",
			"Elementwise Elementwise",
			func(m *model) *value { return m.Add(m.floats(4, 5), silu(m, m.floats(5))) },
		},
	})
}

func TestLayout(t *testing.T) {
	nhwc := func(m *model) *value { return m.Transpose(m.floats(1, 6, 6, 3), 0, 3, 1, 2) }
	checkRewrites(t, "layout", []rewriteCase{
		{"channels last", "Conv Conv", func(m *model) *value {
			return m.Transpose(m.floatConv(m.floatConv(nhwc(m), 4, 3, 3), 5, 2, 2), 0, 2, 3, 1)
		}},
		{"group norm, as PyTorch exports it", "LayerNorm", func(m *model) *value {
			x := m.Transpose(m.floats(1, 5, 3, 6), 0, 3, 1, 2)
			y := m.LayerNorm(m.Reshape(x, 1, 2, 45), m.constant(2, 1), m.constant(2, 1), 1e-5, 2)
			return m.Transpose(m.Reshape(y, x.Shape...), 0, 2, 3, 1)
		}},
		{"transposed output", "Copy", nhwc},
		{"flattened", "Conv MatMul", func(m *model) *value {
			return m.MatMul(m.Reshape(m.floatConv(nhwc(m), 4, 3, 3), 1, 64), m.constant(64, 5))
		}},
		{
			"flattened input",
			"MatMul",
			func(m *model) *value { return m.MatMul(m.Reshape(nhwc(m), 1, 108), m.constant(108, 5)) },
		},
		{"flattened for packed weights", "PackedMatMul", func(m *model) *value {
			return m.MatMul(m.Reshape(nhwc(m), 1, 108), m.weights(1, 108, 5))
		}},
	})
}
