package parser

import (
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// These are the operators into which ONNX Runtime's optimisers fuse others.
func init() {
	register(onnxDomain, map[string]operator{"SimplifiedLayerNormalization": stashed(several(parseSimplifiedLayerNorm))})
	register(microsoftDomain, map[string]operator{
		"SkipLayerNormalization":           several(parseSkipLayerNorm),
		"SkipSimplifiedLayerNormalization": several(parseSkipRMSNorm),
		"EmbedLayerNormalization":          several(parseEmbedLayerNorm),

		"Gelu":      biasedGelu(false),
		"BiasGelu":  biasedGelu(false),
		"FastGelu":  biasedGelu(true),
		"QuickGelu": withAlpha(1.702, (*node).swish),

		"FusedConv":       single(parseFusedConv),
		"FusedGemm":       single(parseFusedGemm),
		"FusedMatMul":     single(parseFusedMatMul),
		"TransposeMatMul": single(parseFusedMatMul),
	})
}

// plusInput adds an optional input to x.
func (n *node) plusInput(x *layers.Value, input int) *layers.Value {
	if !n.has(input) {
		return x
	}
	return n.Add(x, n.Cast(n.in(input), x.Type))
}

func biasedGelu(approximate bool) operator {
	return formula(func(n *node, x *layers.Value) *layers.Value { return n.Gelu(n.plusInput(x, 1), approximate) })
}

func parseSimplifiedLayerNorm(n *node) []*layers.Value {
	x := n.wideFloats(n.in(0))
	squares := n.Mean(n.Mul(x, x), axesFrom(x, n.axis(n.int("axis", -1), x.Rank()))...)
	stash := n.elementType("stash_type", tensor.Float32)
	return []*layers.Value{parseRMSNorm(n), n.Cast(n.reciprocal(n.deviation(squares)), stash)}
}

// fusedEpsilon is the epsilon of the normalisations in com.microsoft, whose default is BERT's.
func (n *node) fusedEpsilon() float64 { return n.float("epsilon", 1e-12) }

// skipSum adds up the input, the skip connection and an optional bias.
func (n *node) skipSum(bias int) *layers.Value {
	n.needRank(n.in(0), 1, tensor.MaxRank)
	return n.Cast(n.plusInput(n.Add(n.wideFloats(n.in(0)), n.wide(n.in(1))), bias), n.in(0).Type)
}

func parseSkipLayerNorm(n *node) []*layers.Value {
	sum := n.skipSum(4)
	last := sum.Rank() - 1
	mean, variance := n.moments(n.wide(sum), last)
	return n.skipOutputs(n.LayerNorm(sum, n.in(2), n.inOr(3, nil), n.fusedEpsilon(), last), mean, variance, sum)
}

func parseSkipRMSNorm(n *node) []*layers.Value {
	sum := n.skipSum(3)
	last := sum.Rank() - 1
	squares := n.Mean(n.power(n.wide(sum), 2), last)
	mean := n.Expand(layers.Like(squares, 0), squares.Extents()...)
	return n.skipOutputs(n.RMSNorm(sum, n.in(2), n.fusedEpsilon(), last), mean, squares, sum)
}

func (n *node) skipOutputs(y, mean, variance, sum *layers.Value) []*layers.Value {
	inverse := n.reciprocal(n.Apply(layers.Sqrt, n.Add(variance, layers.Like(variance, n.fusedEpsilon()))))
	return []*layers.Value{y, n.Cast(mean, tensor.Float32), n.Cast(inverse, tensor.Float32), sum}
}

func parseEmbedLayerNorm(n *node) []*layers.Value {
	words := n.in(0)
	n.needRank(words, 2, 2)
	look := func(table int, ids *layers.Value) *layers.Value {
		n.needRank(n.in(table), 2, 2)
		return n.wideFloats(n.Gather(n.in(table), ids, 0))
	}
	sum := n.Add(look(2, words), look(3, n.inOr(8, n.Cast(n.Iota(words.Extents()[1]), tensor.Int32))))
	if n.has(1) {
		sum = n.Add(sum, look(4, n.in(1)))
	}
	sum = n.Cast(sum, n.in(2).Type)
	lengths := n.Expand(layers.Scalar(tensor.Int32, 0), words.Extents()[0])
	if n.has(7) {
		ones := n.Cast(n.Apply(layers.Equal, n.in(7), layers.Like(n.in(7), 1)), tensor.Int32)
		lengths = n.withoutAxes(n.Reduce(layers.Add, ones, 1), 1)
	}
	return []*layers.Value{n.LayerNorm(sum, n.in(5), n.in(6), n.fusedEpsilon(), 2), lengths, sum}
}

// activate applies the activation that the node names. Parameters are in the order of that operator's attributes.
func (n *node) activate(y *layers.Value, parameter func(i int, fallback float32) float64) *layers.Value {
	x := n.wideFloats(y)
	activations := map[string]func() *layers.Value{
		"":                func() *layers.Value { return x },
		"Relu":            func() *layers.Value { return n.relu(x) },
		"Tanh":            func() *layers.Value { return n.Apply(layers.Tanh, x) },
		"Sigmoid":         func() *layers.Value { return n.Apply(layers.Sigmoid, x) },
		"Softplus":        func() *layers.Value { return n.softplus(x) },
		"Softsign":        func() *layers.Value { return n.softsign(x) },
		"LeakyRelu":       func() *layers.Value { return n.leakyRelu(x, parameter(0, 0.01)) },
		"Elu":             func() *layers.Value { return n.elu(x, parameter(0, 1)) },
		"ThresholdedRelu": func() *layers.Value { return n.thresholdedRelu(x, parameter(0, 1)) },
		"HardSigmoid":     func() *layers.Value { return n.hardSigmoid(x, parameter(0, 0.2), parameter(1, 0.5)) },
		"HardSwish":       func() *layers.Value { return n.Mul(x, n.hardSigmoid(x, 1.0/6, 0.5)) },
		"ScaledTanh":      func() *layers.Value { return n.scaledTanh(x, parameter(0, 1), parameter(1, 1)) },
		"ParametricSoftplus": func() *layers.Value {
			return n.scaled(n.softplus(n.scaled(x, parameter(1, 1))), parameter(0, 1))
		},
		"Celu": func() *layers.Value { return n.celu(x, parameter(0, 1)) },
		"Selu": func() *layers.Value {
			return n.scaled(n.elu(x, parameter(0, 1.6732632)), parameter(2, 1.050701))
		},
		"Clip": func() *layers.Value {
			return n.Clamp(x, parameter(0, -math.MaxFloat32), parameter(1, math.MaxFloat32))
		},
	}
	return n.Cast(activations[n.choice("activation", slices.Sorted(maps.Keys(activations))...)](), y.Type)
}

func parseFusedConv(n *node) *layers.Value {
	return n.activate(n.plusInput(n.conv(n.in(0), n.in(1), n.inOr(2, nil)), 3), func(i int, fallback float32) float64 {
		if a := n.attribute("activation_params", onnx.AttrFloats); a != nil && i < len(a.Floats) {
			return float64(a.Floats[i])
		}
		return float64(fallback)
	})
}

func parseFusedGemm(n *node) *layers.Value {
	return n.activate(n.gemm(n.in(0), n.in(1), n.inOr(2, nil)), func(i int, fallback float32) float64 {
		return n.float("activation_"+[]string{"alpha", "beta", "gamma"}[i], fallback)
	})
}

func parseFusedMatMul(n *node) *layers.Value {
	operand := func(x *layers.Value, name string) *layers.Value {
		perm, rows := tensor.RowMajor(x.Rank()), x.Rank()-2
		if n.flag("transBatch"+name, false) && rows > 0 { // the rows come before the batch axes
			perm = slices.Insert(perm[1:], rows, 0)
		}
		if n.flag("trans"+name, false) && rows >= 0 {
			if n.in(1).Rank() == 1 {
				n.notef("node %q multiplies by a vector, so transA only reshapes, as in ONNX Runtime", nodeName(n.proto))
				e := x.Extents()
				slices.Reverse(e[rows:])
				return n.ReshapeTo(x, e...)
			}
			slices.Reverse(perm[rows:])
		}
		return n.Transpose(x, perm...)
	}
	return n.scaled(n.MatMul(operand(n.in(0), "A"), operand(n.in(1), "B")), n.float("alpha", 1))
}
