package quantize

import (
	"slices"
	"sync"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// dequantizedConstant stores integers with their scales along an axis, and returns the name of their floats.
func (w *writer) dequantizedConstant(name string, integers, scales *tensor.Tensor, axis int) string {
	floats := w.fresh(name, "dequantized")
	inputs := []string{w.add(name, "quantized", integers), w.add(name, "scale", scales)}
	// ONNX Runtime fuses a layer only if its weights name their zero points. Its option session.x64quantprecision, which
	// avoids saturation on AVX2, refuses zero points that are shared.
	if integers.Type != tensor.Int32 {
		inputs = append(inputs, w.addOwn(name, "zero_point", tensor.New(integers.Type, scales.Shape)))
	}
	w.emit(&onnx.Node{
		OpType: "DequantizeLinear", Inputs: inputs, Outputs: []string{floats},
		Attributes: []*onnx.Attribute{onnx.IntAttribute("axis", int64(axis))},
	})
	return floats
}

// byRows stores one input of a step as integers with a scale for each row, and returns the name of their floats.
func (w *writer) byRows(s *step, input int, quantize func(*tensor.Tensor) (weights, scales *tensor.Tensor)) string {
	name, data := s.Inputs[input], w.constant(s.Inputs[input])
	if w.simulates {
		rounded := sync.OnceValue(func() *tensor.Tensor { return floatsOfRows(quantize(data)) })
		return w.input(stored{name, data, s.Node, func(*candidate) *tensor.Tensor { return rounded() }})
	}
	weights, scales := quantize(data)
	return w.dequantizedConstant(name, weights, scales, len(data.Shape)-2)
}

// product returns the nodes of a product with its bias, whose output is that of the last node that was folded in.
func (w *writer) product(s *step, x string) []*onnx.Node {
	l, biasName := s.product, s.Label()+"_bias"
	var weights, bias string
	switch q := w.weights[l]; {
	case !s.isInteger:
		weights, bias = w.add(l.Inputs[1], "folded", l.weights), w.add(biasName, "folded", floatVector(l.biases))
	case w.simulates:
		weights = w.input(stored{l.Inputs[1], l.weights, s.Node, func(c *candidate) *tensor.Tensor { return c.weights[l].floats }})
		bias = w.input(stored{biasName, floatVector(l.biases), s.Node, func(c *candidate) *tensor.Tensor { return c.weights[l].biasFloats }})
	default:
		biases := q.bias
		if rank := w.tensors[l.Outputs[0]].Rank(); l.OpType == "MatMul" && rank > 2 && w.failsAsGemm() {
			biases = biases.Reshaped(append(slices.Repeat(tensor.Shape{1}, rank-1), biases.Size()))
		}
		weights, bias = w.filters(l, q), w.dequantizedConstant(biasName, biases, q.biasScales, len(biases.Shape)-1)
	}
	n, last := l.withInputs(x, weights), l.Node
	if len(l.folded) > 0 {
		last = l.folded[len(l.folded)-1]
	}
	n.Name, n.Outputs = l.Label(), last.Outputs
	if n.OpType != "MatMul" {
		n.Inputs = append(n.Inputs, bias)
		return []*onnx.Node{n}
	}
	n.Outputs = []string{w.fresh(l.Outputs[0], "sums")}
	add := &onnx.Node{Name: last.Label(), OpType: "Add", Inputs: []string{n.Outputs[0], bias}, Outputs: last.Outputs}
	if last == l.Node {
		add.Name = w.fresh(l.Label(), "bias")
	}
	return []*onnx.Node{n, add}
}

// failsAsGemm reports whether ONNX Runtime would refuse the model once it had made a Gemm between two Reshapes of a
// MatMul and its bias. It does not do that to a bias of the product's own rank.
func (w *writer) failsAsGemm() bool {
	return w.Activations == tensor.Int8 && (w.model.Opsets[""] >= opsetOf16Bits || w.hasInt16())
}

// filters stores a product's weights. Those of a grouped ConvTranspose have no axis of output channels, so they are
// stored with one, and rearranged after they are dequantised.
func (w *writer) filters(l *product, q *quantizedWeights) string {
	name, shape, scales := l.Inputs[1], q.integers.Shape, floatVector(q.scales)
	if l.groups == 1 {
		return w.dequantizedConstant(name, q.integers, scales, l.axis)
	} else if shape[0] == l.groups && shape[1] == 1 {
		return w.dequantizedConstant(name, q.integers, scales, 0)
	}
	apart := tensor.Contiguous(tensor.Shape{l.groups, shape[0] / l.groups, shape[1], shape[2:].Size()})
	swapped := q.integers.Select(apart.Transpose([]int{0, 2, 1, 3}))
	floats := w.dequantizedConstant(name, swapped.Reshaped(tensor.Shape{len(q.scales), l.depth()}), scales, 0)
	move := func(n *onnx.Node, shape tensor.Shape) {
		if n.Inputs = []string{floats}; shape != nil {
			n.Inputs = append(n.Inputs, w.add(name, "shape", tensor.FromInts(tensor.Int64, tensor.Shape{len(shape)}, shape...)))
		}
		floats = w.fresh(name, "arranged")
		n.Outputs = []string{floats}
		w.emit(n)
	}
	perm := &onnx.Attribute{Name: "perm", Kind: onnx.AttrInts, Ints: []int64{0, 2, 1, 3}}
	move(&onnx.Node{OpType: "Reshape"}, swapped.Shape)
	move(&onnx.Node{OpType: "Transpose", Attributes: []*onnx.Attribute{perm}}, nil)
	move(&onnx.Node{OpType: "Reshape"}, shape)
	return floats
}
