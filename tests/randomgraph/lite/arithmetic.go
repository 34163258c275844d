package lite

import (
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

var arithmetic = []recipe{binary, binary, activation, activation, softmax, extreme, requantization, parametricReLU, reduction}

// narrowed returns a shape that broadcasts to that of x.
func (g *generator) narrowed(x *Value) tensor.Shape {
	shape := slices.Clone(x.Shape[g.IntN(len(x.Shape)):])
	for axis := range shape {
		shape[axis] = pick(g, 1, shape[axis], shape[axis])
	}
	return pick(g, x.Shape, shape)
}

func binary(g *generator, x *Value) *Value {
	const hasPowerOfTwoScales = 1
	name, y := pick(g, "ADD", "ADD", "SUB", "MUL"), g.other(g.ranged(x.Type, g.narrowed(x), 2), false)
	options, reach, in := fields{0: g.activation()}, (x.reach+y.reach)/2, pick(g, []*Value{x, y}, []*Value{y, x})
	if name == "MUL" {
		reach = x.reach * y.reach / 2
	} else {
		options[hasPowerOfTwoScales] = false
	}
	return g.rounded(name, options, g.ranged(x.Type, x.Shape, reach), in...)
}

func extreme(g *generator, x *Value) *Value {
	return g.op(pick(g, "MAXIMUM", "MINIMUM"), nil, g.like(x, x.Shape), x, g.other(g.like(x, g.narrowed(x)), true))
}

// unit has the scale that TFLite prescribes for results from low, 0 or -1, to 1.
func (g *generator) unit(x *Value, low float64) *Value {
	if x.Type == tensor.Int16 || x.Type == tensor.Float32 {
		v := g.scaled(x.Type, x.Shape, 0x1p-15, 0)
		// The interpreters round the input and interpolate in tables, each of which costs a step or two.
		v.reach, v.Slack = 1, 4
		return v
	}
	return g.scaled(x.Type, x.Shape, (1-low)/256, int(x.Type.Min())-int(low)*128)
}

func activation(g *generator, x *Value) *Value {
	y := g.ranged(x.Type, x.Shape, x.reach)
	switch name := pick(g, "RELU", "RELU6", "LOGISTIC", "TANH", "LEAKY_RELU", "HARD_SWISH", "ELU", "ABS"); name {
	case "RELU6":
		require(x.Type != tensor.Int16)
		return g.rounded(name, nil, g.like(x, x.Shape), x)
	case "LOGISTIC":
		return g.rounded(name, nil, g.unit(x, 0), x)
	case "TANH":
		return g.rounded(name, nil, g.unit(x, -1), x)
	case "LEAKY_RELU":
		return g.rounded(name, fields{0: pick(g, 0.1, 0.2, 0.25)}, y, x)
	default:
		require(name == "RELU" || x.Type == tensor.Int8 || x.Type == tensor.Float32)
		return g.rounded(name, nil, y, x)
	}
}

func parametricReLU(g *generator, x *Value) *Value {
	require(x.Type == tensor.Int8 || x.Type == tensor.Float32)
	x = g.shaped(x, 4)
	slopes := g.constant(g.ranged(x.Type, tensor.Shape{1, 1, x.Shape[3]}, 0.5), 1)
	return g.rounded("PRELU", nil, g.ranged(x.Type, x.Shape, x.reach), x, slopes)
}

func softmax(g *generator, x *Value) *Value {
	require(x.Shape[len(x.Shape)-1] <= 100)
	return g.rounded("SOFTMAX", fields{0: pick(g, 1, 1, 0.5)}, g.unit(x, 0), x)
}

func requantization(g *generator, x *Value) *Value {
	require(x.scales != nil)
	to := pick(g, tensor.Int8, tensor.Int8, x.Type, tensor.Int16)
	require(x.Type != tensor.Uint8 || to != tensor.Int16)
	return g.rounded("QUANTIZE", nil, g.ranged(to, x.Shape, x.reach), x)
}

// reduced returns the options, the shape and the axes of a reduction.
func (g *generator) reduced(x *Value, axes []int) (fields, tensor.Shape, *Value) {
	keepsAxes, shape := g.oneIn(2) || len(axes) == len(x.Shape), tensor.Shape{}
	for axis, extent := range x.Shape {
		if !slices.Contains(axes, axis) {
			shape = append(shape, extent)
		} else if keepsAxes {
			shape = append(shape, 1)
		}
	}
	return fields{0: keepsAxes}, shape, g.list(axes...)
}

// mean is a global average pool.
func mean(g *generator, x *Value) *Value {
	x = g.shaped(x, 4)
	options, shape, axes := g.reduced(x, []int{1, 2})
	return g.rounded("MEAN", options, pick(g, g.like(x, shape), g.ranged(x.Type, shape, x.reach/2)), x, axes)
}

func reduction(g *generator, x *Value) *Value {
	options, shape, axes := g.reduced(x, g.Perm(len(x.Shape))[:g.between(1, len(x.Shape))])
	switch g.IntN(4) {
	case 0:
		return g.op("REDUCE_MAX", options, g.like(x, shape), x, axes)
	case 1:
		require(x.Type != tensor.Uint8)
		reach := x.reach * math.Sqrt(float64(x.Shape.Size()/shape.Size()))
		return g.rounded("SUM", options, g.ranged(x.Type, shape, reach), x, axes)
	case 2:
		const int32Code = byte(2)
		require(x.Type.Bits() == 8 && len(x.Shape) > 1) // Floats may be nearly equal.
		axis := g.IntN(len(x.Shape))
		positions := g.plain(tensor.Int32, slices.Delete(slices.Clone(x.Shape), axis, axis+1))
		return g.op(pick(g, "ARG_MAX", "ARG_MIN"), fields{0: int32Code}, positions, x, g.list(axis))
	}
	return g.rounded("MEAN", options, g.ranged(x.Type, shape, x.reach/2), x, axes)
}
