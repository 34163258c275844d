package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Relu":            single(func(n *node) *layers.Value { return n.relu(n.in(0)) }),
		"Sigmoid":         unary(layers.Sigmoid),
		"PRelu":           single(parsePRelu),
		"Softplus":        formula((*node).softplus),
		"Softsign":        formula((*node).softsign),
		"Celu":            withAlpha(1, (*node).celu),
		"Shrink":          single(parseShrink),
		"LeakyRelu":       withAlpha(0.01, (*node).leakyRelu),
		"Elu":             withAlpha(1, (*node).elu),
		"ThresholdedRelu": withAlpha(1, (*node).thresholdedRelu),
		"Swish":           withAlpha(1, (*node).swish),
		"Selu":            formula(parseSelu),
		"HardSigmoid": formula(func(n *node, x *layers.Value) *layers.Value {
			return n.hardSigmoid(x, n.float("alpha", 0.2), n.float("beta", 0.5))
		}),
		"HardSwish": formula(func(n *node, x *layers.Value) *layers.Value {
			return n.Mul(x, n.hardSigmoid(x, 1.0/6, 0.5))
		}),
		"Mish": formula(func(n *node, x *layers.Value) *layers.Value {
			return n.Mul(x, n.Apply(layers.Tanh, n.softplus(x)))
		}),
		"Gelu": single(func(n *node) *layers.Value {
			return n.Gelu(n.in(0), n.choice("approximate", "none", "tanh") == "tanh")
		}),

		"SwiGLU": withAlpha(1, func(n *node, gate *layers.Value, alpha float64) *layers.Value {
			return n.Mul(n.swish(gate, alpha), n.wide(n.in(1)))
		}),
		"GeGLU": formula(func(n *node, gate *layers.Value) *layers.Value {
			return n.Mul(n.Gelu(gate, n.choice("approximate", "none", "tanh") == "tanh"), n.wide(n.in(1)))
		}),
		"Softmax": alongAxis(func(n *node, x *layers.Value, axis int) *layers.Value {
			return n.One(layers.Softmax{Axis: axis}, x)
		}),
		"LogSoftmax": alongAxis((*node).logSoftmax),
		"Hardmax":    alongAxis((*node).hardmax),
	})
}

// formula is an operator of one float input that is computed in its arithmetic type, and rounded once.
func formula(f func(n *node, x *layers.Value) *layers.Value) operator {
	return single(func(n *node) *layers.Value { return n.Cast(f(n, n.wideFloats(n.in(0))), n.in(0).Type) })
}

func withAlpha(fallback float32, f func(n *node, x *layers.Value, alpha float64) *layers.Value) operator {
	return formula(func(n *node, x *layers.Value) *layers.Value { return f(n, x, n.float("alpha", fallback)) })
}

// wideFloats is wide for an operator that takes only floats.
func (n *node) wideFloats(x *layers.Value) *layers.Value {
	if !x.Type.IsFloat() {
		n.Failf("it takes floats, but %q is %s; add a Cast", x.Name, x.Describe())
	}
	return n.wide(x)
}

func (n *node) relu(x *layers.Value) *layers.Value { return n.Apply(layers.Max, x, layers.Like(x, 0)) }

func (n *node) leakyRelu(x *layers.Value, alpha float64) *layers.Value {
	return n.Apply(layers.Select, n.isNegative(x), n.scaled(x, alpha), x)
}

func (n *node) thresholdedRelu(x *layers.Value, alpha float64) *layers.Value {
	return n.Apply(layers.Select, n.Apply(layers.Less, layers.Like(x, alpha), x), x, layers.Like(x, 0))
}

func (n *node) elu(x *layers.Value, alpha float64) *layers.Value {
	return n.Apply(layers.Select, n.isNegative(x), n.scaled(n.Apply(layers.Expm1, x), alpha), x)
}

func (n *node) swish(x *layers.Value, alpha float64) *layers.Value {
	return n.Mul(x, n.Apply(layers.Sigmoid, n.scaled(x, alpha)))
}

