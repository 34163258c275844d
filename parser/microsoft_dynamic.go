package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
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

// parseQuantizedLSTM multiplies in floats what the integers stand for.
func parseQuantizedLSTM(n *node) []*value {
	weights := func(i, scale int) *value {
		n.needRank(n.in(i), 3, 3)
		q := n.quantizedAt(i, scale, scale+1)
		byDirection := func(v *layers.Value) *layers.Value {
			if v.Rank() == 0 {
				return v
			}
			return n.Reshape(v, v.Shape[0], 1, v.Shape[1:].Size())
		}
		q.scale, q.zero = byDirection(q.scale), byDirection(q.zero)
		return tensorValue(n.Transpose(n.dequantize(q, 0), 0, 2, 1))
	}
	call := *n
	call.inputs = slices.Clone(n.inputs)
	w, r := weights(rnnWeights, rnnPeepholes+1), weights(rnnRecurrence, rnnPeepholes+3)
	call.inputs[rnnInput] = tensorValue(n.dequantize(n.quantizeDynamically(n.in(rnnInput)), 0))
	call.inputs[rnnWeights], call.inputs[rnnRecurrence] = w, r
	return recurrent(layers.Recurrent{Cell: layers.LSTM, QuantizedHidden: true}, "Sigmoid", "Tanh", "Tanh")(&call)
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
