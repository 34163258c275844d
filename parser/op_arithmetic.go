package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Abs": unary(layers.Abs), "Neg": unary(layers.Neg), "Sqrt": unary(layers.Sqrt),
		"Exp": unary(layers.Exp), "Log": unary(layers.Log), "Expm1": unary(layers.Expm1),
		"Log1p": unary(layers.Log1p),
		"Floor": unary(layers.Floor), "Ceil": unary(layers.Ceil), "Round": unary(layers.Round),
		"Sin": unary(layers.Sin), "Cos": unary(layers.Cos), "Tan": unary(layers.Tan),
		"Asin": unary(layers.Asin), "Acos": unary(layers.Acos), "Atan": single(parseAtan),
		"Sinh": unary(layers.Sinh), "Cosh": unary(layers.Cosh), "Tanh": unary(layers.Tanh),
		"Asinh": unary(layers.Asinh), "Acosh": unary(layers.Acosh), "Atanh": unary(layers.Atanh),
		"Not": unary(layers.Not), "BitwiseNot": unary(layers.Not),

		"Add": binary(layers.Add), "Sub": binary(layers.Sub), "Mul": binary(layers.Mul), "Div": binary(layers.Div),
		"And": binary(layers.And), "Or": binary(layers.Or), "Xor": binary(layers.Xor),
		"BitwiseAnd": binary(layers.And), "BitwiseOr": binary(layers.Or), "BitwiseXor": binary(layers.Xor),
		"Equal": binary(layers.Equal), "Less": binary(layers.Less), "LessOrEqual": binary(layers.LessEqual),
		"Greater": swapped(layers.Less), "GreaterOrEqual": swapped(layers.LessEqual),

		"Min":        single(func(n *node) *layers.Value { return n.combine(layers.Min, n.all()...) }),
		"Max":        single(func(n *node) *layers.Value { return n.combine(layers.Max, n.all()...) }),
		"Sum":        single(func(n *node) *layers.Value { return n.Cast(n.wideSum(), n.in(0).Type) }),
		"Mean":       single(parseMean),
		"Where":      single(func(n *node) *layers.Value { return n.Apply(layers.Select, n.in(0), n.in(1), n.in(2)) }),
		"Reciprocal": single(func(n *node) *layers.Value { return n.reciprocal(n.in(0)) }),
		"Erf":        single(parseErf),
		"IsNaN":      single(parseIsNaN),
		"IsInf":      single(parseIsInf),
		"Sign":       single(parseSign),
		"Clip":       single(parseClip),
		"Mod":        single(parseMod),
		"Pow":        single(parsePow),
		"BitShift":   single(parseBitShift),
	})
}

func unary(op layers.ScalarOp) operator {
	return single(func(n *node) *layers.Value { return n.Apply(op, n.in(0)) })
}

func binary(op layers.ScalarOp) operator {
	return single(func(n *node) *layers.Value { return n.Apply(op, n.in(0), n.secondOperand()) })
}

func swapped(op layers.ScalarOp) operator {
	return single(func(n *node) *layers.Value { return n.Apply(op, n.secondOperand(), n.in(0)) })
}

// secondOperand is the second input of a binary operator. Before opset 7 an attribute says at which axis of the first
// input its shape begins.
func (n *node) secondOperand() *layers.Value {
	x, y := n.in(0), n.in(1)
	if n.opset >= 7 || !n.flag("broadcast", false) || !n.hasAttribute("axis") {
		return y
	}
	return n.alignedAt(y, n.axis(n.int("axis", 0), x.Rank()), x.Rank())
}

// alignedAt makes v broadcast against a tensor of the given rank, with its own axes from that tensor's axis on.
func (n *node) alignedAt(v *layers.Value, axis, rank int) *layers.Value {
	return n.Reshape(v, slices.Concat(v.Shape, slices.Repeat([]int{1}, max(rank-axis-v.Rank(), 0)))...)
}

// wide returns x in the type in which a formula of several steps is computed.
func (n *node) wide(x *layers.Value) *layers.Value { return n.Cast(x, x.Type.Arithmetic()) }

// real is wide for a formula that needs floats, even if its operator takes integers.
func (n *node) real(x *layers.Value) *layers.Value {
	if x.Type.IsFloat() {
		return n.wide(x)
	}
	return n.Cast(x, tensor.Float64)
}

func (n *node) reciprocal(x *layers.Value) *layers.Value { return n.Div(layers.Like(x, 1), x) }

func (n *node) isNegative(x *layers.Value) *layers.Value {
	return n.Apply(layers.Less, x, layers.Like(x, 0))
}

// combine folds a binary step over the values.
func (n *node) combine(op layers.ScalarOp, values ...*layers.Value) *layers.Value {
	total := values[0]
	for _, v := range values[1:] {
		total = n.Apply(op, total, v)
	}
	return total
}

