package irregular

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

const inputName = "image"

// network writes ONNX nodes, as a static quantiser leaves them.
type network struct {
	*rand.Rand
	graph onnx.Graph
	names int
	// ranges has the range of each of the activations. It is nil in a float network.
	activations []string
	ranges      map[string]interval

	input    *tensor.Tensor
	output   string
	macs     int
	features map[string]bool
}

// value is a float tensor of the graph. Once it is quantised it has a range.
type value struct {
	name  string
	shape tensor.Shape
	interval
}

func (v value) channels() int { return v.shape[1] }

// side is the shorter spatial extent.
func (v value) side() int { return min(v.shape[2], v.shape[3]) }

func (n *network) file(outputs ...string) *onnx.Model {
	graph, inputType := n.graph, &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range n.input.Shape {
		inputType.Dims = append(inputType.Dims, onnx.Dim{Value: extent})
	}
	graph.Name, graph.Inputs = "irregular", []onnx.ValueInfo{{Name: inputName, Type: inputType}}
	for _, name := range outputs {
		graph.Outputs = append(graph.Outputs, onnx.ValueInfo{Name: name,
			Type: &onnx.ValueType{Element: tensor.Float32}})
	}
	return &onnx.Model{IRVersion: 8, Opsets: map[string]int{"": 17}, Graph: &graph}
}

func (n *network) node(op string, inputs []string, attributes ...*onnx.Attribute) string {
	name := fmt.Sprint(op, len(n.graph.Nodes))
	if op != "QuantizeLinear" && op != "DequantizeLinear" {
		n.names++ // so that the float network and the quantised one agree
		name = fmt.Sprint(op, "_", n.names)
	}
	n.graph.Nodes = append(n.graph.Nodes,
		&onnx.Node{Name: name, OpType: op, Inputs: inputs, Outputs: []string{name}, Attributes: attributes})
	return name
}

func integer(name string, v int) *onnx.Attribute {
	return &onnx.Attribute{Name: name, Kind: onnx.AttrInt, Int: int64(v)}
}

func integers(name string, values ...int) *onnx.Attribute {
	a := &onnx.Attribute{Name: name, Kind: onnx.AttrInts}
	for _, v := range values {
		a.Ints = append(a.Ints, int64(v))
	}
	return a
}

func (n *network) constant(data *tensor.Tensor) string {
	name := fmt.Sprint("constant", len(n.graph.Initializers))
	n.graph.Initializers = append(n.graph.Initializers, onnx.Initializer{Name: name, Tensor: data})
	return name
}

func (n *network) random(shape tensor.Shape, spread float64) *tensor.Tensor {
	data := tensor.New(tensor.Float32, shape)
	for i := range data.Size() {
		data.SetFloat(i, spread*n.NormFloat64())
	}
	return data
}

func (n *network) image(channels, height, width int) value {
	n.input = n.random(tensor.Shape{1, channels, height, width}, 1)
	return n.quantize(value{name: inputName, shape: n.input.Shape})
}

// quantize rounds an activation to int8 and back, over its own range.
func (n *network) quantize(x value) value {
	n.activations = append(n.activations, x.name)
	return n.quantizeOver(x, n.ranges[x.name])
}

func (n *network) quantizeOver(x value, r interval) value {
	if x.interval = r; n.ranges != nil {
		scale := n.constant(tensor.FromFloats(tensor.Float32, nil, r.scale()))
		zero := n.constant(tensor.FromInts(tensor.Int8, nil, r.zero()))
		steps := n.node("QuantizeLinear", []string{x.name, scale, zero})
		x.name = n.node("DequantizeLinear", []string{steps, scale, zero})
	}
	return x
}

// operands returns x with random weights, which have their output channels first, and a bias.
func (n *network) operands(x value, shape tensor.Shape) []string {
	depth := shape[1:].Size()
	weights, bias := n.random(shape, math.Sqrt(2/float64(depth))), n.random(shape[:1], 0.1)
	if n.ranges == nil {
		return []string{x.name, n.constant(weights), n.constant(bias)}
	}
	var weightScales, biasScales []float64
	for filter := range slices.Chunk(weights.Floats(), depth) {
		scale := max(slices.Max(filter), -slices.Min(filter), 0.1) / 127
		weightScales, biasScales = append(weightScales, scale), append(biasScales, scale*x.scale())
	}
	return []string{x.name, n.byChannel(weights, weightScales, tensor.Int8),
		n.byChannel(bias, biasScales, tensor.Int32)}
}

// byChannel stores data as integers with a scale for each position of its first axis.
func (n *network) byChannel(data *tensor.Tensor, scales []float64, t tensor.Type) string {
	steps, channels := tensor.New(t, data.Shape), data.Shape[:1]
	for i, v := range data.Floats() {
		steps.SetFloat(i, math.Round(v/scales[i/data.Shape[1:].Size()]))
	}
	return n.node("DequantizeLinear", []string{
		n.constant(steps), n.constant(tensor.FromFloats(tensor.Float32, channels, scales...)),
		n.constant(tensor.New(t, channels)),
	}, integer("axis", 0))
}

// apply adds a quantised operator whose result has the shape of its first operand.
func (n *network) apply(op string, operands ...value) value {
	var names []string
	for _, x := range operands {
		names = append(names, x.name)
	}
	return n.quantize(value{name: n.node(op, names), shape: operands[0].shape})
}

// move adds an operator that keeps the range of its input.
func (n *network) move(op string, x value, shape tensor.Shape, more []string, attributes ...*onnx.Attribute) value {
	name := n.node(op, append([]string{x.name}, more...), attributes...)
	return n.quantizeOver(value{name: name, shape: shape}, x.interval)
}

func (n *network) reshape(x value, shape ...int) value {
	extents := n.constant(tensor.FromInts(tensor.Int64, tensor.Shape{len(shape)}, shape...))
	return n.move("Reshape", x, shape, []string{extents})
}
