package parser

import (
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Cast":     single(func(n *node) *layers.Value { return n.convert(n.in(0), n.elementType("to", 0)) }),
		"CastLike": single(func(n *node) *layers.Value { return n.convert(n.in(0), n.in(1).Type) }),
		"BitCast":  single(parseBitCast),
	})
}

// convert casts x as the node's attributes saturate and round_mode say, which concern only floats of 8 bits.
func (n *node) convert(x *layers.Value, to tensor.Type) *layers.Value {
	switch {
	case x.Type.IsFloat() && to.IsInteger() && to.Bits() < 32:
		// ONNX leaves values out of range open. ONNX Runtime wraps them, and the conformance suite expects that.
		x = n.Cast(x, tensor.Int32)
	case !to.IsFloat() || to.Bits() != 8:
		return n.Cast(x, to)
	case to == tensor.Float8E8M0:
		return n.Cast(n.powerOfTwo(n.Apply(layers.Abs, n.real(x))), to)
	case n.flag("saturate", true):
		x = n.Clamp(n.real(x), -to.MaxFinite(), to.MaxFinite())
	}
	return n.Cast(x, to)
}

// powerOfTwo rounds magnitudes to the values of a float8e8m0.
func (n *node) powerOfTwo(x *layers.Value) *layers.Value {
	greatest := tensor.Float8E8M0.MaxFinite()
	inRange := n.Clamp(x, 1/greatest, greatest)
	y := n.Cast(n.Cast(inRange, tensor.Float8E8M0), x.Type)
	switch n.choice("round_mode", "up", "down", "nearest") {
	case "up":
		y = n.Apply(layers.Select, n.Apply(layers.Less, y, inRange), n.scaled(y, 2), y)
	case "down":
		y = n.Apply(layers.Select, n.Apply(layers.Less, inRange, y), n.scaled(y, 0.5), y)
	}
	if n.flag("saturate", true) {
		return y
	}
	return n.Apply(layers.Select, n.Apply(layers.Equal, x, inRange), y, layers.Like(y, math.NaN()))
}

func parseBitCast(n *node) *layers.Value {
	x, to := n.in(0), n.elementType("to", 0)
	if x.Type.Bits() != to.Bits() {
		n.Failf("%v cannot be read as %v: their widths differ", x.Type, to)
	}
	return n.Bitcast(x, to)
}