func (n *node) hardSigmoid(x *layers.Value, alpha, beta float64) *layers.Value {
	return n.Clamp(n.Add(n.scaled(x, alpha), layers.Like(x, beta)), 0, 1)
}

// softplus is log(1 + exp(x)), in a form in which exp cannot overflow.
func (n *node) softplus(x *layers.Value) *layers.Value {
	return n.Add(n.relu(x), n.Apply(layers.Log1p, n.Apply(layers.Exp, n.Apply(layers.Neg, n.Apply(layers.Abs, x)))))
}

func (n *node) softsign(x *layers.Value) *layers.Value {
	return n.Div(x, n.Add(layers.Like(x, 1), n.Apply(layers.Abs, x)))
}

func parseSelu(n *node, x *layers.Value) *layers.Value {
	return n.scaled(n.elu(x, n.float("alpha", 1.6732632)), n.float("gamma", 1.050701))
}

func (n *node) scaledTanh(x *layers.Value, alpha, beta float64) *layers.Value {
	return n.scaled(n.Apply(layers.Tanh, n.scaled(x, beta)), alpha)
}

func (n *node) celu(x *layers.Value, floor float64) *layers.Value {
	alpha := layers.Like(x, floor)
	return n.Apply(layers.Select, n.isNegative(x), n.Mul(alpha, n.Apply(layers.Expm1, n.Div(x, alpha))), x)
}

func parsePRelu(n *node) *layers.Value {
	x, slope := n.in(0), n.in(1)
	// Before opset 7, a vector has a slope for each channel.
	if n.opset < 7 && slope.Rank() == 1 {
		slope = n.alignedAt(slope, 1, x.Rank())
	}
	return n.Apply(layers.Select, n.isNegative(x), n.Mul(x, slope), x)
}

func parseShrink(n *node) *layers.Value {
	x := n.real(n.in(0))
	bias, bound := layers.Like(x, n.float("bias", 0)), n.float("lambd", 0.5)
	y := n.Apply(layers.Select, n.Apply(layers.Less, layers.Like(x, bound), x), n.Sub(x, bias), layers.Like(x, 0))
	y = n.Apply(layers.Select, n.Apply(layers.Less, x, layers.Like(x, -bound)), n.Add(x, bias), y)
	return n.Cast(y, n.in(0).Type)
}

func (n *node) logSoftmax(logits *layers.Value, axis int) *layers.Value {
	x := n.wideFloats(logits)
	shifted := n.Sub(x, n.Reduce(layers.Max, x, axis))
	total := n.Reduce(layers.Add, n.Apply(layers.Exp, shifted), axis)
	return n.Cast(n.Sub(shifted, n.Apply(layers.Log, total)), logits.Type)
}

func (n *node) hardmax(x *layers.Value, axis int) *layers.Value {
	if x.Shape[axis] == 0 {
		return x
	}
	positions := n.unsqueeze(n.Iota(x.Extents()[axis]), tensor.RowMajor(x.Rank() - axis)[1:]...)
	return n.Cast(n.Apply(layers.Equal, positions, n.One(layers.ArgReduce{Op: layers.Max, Axis: axis}, x)), x.Type)
}

// alongAxis is an operator of the Softmax kind. Before opset 13 those work on all axes from theirs on, as if on one.
func alongAxis(apply func(n *node, x *layers.Value, axis int) *layers.Value) operator {
	return single(func(n *node) *layers.Value {
		x := n.in(0)
		if n.opset >= 13 {
			return apply(n, x, n.axis(n.int("axis", -1), x.Rank()))
		}
		axis := n.axis(n.int("axis", min(1, x.Rank()-1)), x.Rank())
		if axis == x.Rank()-1 {
			return apply(n, x, axis)
		}
		return n.Reshape(apply(n, n.Reshape(x, x.Shape[:axis].Size(), x.Shape[axis:].Size()), 1), x.Shape...)
	})
}
