package parser

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	registerDialect(map[string]operator{
		"RMSNorm": single(func(n *node) *layers.Value {
			return n.RMSNorm(n.in(0), n.in(1), n.float("eps", 1e-6), n.axis(-1, n.in(0).Rank()))
		}),
		"SoftmaxCrossEntropyLossGrad": gradient(2, parseCrossEntropyGrad),
		"SoftmaxGrad":                 gradient(2, parseSoftmaxGrad),
		"GeluGrad":                    gradient(2, parseGeluGrad),
		"LayerNormalizationGrad":      gradient(4, parseLayerNormGrad),
		"SGD": gradient(2, func(n *node, w *layers.Value) *layers.Value {
			return n.Sub(w, n.scaled(n.wideFloats(n.in(1)), float64(n.required("lr", onnx.AttrFloat).Float)))
		}),
	})
}

// gradient is a training operator. ONNX Runtime has some of the same names with other inputs, which are refused.
func gradient(inputs int, f func(n *node, first *layers.Value) *layers.Value) operator {
	return formula(func(n *node, first *layers.Value) *layers.Value {
		if len(n.inputs) != inputs {
			n.Failf("it has %d inputs, but only Deeploy's form, with %d, is supported", len(n.inputs), inputs)
		}
		return f(n, first)
	})
}

// parseCrossEntropyGrad divides by the square of the batch size, as Deeploy does.
func parseCrossEntropyGrad(n *node, logs *layers.Value) *layers.Value {
	n.needRank(logs, 2, 2)
	batch := logs.Shape[0]
	labels := n.Reshape(n.Cast(n.in(1), tensor.Int64), batch, 1)
	oneHot := n.Cast(n.Apply(layers.Equal, labels, n.Iota(logs.Extents()[1])), logs.Type)
	return n.Div(n.Sub(n.Apply(layers.Exp, logs), oneHot), layers.Like(logs, float64(batch*batch)))
}

func parseSoftmaxGrad(n *node, dy *layers.Value) *layers.Value {
	y := n.wideFloats(n.in(1))
	return n.Mul(y, n.Sub(dy, n.Reduce(layers.Add, n.Mul(dy, y), n.dataAxis(-1))))
}

func parseGeluGrad(n *node, dy *layers.Value) *layers.Value {
	x := n.wideFloats(n.in(1))
	distribution := n.scaled(n.Add(n.Apply(layers.Erf, n.scaled(x, 1/math.Sqrt2)), layers.Like(x, 1)), 0.5)
	density := n.scaled(n.Apply(layers.Exp, n.scaled(n.Mul(x, x), -0.5)), 1/math.Sqrt(2*math.Pi))
	return n.Mul(dy, n.Add(distribution, n.Mul(x, density)))
}

func parseLayerNormGrad(n *node, dy *layers.Value) *layers.Value {
	x := n.wideFloats(n.in(1))
	axes := axesFrom(x, n.axis(n.int("axis", -1), x.Rank()))
	mean, variance := n.moments(x, axes...)
	factor := n.reciprocal(n.deviation(variance))
	normal, g := n.Mul(n.Sub(x, mean), factor), n.Mul(dy, n.wideFloats(n.in(2)))
	return n.Mul(factor, n.Sub(n.Sub(g, n.Mean(g, axes...)), n.Mul(normal, n.Mean(n.Mul(g, normal), axes...))))
}
