package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// The QLinear operators are parsed as Dequantize, the float operator and Quantize. They get their integer forms from
// the same pass as a QDQ model does.
func init() {
	register(onnxDomain, map[string]operator{
		"QLinearConv":   single(parseQLinearConv),
		"QLinearMatMul": single(parseQLinearMatMul),
	})
	register(microsoftDomain, map[string]operator{
		"QLinearAdd":               qLinear("Add", 2),
		"QLinearMul":               qLinear("Mul", 2),
		"QLinearSigmoid":           qLinear("Sigmoid", 1),
		"QLinearLeakyRelu":         qLinear("LeakyRelu", 1),
		"QLinearAveragePool":       qLinear("AveragePool", 1),
		"QLinearGlobalAveragePool": qLinear("GlobalAveragePool", 1),
		"QLinearReduceMean":        qLinear("ReduceMean", 1),
		"QLinearSoftmax":           single(parseQLinearSoftmax),
		"QLinearConcat":            single(parseQLinearConcat),
		"QLinearWhere":             single(parseQLinearWhere),
		"QLinearConv":              single(parseQLinearConv),
		"QGemm":                    single(parseQGemm),
	})
}

// qLinear is the quantised form of a standard operator. Its inputs are a tensor, a scale and a zero point for each
// operand, and then the result's scale and zero point.
func qLinear(name string, operands int) operator {
	return single(func(n *node) *layers.Value {
		in := make([]*layers.Value, operands)
		for i := range in {
			in[i] = n.channelsFirst(n.dequantizedAt(3 * i))
		}
		return n.channelsAsGiven(n.quantizeAs(n.standard(name, in...), 3*operands, 3*operands+1, n.in(0).Type))
	})
}

// dequantizedAt returns the floats for an input that is followed by its one scale and zero point.
func (n *node) dequantizedAt(i int) *layers.Value {
	q := n.quantizedAt(i, i+1, i+2)
	return n.One(layers.Dequantize{}, q.x, n.Reshape(q.scale), n.Reshape(q.zero))
}

// standard applies an operator of the default domain, with the node's attributes, to other inputs.
func (n *node) standard(name string, in ...*layers.Value) *layers.Value {
	call := *n
	call.opset, call.inputs = n.int("opset", newestOpset), nil
	for _, v := range in {
		call.inputs = append(call.inputs, tensorValue(v))
	}
	return operators[onnxDomain][name](&call)[0].tensors[0]
}

// channelsFirst moves the channels of x to axis 1, if the node says that they are last.
func (n *node) channelsFirst(x *layers.Value) *layers.Value {
	if !n.flag("channels_last", false) || x.Rank() < 3 {
		return x
	}
	return n.Transpose(x, slices.Insert(tensor.RowMajor(x.Rank()-1), 1, x.Rank()-1)...)
}

// channelsAsGiven undoes channelsFirst.
func (n *node) channelsAsGiven(y *layers.Value) *layers.Value {
	if !n.flag("channels_last", false) || y.Rank() < 3 {
		return y
	}
	return n.Transpose(y, tensor.ChannelsLast(y.Rank())...)
}

func parseQLinearSoftmax(n *node) *layers.Value {
	n.defaults = []*onnx.Attribute{{Name: "axis", Kind: onnx.AttrInt, Int: -1}}
	return n.quantizeAs(n.standard("Softmax", n.dequantizedAt(0)), 3, 4, n.in(0).Type)
}

func parseQLinearConcat(n *node) *layers.Value {
	parts := []*layers.Value{n.dequantizedAt(2)}
	for i := 5; i < len(n.inputs); i += 3 {
		parts = append(parts, n.dequantizedAt(i))
	}
	return n.quantizeAs(n.standard("Concat", parts...), 0, 1, n.in(2).Type)
}

func parseQLinearWhere(n *node) *layers.Value {
	return n.quantizeAs(n.Apply(layers.Select, n.in(0), n.dequantizedAt(1), n.dequantizedAt(4)), 7, 8, n.in(1).Type)
}

func parseQLinearConv(n *node) *layers.Value {
	x, w := n.quantizedAt(0, 1, 2), n.quantizedAt(3, 4, 5)
	y := n.conv(n.channelsFirst(n.dequantizedAt(0)), n.dequantize(w, 0), n.dequantizedBias(8, x, w))
	return n.channelsAsGiven(n.quantizeAs(y, 6, 7, x.x.Type))
}

// dequantizedBias reads an optional input that counts in the steps of the products of x and w, or returns nil.
func (n *node) dequantizedBias(i int, x, w quantized) *layers.Value {
	if !n.has(i) {
		return nil
	}
	return n.Mul(n.Cast(n.in(i), x.scale.Type), n.Mul(x.scale, w.scale))
}

func parseQLinearMatMul(n *node) *layers.Value {
	a, b := n.quantizedAt(0, 1, 2), n.quantizedAt(3, 4, 5)
	return n.quantizeAs(n.MatMul(n.dequantize(a, a.x.Rank()-2), n.dequantize(b, b.x.Rank()-1)), 6, 7, a.x.Type)
}

func parseQGemm(n *node) *layers.Value {
	a, b := n.quantizedAt(0, 1, 2), n.quantizedAt(3, 4, 5)
	b.scale = n.scaled(b.scale, n.float("alpha", 1))
	columns := 1
	if n.flag("transB", false) {
		columns = 0
	}
	y := n.transposedProduct(n.dequantizedAt(0), n.dequantize(b, columns))
	if bias := n.dequantizedBias(6, a, b); bias != nil {
		y = n.addTo(y, bias)
	}
	if !n.has(7) {
		return y
	}
	return n.quantizeAs(y, 7, 8, a.x.Type)
}
