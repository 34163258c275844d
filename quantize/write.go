package quantize

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// writer builds the quantised graph, and leaves the float one as it is.
type writer struct {
	*plan
	grids     map[string]grid
	integerIO bool
	names     onnx.Names
	out       onnx.Graph
	// integers and rounded name, for each quantised tensor, its integers and the floats that they stand for.
	integers, rounded map[string]string
	// constants has the initializers that were added, by their content.
	constants map[[sha256.Size]byte]string
	ports     []Port
}

func write(p *plan, grids map[string]grid, integerIO bool) (*writer, error) {
	w := &writer{
		plan: p, grids: grids, integerIO: integerIO, names: onnx.NamesOf(p.model), out: *p.model.Graph,
		integers: map[string]string{}, rounded: map[string]string{}, constants: map[[sha256.Size]byte]string{},
	}
	w.out.Nodes, w.out.Initializers = nil, slices.Clone(w.out.Initializers)
	for _, name := range p.quantized {
		if p.isInput[name] && w.isPort(name) {
			w.integers[name], w.rounded[name] = name, w.fresh(name, "dequantized")
			w.convert("DequantizeLinear", name, name, w.rounded[name])
		}
	}
	for _, s := range p.steps {
		w.step(s)
	}
	w.out.Inputs, w.out.Outputs = w.retyped(w.out.Inputs), w.retyped(w.out.Outputs)
	// A step's nodes were added at the place of its first, where a Clip's bounds may be yet to come.
	var err error
	w.out.Nodes, err = parser.SortNodes(w.out.Nodes)
	w.prune()
	return w, err
}

func (w *writer) model() *onnx.Model {
	m := *w.plan.model
	m.Graph = &w.out
	return &m
}

// fresh names something after a tensor. Some converters' names run to hundreds of bytes, which would outweigh weights.
func (w *writer) fresh(name, role string) string {
	return w.names.Fresh(fmt.Sprintf("%.48s_%s", name, role))
}

func (w *writer) isPort(name string) bool { return w.integerIO && w.isIntegerPort(name) }

func (w *writer) step(s *step) {
	n := w.renamed(s.Node)
	for i, x := range s.Inputs {
		if _, hasGrid := w.grids[x]; s.isInteger && hasGrid && slices.Contains(s.operands, x) {
			n.Inputs[i] = w.operand(x)
		}
	}
	nodes := []*onnx.Node{n}
	if s.product != nil {
		nodes = w.product(s.product, n.Inputs[0])
	} else if s.role == embedding {
		weights, scales := quantizeRows(w.constant(s.Inputs[0]))
		n.Inputs[0] = w.dequantizedConstant(s.Inputs[0], weights, scales, 0)
	}
	if s.clamp != nil {
		nodes = append(nodes, w.renamed(s.clamp))
	}
	w.out.Nodes = append(w.out.Nodes, nodes...)
	last := nodes[len(nodes)-1]
	for i, y := range slices.Clone(last.Outputs) {
		if _, hasGrid := w.grids[y]; s.isInteger && hasGrid {
			// The model's name goes to what its readers are to read.
			last.Name, last.Outputs = last.Label(), slices.Clone(last.Outputs)
			last.Outputs[i] = w.fresh(y, "unrounded")
			if w.integers[y], w.rounded[y] = w.fresh(y, "quantized"), y; w.isPort(y) {
				w.integers[y], w.rounded[y] = y, w.fresh(y, "dequantized")
			}
			w.roundTrip(y, last.Outputs[i])
		}
	}
}

// renamed copies a node, which then reads the floats of the inputs and outputs that have become integers.
func (w *writer) renamed(original *onnx.Node) *onnx.Node {
	n := *original
	n.Inputs, n.Attributes = slices.Clone(n.Inputs), slices.Clone(n.Attributes)
	for i, x := range n.Inputs {
		if x != "" && w.integers[x] == x {
			n.Inputs[i] = w.rounded[x]
		}
	}
	for i, a := range n.Attributes {
		if a.Graph == nil {
			continue
		}
		attribute, body := *a, *a.Graph
		body.Nodes = nil
		for _, inner := range a.Graph.Nodes {
			body.Nodes = append(body.Nodes, w.renamed(inner))
		}
		attribute.Graph, n.Attributes[i] = &body, &attribute
	}
	return &n
}

// operand returns the name of a tensor's rounded values, and adds the nodes that give them if they are not there yet.
func (w *writer) operand(name string) string {
	if w.rounded[name] != "" {
		return w.rounded[name]
	}
	w.rounded[name] = w.fresh(name, "dequantized")
	if data := w.constant(name); data != nil {
		integers := tensor.New(w.Activations, data.Shape)
		for i := range data.Size() {
			integers.SetFloat(i, w.grids[name].quantize(data.Float(i)))
		}
		w.convert("DequantizeLinear", name, w.add(name, "quantized", integers), w.rounded[name])
	} else {
		w.integers[name] = w.fresh(name, "quantized")
		w.roundTrip(name, name)
	}
	return w.rounded[name]
}

