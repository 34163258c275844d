package parser

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	registerDialect(map[string]operator{
		"RequantShift":   exactly(parseRequantShift),
		"iGELU":          exactly(parseIntegerGelu),
		"iHardswish":     exactly(parseIntegerHardswish),
		"iSoftmax":       exactly(parseIntegerSoftmax),
		"iLayerNorm":     exactly(parseIntegerLayerNorm),
		"iRMSNorm":       exactly(parseIntegerRMSNorm),
		"iNoNorm":        exactly(parseNoNorm),
		"IntegerMean":    exactly(func(n *node) *exact { return n.roundedMean(n.operand(0)) }),
		"IntegerDiv":     exactly(parseIntegerDiv),
		"TrueIntegerDiv": exactly(parseTrueIntegerDiv),
		"ITAMax": exactly(func(n *node) *exact {
			return n.shiftSoftmax(layers.ShiftSoftmax{Top: n.levels() - 1})
		}),
		"ITAPartialMax": exactly(func(n *node) *exact {
			return n.shiftSoftmax(layers.ShiftSoftmax{Top: n.levels()/2 - 1, Group: n.positive("group_width")})
		}),

		"RequantizediGELU": exactly(func(n *node) *exact {
			return n.requantized(parseIntegerGelu(n), n.operand(1), n.operand(2), n.shiftInput(3))
		}),
		"RQIntegerDiv": exactly(func(n *node) *exact {
			return n.requantized(parseIntegerDiv(n), n.operand(2), n.operand(3), n.shiftInput(4))
		}),
		"RQMatMul": exactly(func(n *node) *exact {
			return n.requantized(n.exactMatMul(n.operand(0), n.operand(1)), n.operand(3), n.operand(2), n.log2("div"))
		}),
		"RQGemm": exactly(func(n *node) *exact {
			return n.requantized(n.exactGemm(), n.operand(4), n.operand(3), n.log2("div"))
		}),
		"DebugPrint": parseDebugPrint,
	})
}

// exactly is the operator whose one output is integers.
func exactly(parse func(n *node) *exact) operator {
	return func(n *node) []*value { return n.result(parse(n)) }
}

// parameter returns an integer attribute that has no default.
func (n *node) parameter(name string) *exact { return whole(n.requiredInt(name)) }

func (n *node) positive(name string) int {
	v := n.requiredInt(name)
	if v < 1 {
		n.Failf("its attribute %s is %d, but must be positive", name, v)
	}
	return v
}

// log2 returns the exponent of an attribute that is a power of two.
func (n *node) log2(name string) int { return n.exponent(name, n.requiredInt(name)) }

func (n *node) exponent(name string, power int) int {
	if power < 1 || power&(power-1) != 0 {
		n.Failf("its attribute %s is %d, but must be a power of two", name, power)
	}
	return bits.TrailingZeros(uint(power))
}

// shiftInput is the shift of a fused operator, which has it as an input as well as in an attribute.
func (n *node) shiftInput(i int) int {
	if !n.has(i) {
		return n.log2("div")
	}
	shift := n.constScalar(i).Float()
	if !isWhole(shift) || shift < 0 || shift > 62 {
		n.Failf("its shift is %v, but must be a whole number from 0 to 62", shift)
	}
	return int(shift)
}

// levels is how many values the result may take.
func (n *node) levels() int {
	levels := n.int("n_levels", n.int("n_levels_out", 256))
	if levels < 2 || levels > 1<<32 {
		n.Failf("it has %d levels, but must have from 2 to 2^32", levels)
	}
	return levels
}

// outputBounds is the range to which a requantisation clips.
func (n *node) outputBounds() bounds {
	levels := n.levels()
	if n.flag("signed", true) {
		return bounds{float64(-levels / 2), float64(levels/2 - 1)}
	}
	return bounds{0, float64(levels - 1)}
}

func parseRequantShift(n *node) *exact {
	x := n.operand(0)
	if head := n.attentionEndingHere(); head != nil {
		return head
	}
	aligned := func(p *exact) *exact {
		// After a 1-D convolution the parameters keep the shape that they have in two dimensions.
		if x.Rank() == 3 && x.Shape[0] != x.Shape[1] && p.Shape.Equal(tensor.Shape{x.Shape[1], 1, 1}) {
			return p.with(n.Reshape(p.Value, x.Shape[1], 1))
		}
		return p
	}
	return n.requantized(x, aligned(n.operand(1)), aligned(n.operand(2)), n.log2("div"))
}

// requantized multiplies, adds, shifts with halves going up, and clips as the node's attributes say.
func (n *node) requantized(x, mul, add *exact, shift int) *exact {
	to := n.outputBounds()
	formula := func(x *exact) *exact {
		y := n.shifted(n.plus(n.times(x, mul), n.plus(add, whole(1<<shift>>1))), shift)
		return n.stored(n.clipped(y, int(to.low), int(to.high)), to.storage())
	}
	if y := n.requantizedSums(x, mul, add, shift, to); y != nil {
		return y
	}
	if x.table != nil && isScalar(mul, x) && isScalar(add, x) {
		mul, add = mul.with(n.Reshape(mul.Value)), add.with(n.Reshape(add.Value))
		return n.tabulated(x, formula)
	}
	return n.shapedLike(formula(x), x)
}

// isScalar reports whether p is one constant for all of x.
func isScalar(p, x *exact) bool { return p.IsConstant() && p.Shape.Size() == 1 && p.Rank() <= x.Rank() }

// shapedLike refuses a result that parameters have stretched beyond the shape of x.
func (n *node) shapedLike(y, x *exact) *exact {
	if y.Shape.Size() != x.Shape.Size() {
		n.Failf("its parameters do not broadcast to its input %s", x.Describe())
	}
	return y.with(n.Reshape(y.Value, x.Shape...))
}

