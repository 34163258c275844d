package parser

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	for _, domain := range []string{onnxDomain, microsoftDomain} {
		register(domain, map[string]operator{
			"QuantizeLinear":   single(parseQuantizeLinear),
			"DequantizeLinear": single(parseDequantizeLinear),
		})
	}
	register(onnxDomain, map[string]operator{
		"DynamicQuantizeLinear": several(func(n *node) []*layers.Value {
			q := n.quantizeDynamically(n.in(0))
			return []*layers.Value{q.x, q.scale, q.zero}
		}),
	})
}

func parseQuantizeLinear(n *node) *layers.Value {
	x, scale := n.in(0), n.in(1)
	zero := n.inOr(2, layers.Scalar(n.elementType("output_dtype", tensor.Uint8), 0))
	if scale.Type == tensor.Float8E8M0 || scale.Type.IsInteger() {
		scale = n.Cast(scale, tensor.Float32)
	}
	granularity, scale, zero := n.granularity(x, n.Cast(scale, n.elementType("precision", scale.Type)), zero)
	return n.One(layers.Quantize{Granularity: granularity, Overflow: !n.flag("saturate", true)}, x, scale, zero)
}

func parseDequantizeLinear(n *node) *layers.Value {
	x, scale := n.in(0), n.in(1)
	result := n.elementType("output_dtype", scale.Type)
	if result != scale.Type {
		scale = n.Cast(scale, scale.Type.Arithmetic())
	}
	granularity, scale, zero := n.granularity(x, scale, n.inOr(2, layers.Like(x, 0)))
	return n.Cast(n.One(layers.Dequantize{Granularity: granularity}, x, scale, zero), result)
}

// granularity reads which elements of x share a scale. A scale or zero point of one element becomes a scalar.
func (n *node) granularity(x, scale, zero *layers.Value) (layers.Granularity, *layers.Value, *layers.Value) {
	scale, zero = n.scalarIfSingle(scale), n.scalarIfSingle(zero)
	if scale.Rank() == 0 {
		return layers.Granularity{}, scale, zero
	}
	axis, block := n.axis(n.int("axis", 1), x.Rank()), n.int("block_size", 0)
	if block < 0 {
		n.Failf("its block_size is %d, but must not be negative", block)
	}
	return layers.Granularity{Axis: axis, Block: min(block, max(x.Shape[axis], 1))}, scale, zero
}

func (n *node) scalarIfSingle(v *layers.Value) *layers.Value {
	if v.Shape.Size() == 1 {
		return n.Reshape(v)
	}
	return v
}

// quantized is integers with their meaning: (x - zero) * scale.
type quantized struct{ x, scale, zero *layers.Value }

// quantizedAt reads the inputs that are a tensor, its scale and its optional zero point.
func (n *node) quantizedAt(x, scale, zero int) quantized {
	return quantized{n.in(x), n.scalarIfSingle(n.wide(n.in(scale))), n.zeroPoint(zero, n.in(x))}
}

// zeroPoint reads an optional input that is the zero point of x.
func (n *node) zeroPoint(i int, x *layers.Value) *layers.Value {
	zero := n.scalarIfSingle(n.inOr(i, layers.Like(x, 0)))
	if zero.Type != x.Type {
		n.Failf("%q is %v, so its zero point cannot be %v", x.Name, x.Type, zero.Type)
	}
	return zero
}

// dequantize returns the floats that q stands for. A scale or zero point that is a vector runs along the axis.
func (n *node) dequantize(q quantized, axis int) *layers.Value {
	if max(q.scale.Rank(), q.zero.Rank()) > 1 {
		return n.Mul(n.Sub(n.Cast(q.x, q.scale.Type), n.Cast(q.zero, q.scale.Type)), q.scale)
	}
	if q.zero.Rank() == 1 {
		q.scale = n.Broadcast(q.scale, q.zero.Shape...)
	}
	return n.One(layers.Dequantize{Granularity: layers.Granularity{Axis: axis}}, q.x, q.scale, q.zero)
}

// quantizeAs quantises y by the inputs that are its scale and its zero point. Without the latter, it has type t.
func (n *node) quantizeAs(y *layers.Value, scale, zero int, t tensor.Type) *layers.Value {
	return n.One(layers.Quantize{}, y, n.Reshape(n.wide(n.in(scale))), n.Reshape(n.inOr(zero, layers.Scalar(t, 0))))
}