func (w *writer) roundTrip(name, floats string) {
	w.convert("QuantizeLinear", name, floats, w.integers[name])
	w.convert("DequantizeLinear", name, w.integers[name], w.rounded[name])
}

// convert adds a QuantizeLinear or a DequantizeLinear on the grid of the named tensor.
func (w *writer) convert(operator, name, from, to string) {
	g := w.grids[name]
	scale := w.add(name, "scale", tensor.FromFloats(tensor.Float32, tensor.Shape{}, g.scale))
	zero := w.add(name, "zero_point", tensor.FromInts(g.element, tensor.Shape{}, g.zero))
	w.out.Nodes = append(w.out.Nodes, &onnx.Node{
		Name: w.fresh(name, operator), OpType: operator,
		Inputs: []string{from, scale, zero}, Outputs: []string{to},
	})
}

// add stores a constant, unless an equal one is there, as where layers share their weights.
func (w *writer) add(name, role string, data *tensor.Tensor) string {
	key := sha256.Sum256(fmt.Append(slices.Clip(data.Data), data))
	if w.constants[key] == "" {
		w.constants[key] = w.fresh(name, role)
		w.out.Initializers = append(w.out.Initializers, onnx.Initializer{Name: w.constants[key], Tensor: data})
	}
	return w.constants[key]
}

// dequantizedConstant stores integers with their scales along an axis, and returns the name of their floats.
func (w *writer) dequantizedConstant(name string, integers, scales *tensor.Tensor, axis int) string {
	floats := w.fresh(name, "dequantized")
	inputs := []string{w.add(name, "quantized", integers), w.add(name, "scale", scales)}
	if integers.Type != tensor.Int32 { // ONNX Runtime fuses a layer only if its weights name their zero points.
		inputs = append(inputs, w.add(name, "zero_point", tensor.New(integers.Type, scales.Shape)))
	}
	w.out.Nodes = append(w.out.Nodes, &onnx.Node{
		OpType: "DequantizeLinear", Inputs: inputs, Outputs: []string{floats},
		Attributes: []*onnx.Attribute{onnx.IntAttribute("axis", int64(axis))},
	})
	return floats
}

// product returns the nodes of a product with its bias, whose output is that of the last node that was folded in.
func (w *writer) product(l *product, x string) []*onnx.Node {
	q := l.quantized
	n := l.withInputs(x, w.dequantizedConstant(l.Inputs[1], q.weights, q.scales, l.axis))
	last := l.Node
	if len(l.folded) > 0 {
		last = l.folded[len(l.folded)-1]
	}
	n.Name, n.Outputs = l.Label(), last.Outputs
	biases := q.bias
	if rank := w.tensors[l.Outputs[0]].Rank(); n.OpType == "MatMul" && rank > 2 && w.failsAsGemm() {
		biases = biases.Reshaped(append(slices.Repeat(tensor.Shape{1}, rank-1), biases.Size()))
	}
	bias := w.dequantizedConstant(l.Label()+"_bias", biases, q.biasScales, len(biases.Shape)-1)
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
	return w.Activations == tensor.Int8 && w.plan.model.Opsets[""] >= opsetOf16Bits
}

// retyped declares the inputs or outputs that have become integers as such.
func (w *writer) retyped(declared []onnx.ValueInfo) []onnx.ValueInfo {
	declared = slices.Clone(declared)
	for i, v := range declared {
		if !w.isPort(v.Name) {
			continue
		}
		g, changed := w.grids[v.Name], onnx.ValueType{}
		if v.Type != nil {
			changed = *v.Type
		}
		changed.Element, declared[i].Type = g.element, &changed
		w.ports = append(w.ports, Port{v.Name, float32(g.scale), g.zero})
	}
	return declared
}

// prune removes what the outputs no longer need, such as the float weights.
func (w *writer) prune() {
	needed, g := maps.Clone(w.isOutput), &w.out
	var nodes []*onnx.Node
	for _, n := range slices.Backward(g.Nodes) {
		if slices.ContainsFunc(n.Outputs, func(y string) bool { return y != "" && needed[y] }) {
			nodes = append(nodes, n)
			for _, name := range slices.Concat(parser.NamesRead(n), n.Outputs) {
				needed[name] = true
			}
		}
	}
	slices.Reverse(nodes)
	g.Nodes = nodes
	g.Initializers = slices.DeleteFunc(g.Initializers, func(i onnx.Initializer) bool { return !needed[i.Name] })
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return !w.isInput[v.Name] && !needed[v.Name] })
	g.ValueInfo = slices.DeleteFunc(slices.Clone(g.ValueInfo),
		func(v onnx.ValueInfo) bool { return !needed[v.Name] || w.isPort(v.Name) })
}