func parseIntegerGelu(n *node) *exact {
	b, one := n.parameter("b"), n.parameter("one")
	return n.tabulated(n.operand(0), func(x *exact) *exact {
		sign := n.clipped(x, -1, 1)
		d := n.plus(n.exactStep(layers.Min, n.times(x, sign).known(0, math.Inf(1)), n.minus(whole(0), b)), b)
		return n.times(x, n.shifted(n.plus(one, n.times(sign, n.minus(one, n.square(d)))), 1))
	})
}

func parseIntegerHardswish(n *node) *exact {
	return n.tabulated(n.operand(0), func(x *exact) *exact {
		gate := n.clipped(n.plus(x, n.parameter("three")), 0, n.requiredInt("six"))
		return n.times(n.times(x, gate), n.parameter("one_over_six"))
	})
}

// rows returns an input that has at least one axis, and the last of them.
func (n *node) rows(i int) (x *exact, axis int) {
	x = n.operand(i)
	n.needRank(x.Value, 1, tensor.MaxRank)
	return x, x.Rank() - 1
}

func parseIntegerSoftmax(n *node) *exact {
	x, axis := n.rows(0)
	a, c, step, top := n.parameter("coeffA"), n.parameter("coeffC"), whole(n.positive("log2")), n.levels()-1
	if a.low < 0 || c.low < 0 {
		n.Failf("its attributes coeffA and coeffC must not be negative")
	}
	distance := n.minus(x.with(n.Reduce(layers.Max, x.Value, axis)), x).known(0, math.Inf(1))
	powers := n.tabulated(distance, func(d *exact) *exact {
		halvings := n.exactStep(layers.Min, n.quotient(d, step), whole(31))
		rest := n.plus(n.minus(n.times(halvings, step), d), n.parameter("coeffB"))
		return n.exactStep(layers.ShiftRight, n.plus(n.times(a, n.square(rest)), c), halvings)
	})
	y := n.quotient(n.times(powers, whole(top)), n.total(powers, axis)).known(0, float64(top))
	return n.stored(y, bounds{0, float64(top)}.storage())
}

func (n *node) shiftSoftmax(op layers.ShiftSoftmax) *exact {
	x := n.operand(0)
	if x.Type.Bits() >= 32 && x.fit(tensor.Int32) {
		x = n.stored(x, tensor.Int32)
	}
	return &exact{Value: n.One(op, x.Value), bounds: bounds{0, float64(op.Top)}}
}

// normalized divides x times the node's weights by the root of one more than the mean of x's squares.
func (n *node) normalized(x *exact, axes ...int) *exact {
	n.needFixed(x.Value, axes...)
	count := max(x.Shape[axes[0]:].Size(), 1)
	deviation := n.root(n.plus(n.floored(n.total(n.square(x), axes...), count), whole(1)))
	return n.quotient(n.times(x, n.operand(1)), n.stored(deviation, deviation.arithmetic()))
}

// descaled ends a normalisation of x: it divides by the attribute D, and saturates to int8.
func (n *node) descaled(y, x *exact) *exact {
	return n.shapedLike(n.stored(n.clipped(n.shifted(y, n.log2("D")), -128, 127), tensor.Int8), x)
}

func parseIntegerLayerNorm(n *node) *exact {
	x, axis := n.rows(0)
	centered := n.minus(x, n.quotient(n.total(x, axis), whole(max(x.Shape[axis], 1))))
	return n.descaled(n.plus(n.normalized(centered, axis), n.operand(2)), x)
}

func parseIntegerRMSNorm(n *node) *exact {
	x := n.operand(0)
	return n.descaled(n.normalized(x, axesFrom(x.Value, n.axis(n.int("axis", -1), x.Rank()))...), x)
}

func parseNoNorm(n *node) *exact {
	x := n.operand(0)
	return n.descaled(n.times(n.plus(n.times(x, n.operand(1)), n.operand(2)), n.parameter("mul")), x)
}

// parseIntegerDiv gives Delta * a / b to the nearest integer, with eps / eta added to the divisor.
func parseIntegerDiv(n *node) *exact {
	eta := n.parameter("eta")
	p := n.times(n.operand(0), n.times(n.parameter("Delta"), eta))
	q := n.plus(n.times(n.operand(1), eta), n.parameter("eps"))
	sign := n.plus(n.times(n.clipped(p, -1, 0), whole(2)), whole(1))
	y := n.quotient(n.plus(p, n.times(sign, n.shifted(q, 1))), q)
	return &exact{Value: n.Cast(y.Value, tensor.Int32), bounds: limits(tensor.Int32)}
}

func parseTrueIntegerDiv(n *node) *exact {
	get := func(name string) *big.Int { return big.NewInt(int64(n.requiredInt(name))) }
	factor, divisor := new(big.Int).Mul(get("Delta"), get("eta")), new(big.Int).Mul(get("y"), get("eta"))
	if divisor.Add(divisor, get("eps")).Sign() < 0 {
		factor.Neg(factor)
		divisor.Neg(divisor)
	}
	if divisor.Sign() == 0 || !factor.Div(factor, divisor).IsInt64() {
		n.Failf("its attributes give a divisor of 0, or a factor of more than 64 bits")
	}
	return n.times(n.operand(0), whole(int(factor.Int64())))
}

func parseDebugPrint(n *node) []*value {
	x, op := n.value(0).exact, layers.DebugPrint{Tensor: n.proto.Inputs[0]}
	if x == nil {
		return []*value{tensorValue(n.One(op, n.in(0)))}
	}
	return n.result(x.with(n.One(op, x.Value)))
}