func (n *node) wideSum() *layers.Value {
	terms := n.all()
	for i, term := range terms {
		terms[i] = n.wide(term)
	}
	return n.combine(layers.Add, terms...)
}

func parseMean(n *node) *layers.Value {
	sum := n.wideSum()
	return n.Cast(n.Div(sum, layers.Like(sum, float64(len(n.inputs)))), n.in(0).Type)
}

func parseErf(n *node) *layers.Value {
	if x := n.in(0); x.Type.IsInteger() {
		return n.Cast(n.Apply(layers.Erf, n.real(x)), x.Type)
	}
	return n.Apply(layers.Erf, n.in(0))
}

func parseIsNaN(n *node) *layers.Value {
	return n.Apply(layers.Not, n.Apply(layers.Equal, n.in(0), n.in(0)))
}

func parseIsInf(n *node) *layers.Value {
	x, infinity := n.real(n.in(0)), math.Inf(1)
	switch positive, negative := n.flag("detect_positive", true), n.flag("detect_negative", true); {
	case positive && negative:
		x = n.Apply(layers.Abs, x)
	case negative:
		infinity = -infinity
	case !positive:
		infinity = math.NaN()
	}
	return n.Apply(layers.Equal, x, layers.Like(x, infinity))
}

func parseSign(n *node) *layers.Value {
	x := n.in(0)
	if !x.Type.IsFloat() {
		return n.Clamp(x, -1, 1)
	}
	y := n.Apply(layers.Select, n.isNegative(x), layers.Like(x, -1), x)
	return n.Apply(layers.Select, n.Apply(layers.Less, layers.Like(x, 0), x), layers.Like(x, 1), y)
}

func parseClip(n *node) *layers.Value {
	x := n.in(0)
	for i, side := range []struct {
		attribute string
		op        layers.ScalarOp
	}{{"min", layers.Max}, {"max", layers.Min}} {
		switch {
		case !n.has(i+1) && n.hasAttribute(side.attribute):
			x = n.Apply(side.op, x, layers.Like(x, n.float(side.attribute, 0)))
		case n.has(i + 1):
			x = n.Apply(side.op, x, n.Reshape(n.in(i+1)))
		}
	}
	return x
}

func parseMod(n *node) *layers.Value {
	x, y := n.in(0), n.in(1)
	rest := n.Apply(layers.Rem, x, y)
	if n.flag("fmod", false) || x.Type.IsUnsigned() {
		return rest
	}
	inexact := n.Apply(layers.Not, n.Apply(layers.Equal, rest, layers.Like(rest, 0)))
	wrongSign := n.Apply(layers.And, inexact, n.Apply(layers.Xor, n.isNegative(rest), n.isNegative(y)))
	if x.Type.IsFloat() { // A zero takes the divisor's sign too.
		zero := n.Apply(layers.Select, n.isNegative(y), layers.Like(y, math.Copysign(0, -1)), layers.Like(y, 0))
		rest = n.Apply(layers.Select, inexact, rest, zero)
	}
	return n.Apply(layers.Select, wrongSign, n.Add(rest, y), rest)
}

func parseBitShift(n *node) *layers.Value {
	if !n.hasAttribute("direction") {
		n.Failf(`its attribute "direction" is missing`)
	}
	if n.choice("direction", "LEFT", "RIGHT") == "LEFT" {
		return n.Apply(layers.ShiftLeft, n.in(0), n.in(1))
	}
	return n.Apply(layers.ShiftRight, n.in(0), n.in(1))
}

func parsePow(n *node) *layers.Value {
	x, exponent := n.in(0), n.secondOperand()
	if x.Type.IsFloat() && exponent.IsConstant() && exponent.Shape.Size() == 1 && exponent.Rank() <= x.Rank() {
		return n.Cast(n.power(n.wide(x), n.Data(exponent).Float(0)), x.Type)
	}
	common := x.Type.Arithmetic()
	switch {
	case exponent.Type == x.Type:
	case x.Type.IsInteger() && exponent.Type.IsInteger():
		common = tensor.Int64
	case x.Type.IsInteger() || exponent.Type == tensor.Float64:
		common = tensor.Float64
	}
	return n.Cast(n.Apply(layers.Pow, n.Cast(x, common), n.Cast(exponent, common)), x.Type)
}

// power raises floats to a fixed power. The common ones need no call of pow, which is slow.
func (n *node) power(x *layers.Value, exponent float64) *layers.Value {
	switch exponent {
	case 1:
		return x
	case 0.5:
		return n.Apply(layers.Sqrt, x)
	case 0.75:
		root := n.power(x, 0.5)
		return n.Mul(root, n.power(root, 0.5))
	case 2, 3, 4:
		return n.Mul(n.power(x, exponent-1), x)
	case -0.5, -1, -2:
		return n.reciprocal(n.power(x, -exponent))
	}
	return n.Apply(layers.Pow, x, layers.Like(x, exponent))
}
