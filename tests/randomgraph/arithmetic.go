package randomgraph

import (
	"math"

	"github.com/smelt/smelt/tensor"
)

var arithmetic = []recipe{
	activation, binary, binary, function, division, variadic, comparison, logic, bits, conversion, narrowFloats,
	neutral, wideIntegers, nonFinite,
}

func activation(g *generator) *value { return g.activate(g.take(floats, anyRank)) }

func (g *generator) activate(x *value) *value {
	alpha := g.maybe("alpha", pick(g, 0.125, 0.3, 1.5))
	switch name := pick(g, "Relu", "Relu", "Clip", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish",
		"Elu", "Selu", "Celu", "Softplus", "Softsign", "Gelu", "Mish", "ThresholdedRelu", "PRelu", "swish"); name {
	case "Clip":
		return g.clip(x)
	case "LeakyRelu", "Elu":
		return g.op(name, x, alpha)
	case "HardSigmoid":
		return g.op(name, x, alpha, g.maybe("beta", 0.25))
	case "Selu":
		return g.op(name, x, alpha, g.maybe("gamma", 2.0))
	case "Celu", "ThresholdedRelu":
		require(g.Opset >= 12 && x.Type == tensor.Float32)
		return g.op(name, x, alpha)
	case "Gelu":
		if g.Opset < 20 {
			require(x.rank() > 0 && (g.Opset >= 13 || x.Type == tensor.Float32))
			return g.op(microsoft+pick(g, ":Gelu", ":FastGelu", ":QuickGelu"), x)
		}
		return g.op(name, x, g.maybe("approximate", "tanh"))
	case "PRelu":
		return g.op(name, x, g.weights(x.Type, 0.5, g.narrowed(x.Shape)...))
	case "swish":
		return g.op("Mul", x, g.op("Sigmoid", x))
	default:
		g.since(map[string]int{"HardSwish": 14, "Mish": 18}[name])
		return g.op(name, x)
	}
}

func (g *generator) clip(x *value) *value {
	low, high := pick(g, 0, 0, -1, -0.3), pick(g, 6, 1, 0.7)
	if g.Opset < 11 {
		return g.op("Clip", x, g.maybe("min", low), g.maybe("max", high))
	}
	return g.op("Clip", x, when(!g.oneIn(4), g.scalar(x.Type, low)), when(!g.oneIn(4), g.scalar(x.Type, high)))
}

// function applies a function of one number, after bringing that into its domain.
func function(g *generator) *value {
	x := g.take(floats, anyRank)
	positive := func() *value { return g.op("Add", g.op("Abs", x), g.scalar(x.Type, 1.25)) }
	name := pick(g, "Abs", "Neg", "Floor", "Ceil", "Round", "Sign", "Exp", "Erf", "Sin", "Cos", "Tan", "Atan", "Sinh",
		"Cosh", "Asinh", "Log", "Sqrt", "Reciprocal", "Acosh", "Asin", "Acos", "Atanh", "Pow", "Pow", "Shrink")
	g.since(map[string]int{
		"Round": 11, "Sign": 9, "Erf": 9, "Sinh": 9, "Cosh": 9, "Asinh": 9, "Acosh": 9, "Atanh": 9, "Shrink": 9,
	}[name])
	switch name {
	case "Log", "Sqrt", "Reciprocal", "Acosh":
		x = positive()
	case "Asin", "Acos", "Atanh":
		x = g.op("Softsign", x)
	case "Shrink":
		return g.op(name, x, g.maybe("lambd", 0.75), g.maybe("bias", 0.25))
	case "Pow":
		if g.oneIn(2) {
			return g.op(name, positive(), pick(g, g.scalar(x.Type, pick(g, 0.5, -0.5, -1, 1.7)),
				g.operand(x.Type, g.compatible(x.Shape))))
		} else if g.Opset >= 12 && g.oneIn(2) {
			return g.op(name, x, g.scalar(pick(g, tensor.Int32, tensor.Int64), float64(g.between(0, 3))))
		}
		return g.op(name, x, g.scalar(x.Type, float64(g.between(0, 4))))
	}
	return g.op(name, x)
}

// arithmeticTypes are those that Add takes.
func (g *generator) arithmeticTypes() []tensor.Type {
	if g.Opset < 14 {
		return signed
	}
	return numbers
}

// eitherOrder returns two operands in a random order.
func (g *generator) eitherOrder(x, y *value) []*value { return pick(g, []*value{x, y}, []*value{y, x}) }

func binary(g *generator) *value {
	x := g.take(g.arithmeticTypes(), anyRank)
	return g.op(pick(g, "Add", "Add", "Sub", "Mul"), g.eitherOrder(x, g.operand(x.Type, g.compatible(x.Shape))))
}

func division(g *generator) *value {
	x := g.take(g.arithmeticTypes(), anyRank)
	divisor := g.given(filled(x.Type, g.compatible(x.Shape), func() float64 {
		if x.Type.IsUnsigned() {
			return float64(g.between(1, 9))
		}
		return pick(g, 1.0, 2, 3, 4, 7, -2, -3, -8) * pick(g, 1, 1.25)
	}))
	if g.Opset < 10 || g.oneIn(2) {
		return g.op("Div", x, divisor)
	}
	return g.op("Mod", x, divisor, attr("fmod", x.Type.IsFloat() || g.oneIn(2) && largest(x.Tensor) < 1<<53))
}

func variadic(g *generator) *value {
	g.since(8)
	name, types := pick(g, "Min", "Max", "Sum", "Mean"), floats
	if g.Opset >= 12 && (name == "Min" || name == "Max") {
		types = signed
	}
	in := []*value{g.take(types, anyRank)}
	for range g.between(0, 3) {
		in = append(in, g.operand(in[0].Type, g.narrowed(in[0].Shape)))
	}
	return g.op(name, in)
}

