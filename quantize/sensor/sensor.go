// Package sensor makes an input of a model take what a camera or a microphone gives: uint8 pixels with the channels
// last, or int16 audio samples. Standard nodes in front of the model turn those into the values that it took before.
//
// This package is no stable API.
package sensor

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// Kind is a sort of sensor.
type Kind string

// The kinds.
const (
	Image Kind = "image"
	Audio Kind = "audio"
)

// Input is the change that is to be made to an input.
type Input struct {
	Name           string
	element        tensor.Type
	gains, offsets []float64
	// transposes tells that the model takes its channels first.
	transposes bool
}

// Plan checks that an input of a float model can take a sensor's values, which the scaling turns into its own.
func Plan(m *onnx.Model, name string, kind Kind, scaling dataset.Scaling) (*Input, error) {
	isNamed := func(v onnx.ValueInfo) bool { return v.Name == name }
	i := slices.IndexFunc(m.Graph.Inputs, isNamed)
	if i < 0 {
		return nil, fmt.Errorf("the model has no input %q; smelt inspect lists its inputs", name)
	}
	declared, err := dataset.Declare(m.Graph.Inputs[i], nil)
	if err != nil {
		return nil, err
	}
	in, channels := &Input{Name: name, element: tensor.Int16}, 1
	switch p, isPicture := declared.Picture(); {
	case m.Graph.Inputs[i].Type.Element != tensor.Float32 || slices.ContainsFunc(m.Graph.Outputs, isNamed):
		return nil, fmt.Errorf("%v, but it must be float32, and no output too", declared)
	case kind == Audio:
	case !isPicture || len(declared.Shape()) != 4:
		return nil, fmt.Errorf("%v, but an image has 4 axes, with 1 or 3 channels on the second or the last", declared)
	case !scaling.IsStated():
		return nil, fmt.Errorf("say what input %q makes of a pixel from 0 to 255, such as --scale 1/255 for 0 to 1, "+
			"with any --mean and --std", name)
	default:
		in.element, in.transposes, channels = tensor.Uint8, p.Channel == 1, declared.Shape()[p.Channel]
	}
	in.gains, in.offsets, err = scaling.Affine(channels)
	if err == nil && slices.Min(in.gains) == slices.Max(in.gains) && slices.Min(in.offsets) == slices.Max(in.offsets) {
		in.gains, in.offsets = in.gains[:1], in.offsets[:1]
	}
	return in, err
}

// Apply changes the model, which may have been quantised since the plan.
func (in *Input) Apply(m *onnx.Model) {
	g := m.Graph
	isNamed := func(v onnx.ValueInfo) bool { return v.Name == in.Name }
	declared := &g.Inputs[slices.IndexFunc(g.Inputs, isNamed)]
	b := builder{names: onnx.NamesOf(m), input: in.Name}
	replaced, grid := takeGrid(g, *declared)
	var x string
	if len(in.gains) == 1 || grid == nil {
		x = b.normalize(in.Name, in.gains, in.offsets, grid)
	} else { // Each channel then becomes one lookup table.
		channels := b.add("Split", in.Name, b.constant(tensor.FromInts(tensor.Int64, tensor.Shape{3}, 1, 1, 1)))
		channels.Set(onnx.IntAttribute("axis", 3))
		channels.Outputs = append(channels.Outputs, b.fresh("Split_output"), b.fresh("Split_output"))
		var parts []string
		for c, channel := range channels.Outputs {
			parts = append(parts, b.normalize(channel, in.gains[c:c+1], in.offsets[c:c+1], grid))
		}
		x = b.apply("Concat", onnx.IntAttribute("axis", 3), parts...)
	}
	if in.transposes {
		x = b.apply("Transpose", &onnx.Attribute{Name: "perm", Kind: onnx.AttrInts, Ints: []int64{0, 3, 1, 2}}, x)
	}
	g.Walk(func(g *onnx.Graph) { rename(g, replaced, x) })
	g.Nodes, g.Initializers = slices.Concat(b.nodes, g.Nodes), slices.Concat(g.Initializers, b.constants)
	g.ValueInfo = slices.DeleteFunc(g.ValueInfo, isNamed)
	declared.Type = in.retyped(*declared.Type)
}

