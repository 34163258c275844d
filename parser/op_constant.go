package parser

import (
	"cmp"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Constant":        parseConstant,
		"ConstantOfShape": single(parseConstantOfShape),
		"Range":           single(parseRange),
	})
}

func parseConstant(n *node) []*value {
	var data *tensor.Tensor
	switch {
	case n.hasAttribute("value"):
		data = n.required("value", onnx.AttrTensor).Tensor
	case n.hasAttribute("sparse_value"):
		data = n.required("sparse_value", onnx.AttrTensor).Tensor
	case n.hasAttribute("value_int"):
		data = tensor.FromInts(tensor.Int64, tensor.Shape{}, n.requiredInt("value_int"))
	case n.hasAttribute("value_ints"):
		data = intList(n.ints("value_ints", nil)...).Literal()
	case n.hasAttribute("value_float"):
		data = tensor.FromFloats(tensor.Float32, tensor.Shape{}, n.float("value_float", 0))
	case n.hasAttribute("value_floats"):
		floats := n.required("value_floats", onnx.AttrFloats).Floats
		data = tensor.FromFloats(tensor.Float32, tensor.Shape{len(floats)}, floats...)
	default:
		n.Failf("it has no numeric value; strings are not supported")
	}
	return []*value{tensorValue(layers.NewLiteral(data))}
}

func parseConstantOfShape(n *node) *layers.Value { return n.Expand(n.constantFill(), n.extents(0)...) }

func (n *node) constantFill() *layers.Value {
	if !n.hasAttribute("value") {
		return layers.Scalar(tensor.Float32, 0)
	}
	return n.Reshape(layers.NewLiteral(n.required("value", onnx.AttrTensor).Tensor))
}

func parseRange(n *node) *layers.Value {
	start, limit, delta := n.onlyScalar(0), n.onlyScalar(1), n.onlyScalar(2)
	step := n.constant(delta).At(0)
	if step.Float() == 0 || math.IsNaN(step.Float()) {
		n.Failf("its delta cannot be %v", step)
	}
	var count *layers.Value
	if start.Type.IsInteger() {
		from, to := n.Cast(start, tensor.Int64), n.Cast(limit, tensor.Int64)
		span := n.compute(layers.Sub, to, from)
		if known, ok := n.difference(to, from); ok {
			span = integer(known)
		}
		count = n.stepsIn(span, int(step.Int()))
	} else {
		span := n.Sub(n.Cast(limit, tensor.Float64), n.Cast(start, tensor.Float64))
		count = n.Apply(layers.Ceil, n.Div(span, layers.Like(span, step.Float())))
		count = n.Cast(n.Apply(layers.Max, count, layers.Like(count, 0)), tensor.Int64)
	}
	count.Name = cmp.Or(count.Name, n.proto.Inputs[1])
	wide := start.Type
	if n.elementType("stash_type", tensor.Float32) == tensor.Float64 && wide.IsFloat() && wide.Bits() < 32 {
		wide = tensor.Float64
	}
	return n.Cast(n.progression(n.Cast(start, wide), delta, n.extent(count, math.Inf(1))), start.Type)
}

// progression returns start, start + step and so on.
func (n *node) progression(start, step *layers.Value, count layers.Extent) *layers.Value {
	wide := start.Type.Arithmetic()
	widen := func(v *layers.Value) *layers.Value { return n.Cast(n.Reshape(v), wide) }
	return n.Cast(n.Add(widen(start), n.Mul(n.Cast(n.Iota(count), wide), widen(step))), start.Type)
}