func (g *generator) condition(x *value) *value {
	g.since(11)
	name := pick(g, "Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual")
	require(g.Opset >= 12 || len(name) <= len("Greater"))
	return g.op(name, g.eitherOrder(x, g.operand(x.Type, g.narrowed(x.Shape))))
}

func comparison(g *generator) *value {
	x := g.take(signed, anyRank)
	if g.oneIn(3) {
		return g.condition(x)
	}
	mask := g.operand(tensor.Bool, g.compatible(x.Shape))
	if g.since(9); !g.oneIn(3) {
		mask = g.condition(x)
	}
	return g.op("Where", mask, g.eitherOrder(x, g.operand(x.Type, g.narrowed(x.Shape))))
}

func logic(g *generator) *value {
	x := g.take([]tensor.Type{tensor.Bool}, anyRank)
	if g.oneIn(2) {
		x = g.op("Not", x)
	}
	return g.op(pick(g, "And", "Or", "Xor"), x, g.operand(x.Type, g.compatible(x.Shape)))
}

func bits(g *generator) *value {
	if g.since(11); g.Opset < 18 || g.oneIn(3) {
		x := g.take([]tensor.Type{pick(g, tensor.Uint8, tensor.Uint32, tensor.Uint64)}, anyRank)
		counts := g.given(g.uniform(x.Type, g.compatible(x.Shape), 0, pick(g, 3, x.Type.Bits()-1)))
		return g.op("BitShift", x, counts, attr("direction", pick(g, "LEFT", "RIGHT")))
	}
	x := g.take(integers, anyRank)
	if g.oneIn(3) {
		x = g.op("BitwiseNot", x)
	}
	return g.op(pick(g, "BitwiseAnd", "BitwiseOr", "BitwiseXor"), x, g.operand(x.Type, g.compatible(x.Shape)))
}

func conversion(g *generator) *value {
	x := g.take(plainTypes, anyRank)
	if x.Type.IsFloat() && g.oneIn(2) {
		x = g.op("Abs", g.op("Mul", x, g.scalar(x.Type, 8)))
	}
	for range g.between(1, 2) {
		require(x.isTame())
		x = g.cast(x, pick(g, plainTypes...))
	}
	if g.Opset >= 15 && g.oneIn(4) {
		return g.op("CastLike", x, g.operand(pick(g, tensor.Float32, tensor.Float64, tensor.Bool), nil))
	}
	return x
}

// narrowFloats goes through a type that C lacks.
func narrowFloats(g *generator) *value {
	g.since(13)
	x, to := g.take(singles, anyRank), tensor.BFloat16
	if g.Opset >= 19 {
		to = pick(g, to, tensor.Float8E4M3FN, tensor.Float8E4M3FNUZ, tensor.Float8E5M2, tensor.Float8E5M2FNUZ)
	}
	return g.cast(g.cast(x, to), tensor.Float32)
}

// neutral is arithmetic that a compiler may drop, and some that it must not.
func neutral(g *generator) *value {
	x := g.take(signed, anyRank)
	if g.oneIn(4) {
		return g.op("Neg", g.op(pick(g, "Neg", "Abs", "Identity"), x))
	}
	number := pick(g, 0.0, 1, 1, 2, -1)
	splat := g.constant(filled(x.Type, g.compatible(x.Shape), func() float64 { return number }))
	if g.Opset >= 9 && splat.rank() > 0 && g.oneIn(2) {
		splat = g.op("ConstantOfShape", g.ints(splat.Shape...),
			attr("value", tensor.FromFloats(x.Type, tensor.Shape{1}, number)))
	}
	if number != 0 && g.oneIn(3) {
		return g.op("Div", x, splat)
	}
	return g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(x, splat))
}

// wideIntegers computes on all the bits of a type, so that results wrap.
func wideIntegers(g *generator) *value {
	g.since(14)
	x := g.take(integers, anyRank)
	for range g.between(1, 3) {
		wide := tensor.New(x.Type, g.narrowed(x.Shape))
		for i := range wide.Size() {
			wide.SetInt(i, pick(g, int64(g.Uint64()), int64(g.Uint64()), x.Type.Min(), int64(x.Type.Max())))
		}
		x = g.op(pick(g, "Add", "Sub", "Mul"), g.eitherOrder(x, g.given(wide)))
	}
	if g.oneIn(2) {
		x = g.op("Div", x, g.scalar(x.Type, pick(g, 2.0, 3, 16, 100)))
	}
	return g.cast(x, pick(g, x.Type, pick(g, integers...), tensor.Float32))
}

// nonFinite puts NaN and infinities through the operators that define what becomes of them.
func nonFinite(g *generator) *value {
	g.since(13)
	x := g.take(singles, anyRank)
	x = g.op(pick(g, "Add", "Mul"), x, g.given(filled(x.Type, x.Shape, func() float64 {
		return pick(g, 1, 0.5, math.NaN(), math.Inf(1), math.Inf(-1))
	})))
	switch g.IntN(5) {
	case 0:
		return g.op("Where", g.op("IsNaN", x), g.scalar(x.Type, 0), x)
	case 1:
		return g.op("IsInf", x, g.maybe("detect_negative", 0), g.maybe("detect_positive", 0))
	case 2:
		return g.condition(x)
	case 3:
		return g.op(pick(g, "Min", "Max"), g.eitherOrder(x, g.operand(x.Type, g.narrowed(x.Shape))))
	}
	return g.op(pick(g, "Exp", "Abs", "Neg", "Floor", "Sqrt", "Log", "Tanh", "Sigmoid", "Relu"), x)
}