// takeGrid returns the tensor that the new nodes are to replace and, if that is quantised, the names of its scale and
// zero point. It removes a QuantizeLinear that alone reads the input.
func takeGrid(g *onnx.Graph, input onnx.ValueInfo) (replaced string, grid []string) {
	if input.Type.Element.IsInteger() {
		g.WalkNodes(func(n *onnx.Node) {
			if grid == nil && n.OpType == "DequantizeLinear" && n.Inputs[0] == input.Name {
				grid = n.Inputs[1:]
			}
		})
		hoist(g, grid)
		return input.Name, grid
	}
	var readers []*onnx.Node
	for _, n := range g.Nodes {
		if slices.Contains(parser.NamesRead(n), input.Name) {
			readers = append(readers, n)
		}
	}
	if len(readers) != 1 || readers[0].OpType != "QuantizeLinear" {
		return input.Name, nil
	}
	g.Nodes = slices.DeleteFunc(g.Nodes, func(n *onnx.Node) bool { return n == readers[0] })
	return readers[0].Outputs[0], readers[0].Inputs[1:]
}

// hoist moves the named initializers from subgraphs to the main graph.
func hoist(main *onnx.Graph, names []string) {
	main.Walk(func(g *onnx.Graph) {
		for _, name := range names {
			i := slices.IndexFunc(g.Initializers, func(c onnx.Initializer) bool { return c.Name == name })
			if g != main && i >= 0 {
				main.Initializers = append(main.Initializers, g.Initializers[i])
				g.Initializers = slices.Delete(g.Initializers, i, i+1)
			}
		}
	})
}

func (in *Input) retyped(t onnx.ValueType) *onnx.ValueType {
	if t.Element, t.Denotation = in.element, dataset.AudioDenotation; in.element == tensor.Int16 {
		return &t
	}
	if t.Denotation, t.Dims = dataset.ImageDenotation, slices.Clone(t.Dims); in.transposes {
		t.Dims = tensor.Permute(t.Dims, tensor.ChannelsLast(len(t.Dims)))
	}
	for axis, denotation := range []string{"DATA_BATCH", "DATA_FEATURE", "DATA_FEATURE", dataset.ChannelDenotation} {
		t.Dims[axis].Denotation = denotation
	}
	return &t
}

func rename(g *onnx.Graph, from, to string) {
	for _, n := range g.Nodes {
		n.Inputs = slices.Clone(n.Inputs)
		for i := range n.Inputs {
			if n.Inputs[i] == from {
				n.Inputs[i] = to
			}
		}
	}
	if i := slices.IndexFunc(g.Outputs, func(v onnx.ValueInfo) bool { return v.Name == from }); i >= 0 {
		g.Outputs[i].Name = to
	}
}

// builder collects new nodes, and names them after the input.
type builder struct {
	names     onnx.Names
	input     string
	nodes     []*onnx.Node
	constants []onnx.Initializer
}

// normalize turns raw integers into the model's floats, and then into its integers if there is a grid.
func (b *builder) normalize(x string, gains, offsets []float64, grid []string) string {
	floats := func(values []float64) string {
		shape := tensor.Shape{len(values)}
		if len(values) == 1 {
			shape = tensor.Shape{}
		}
		return b.constant(tensor.FromFloats(tensor.Float32, shape, values...))
	}
	x = b.apply("Cast", onnx.IntAttribute("to", int64(tensor.Float32)), x)
	x = b.apply("Mul", nil, x, floats(gains))
	if slices.ContainsFunc(offsets, func(v float64) bool { return v != 0 }) {
		x = b.apply("Add", nil, x, floats(offsets))
	}
	if grid != nil {
		x = b.apply("QuantizeLinear", nil, append([]string{x}, grid...)...)
	}
	return x
}

func (b *builder) fresh(role string) string { return b.names.Fresh(b.input + "_" + role) }

func (b *builder) constant(data *tensor.Tensor) string {
	name := b.fresh("constant")
	b.constants = append(b.constants, onnx.Initializer{Name: name, Tensor: data})
	return name
}

func (b *builder) add(operator string, inputs ...string) *onnx.Node {
	n := &onnx.Node{Name: b.fresh(operator), OpType: operator, Inputs: inputs, Outputs: []string{b.fresh(operator + "_output")}}
	b.nodes = append(b.nodes, n)
	return n
}

// apply adds a node with at most one attribute, and returns its output.
func (b *builder) apply(operator string, attribute *onnx.Attribute, inputs ...string) string {
	n := b.add(operator, inputs...)
	if attribute != nil {
		n.Set(attribute)
	}
	return n.Outputs[0]
}
