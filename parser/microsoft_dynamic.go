package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// These are what ONNX Runtime's dynamic quantiser makes of an LSTM and of its own fused operators.
func init() {
	register(microsoftDomain, map[string]operator{
		"DynamicQuantizeLSTM":      parseQuantizedLSTM,
		"QAttention":               several(parseQuantizedAttention),
		"QEmbedLayerNormalization": several(parseQuantizedEmbedLayerNorm),
	})
}

// quantizeDynamically quantises x to uint8 by the range of its own elements, widened to hold 0.
func (n *node) quantizeDynamically(x *layers.Value) quantized {
	y, scale, zero := n.QuantizeDynamically(n.wideFloats(x))
	return quantized{y, scale, zero}
}

// parseQuantizedLSTM multiplies constant weights in integers, and others as the floats that they stand for.
func parseQuantizedLSTM(n *node) []*value {
	call := *n
	call.inputs = slices.Clone(n.inputs)
	var parts []*layers.Value
	for i, input := range []int{rnnWeights, rnnRecurrence} {
		n.needRank(n.in(input), 3, 3)
		q := n.quantizedAt(input, rnnPeepholes+1+2*i, rnnPeepholes+2+2*i)
		byColumn := func(v *layers.Value) *layers.Value {
			if v.Rank() > 0 {
				v = n.Reshape(v, v.Shape[0], 1, v.Shape[1:].Size())
			}
			return n.Broadcast(v, q.x.Shape.With(1, 1)...)
		}
		q.scale, q.zero = byColumn(q.scale), byColumn(q.zero)
		call.inputs[input] = tensorValue(n.Transpose(n.dequantize(q, 0), 0, 2, 1))
		columns := q.x.Shape[2]
		parts = append(parts, q.x, n.Reshape(q.scale, q.x.Shape[0], columns), n.Reshape(q.zero, q.x.Shape[0], columns))
	}
	x := n.withoutUnusedSteps(n.in(rnnInput))
	call.inputs[rnnInput] = tensorValue(x)
	// What lies past a run-time length must not count towards the input's range.
	inIntegers := !x.IsDynamic() && !slices.ContainsFunc(parts, func(v *layers.Value) bool { return !v.IsConstant() })
	if !inIntegers {
		call.inputs[rnnInput] = tensorValue(n.dequantize(n.quantizeDynamically(x), 0))
	}
	layer := func(n *node, op layers.Recurrent, in []*layers.Value, direction int) []*layers.Value {
		if op.QuantizedHidden = true; !inIntegers {
			return n.Layer(op, in...)
		}
		own := mapValues(parts, func(v *layers.Value) *layers.Value { return n.ofDirection(v, direction) })
		return n.Layer(layers.DynamicLSTM{Cell: op}, slices.Concat(own, in[:1], in[3:])...)
	}
	return recurrent(layers.LSTM, layer, "Sigmoid", "Tanh", "Tanh")(&call)
}

// withoutUnusedSteps zeroes the steps past the longest sequence, which must not count towards the input's range.
func (n *node) withoutUnusedSteps(x *layers.Value) *layers.Value {
	if n.needRank(x, 3, 3); !n.has(rnnLengths) {
		return x
	}
	longest := n.Cast(n.Reduce(layers.Max, n.in(rnnLengths), 0), tensor.Int64)
	return n.Apply(layers.Select, n.Apply(layers.Less, n.Positions(x.Extents()[0], 0, 3), longest), x, layers.Like(x, 0))
}

func parseQuantizedAttention(n *node) []*layers.Value {
	n.refuseFlags("do_rotary", "past_present_share_buffer")
	all := n.scaledMatMul(n.quantizedAt(0, 3, 6), n.quantizedAt(1, 4, 7), n.in(2))
	return n.attendToProjections(n.Cast(all, n.in(2).Type), 5, 8, max(len(n.inputs), 9))
}

func parseQuantizedEmbedLayerNorm(n *node) []*layers.Value {
	const firstTable, mask, firstScale, tables = 2, 7, 8, 5
	call := *n
	call.inputs = make([]*value, mask+1)
	copy(call.inputs, n.inputs)
	for i := range tables {
		if n.has(firstTable + i) {
			q := n.quantizedAt(firstTable+i, firstScale+i, firstScale+tables+i)
			call.inputs[firstTable+i] = tensorValue(n.dequantize(q, 0))
		}
	}
	return parseEmbedLayerNorm(&call)[:2]
}
