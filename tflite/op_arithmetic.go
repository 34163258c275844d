package tflite

import (
	"slices"

	"github.com/smelt/smelt/tensor"
)

func init() {
	for name, op := range map[string]string{
		"ABS": "Abs", "CEIL": "Ceil", "COS": "Cos", "ELU": "Elu", "EXP": "Exp", "FLOOR": "Floor", "LOG": "Log",
		"HARD_SWISH": "HardSwish", "LOGICAL_NOT": "Not", "LOGISTIC": "Sigmoid", "NEG": "Neg", "RELU": "Relu",
		"ROUND": "Round", "SIGN": "Sign", "SIN": "Sin", "SQRT": "Sqrt", "TANH": "Tanh",
	} {
		lowerings[name] = unary(func(c *call, x string) string { return c.op(op, x) })
	}
	for name, op := range map[string]string{
		"BITWISE_XOR": "BitwiseXor", "EQUAL": "Equal", "GREATER": "Greater", "GREATER_EQUAL": "GreaterOrEqual",
		"LESS": "Less", "LESS_EQUAL": "LessOrEqual", "LOGICAL_AND": "And", "LOGICAL_OR": "Or", "MAXIMUM": "Max",
		"MINIMUM": "Min", "POW": "Pow",
	} {
		lowerings[name] = binary(func(c *call, x, y string) string { return c.op(op, x, y) })
	}
	for name, op := range map[string]string{"ADD": "Add", "DIV": "Div", "MUL": "Mul", "SUB": "Sub"} {
		lowerings[name] = binary(func(c *call, x, y string) string {
			const activation field = 0
			return c.activate(c.op(op, x, y), c.options.byte(activation))
		})
	}
	register(map[string]func(*call){
		"RELU6":        unary(func(c *call, x string) string { return c.activate(x, activationRelu6) }),
		"RELU_N1_TO_1": unary(func(c *call, x string) string { return c.activate(x, activationReluN1To1) }),
		"RELU_0_TO_1":  unary(func(c *call, x string) string { return c.clip(x, c.out(0).realType(), 0, 1) }),
		"RSQRT":        unary(func(c *call, x string) string { return c.op("Reciprocal", c.op("Sqrt", x)) }),
		"SQUARE":       unary((*call).square),
		"LEAKY_RELU": unary(func(c *call, x string) string {
			const alpha field = 0
			return c.opWith("LeakyRelu", attrs{"alpha": c.options.float(alpha)}, x)
		}),
		"GELU": unary(func(c *call, x string) string {
			const isApproximate field = 0
			if c.options.bool(isApproximate) {
				return c.opWith("Gelu", attrs{"approximate": "tanh"}, x)
			}
			return c.op("Gelu", x)
		}),
		"PRELU":              binary(func(c *call, x, slope string) string { return c.op("PRelu", x, slope) }),
		"NOT_EQUAL":          binary(func(c *call, x, y string) string { return c.op("Not", c.op("Equal", x, y)) }),
		"SQUARED_DIFFERENCE": binary(func(c *call, x, y string) string { return c.square(c.op("Sub", x, y)) }),
		"FLOOR_DIV":          binary((*call).floorDivide),
		"FLOOR_MOD":          binary((*call).floorModulo),
		"ADD_N":              lowerAddN,
		"SELECT":             lowerSelect,
		"SELECT_V2":          lowerSelect,
		"CAST":               lowerCast,
		"QUANTIZE":           lowerConversion,
		"DEQUANTIZE":         lowerConversion,
		"DENSIFY":            func(c *call) { c.frame[c.output(0)] = c.in(0) },
	})
}

func unary(formula func(c *call, x string) string) func(*call) {
	return func(c *call) {
		c.followLayout(1)
		c.giveReal(0, formula(c, c.realIn(0)))
	}
}

func binary(formula func(c *call, x, y string) string) func(*call) {
	return func(c *call) {
		c.followLayout(2)
		c.giveReal(0, formula(c, c.realIn(0), c.realIn(1)))
	}
}

func (c *call) square(x string) string { return c.op("Mul", x, x) }

func (c *call) floorDivide(x, y string) string {
	if c.out(0).realType().IsFloat() {
		return c.op("Floor", c.op("Div", x, y))
	}
	return c.op("Div", c.op("Sub", x, c.floorModulo(x, y)), y)
}

// floorModulo has the sign of the divisor.
func (c *call) floorModulo(x, y string) string {
	t := c.out(0).realType()
	if !t.IsFloat() {
		return c.op("Mod", x, y)
	}
	rest := c.opWith("Mod", attrs{"fmod": true}, x, y)
	isOpposed := c.op("Less", c.op("Mul", c.op("Sign", rest), y), c.scalar(t, 0))
	return c.op("Where", isOpposed, c.op("Add", rest, y), rest)
}

func lowerAddN(c *call) {
	c.followLayout(len(c.inputs))
	terms := c.all(c.realIn)
	sum := terms[0]
	for _, term := range terms[1:] {
		sum = c.op("Add", sum, term)
	}
	c.giveReal(0, sum)
}

// lowerSelect lets the vector of a SELECT choose whole rows.
func lowerSelect(c *call) {
	condition := c.storedIn(0)
	if c.name == "SELECT" && c.rank(0) == 1 && c.rank(1) > 1 {
		condition = c.reshape(condition, slices.Concat([]int{-1}, slices.Repeat([]int{1}, c.rank(1)-1))...)
	}
	if out := c.out(0); c.in(1).equal(out.grid) && c.in(2).equal(out.grid) {
		c.give(0, c.op("Where", condition, c.storedIn(1), c.storedIn(2)))
	} else {
		c.giveReal(0, c.op("Where", condition, c.realIn(1), c.realIn(2)))
	}
}

func lowerCast(c *call) {
	c.followLayout(1)
	c.give(0, c.cast(c.storedIn(0), c.out(0).element))
}

// lowerConversion goes by way of real numbers. Here alone 32-bit integers have a scale.
func lowerConversion(c *call) {
	in, out := c.in(0), c.out(0)
	if len(out.scales) <= 1 {
		c.followLayout(1)
	}
	x := c.realIn(0)
	if in.realType() != tensor.Float32 {
		if x = c.cast(x, tensor.Float32); len(in.scales) == 1 {
			x = c.op("Mul", c.op("Sub", x, c.float(float64(in.zeros[0]))), c.float(in.scale(0)))
		}
	}
	if out.realType() != tensor.Float32 {
		if len(out.scales) == 1 {
			x = c.op("Add", c.op("Round", c.op("Div", x, c.float(out.scale(0)))), c.float(float64(out.zeros[0])))
		}
		x = c.cast(x, out.element)
	}
	c.giveReal(0, x)
}
