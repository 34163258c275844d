package quantize

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize/internal/opset"
	"github.com/smelt/smelt/tensor"
)

// writer builds the quantised model, or its simulation, and leaves the float one as it is.
type writer struct {
	*candidate
	// With hasFloatPorts, it is the same model but for where its ends are converted.
	simulates, hasFloatPorts bool
	names                    onnx.Names
	// copies has what each graph becomes. Main is the outermost, and out the one being written.
	copies    map[*onnx.Graph]*onnx.Graph
	main, out *onnx.Graph
	// integers names those of each tensor that is quantised where it is made.
	integers map[string]string
	// rounded names the floats that a tensor's integers stand for. Each graph dequantises for itself, since an integer
	// layer must see the DequantizeLinear.
	rounded map[operand]string
	// constants has the initializers that were added, by their content. ONNX Runtime needs weights in the graph that
	// dequantises them.
	constants map[content]string
	ports     []Port
	stored    []stored
}

type content struct {
	graph *onnx.Graph
	sum   [sha256.Size]byte
}

// operand is a tensor as a graph reads it, on a grid of some type.
type operand struct {
	graph   *onnx.Graph
	name    string
	element tensor.Type
}

func newWriter(c *candidate) *writer {
	w := &writer{
		candidate: c, names: onnx.NamesOf(c.model), copies: map[*onnx.Graph]*onnx.Graph{}, integers: map[string]string{},
		rounded: map[operand]string{}, constants: map[content]string{},
	}
	c.model.Graph.Walk(func(g *onnx.Graph) {
		copied := *g
		copied.Nodes, copied.Inputs, copied.Initializers = nil, slices.Clone(g.Inputs), slices.Clone(g.Initializers)
		w.copies[g] = &copied
	})
	w.main = w.copies[c.model.Graph]
	return w
}

func (w *writer) write() (*onnx.Model, error) {
	for _, name := range w.quantized {
		if w.isInput[name] && w.isIntegers(name) {
			w.integers[name] = name
		}
	}
	for _, s := range w.steps {
		w.out = w.copies[w.homes[s.Node]]
		w.step(s)
	}
	w.main.Inputs, w.main.Outputs = w.retyped(w.main.Inputs), w.retyped(w.main.Outputs)
	m := *w.model
	m.Graph, m.Opsets = w.main, maps.Clone(m.Opsets)
	if err := w.prune(w.main); err != nil || !w.hasInt16() {
		return &m, err
	}
	return &m, opset.Raise(&m, opsetOf16Bits)
}

func (w *writer) hasInt16() bool { return slices.ContainsFunc(w.quantized, w.isWide) }

// fresh names something after a tensor. Some converters' names run to hundreds of bytes, which would outweigh weights.
func (w *writer) fresh(name, role string) string {
	return w.names.Fresh(fmt.Sprintf("%.48s_%s", name, role))
}

func (w *writer) isIntegers(name string) bool { return !w.hasFloatPorts && w.isIntegerPort(name) }

func (w *writer) emit(nodes ...*onnx.Node) { w.out.Nodes = append(w.out.Nodes, nodes...) }

func (w *writer) step(s *step) {
	n := w.copied(s.Node)
	for i, x := range s.Inputs {
		if s.isInteger && w.isQuantized[x] && slices.Contains(s.operands, x) {
			n.Inputs[i] = w.operand(x, w.gridAt(s, x))
		}
	}
	nodes := []*onnx.Node{n}
	switch {
	case s.product != nil:
		nodes = w.product(s, n.Inputs[0])
	case s.recurrence != nil && s.isInteger:
		w.recurrence(s, n)
	case s.roundsWeights():
		n.Inputs[0] = w.byRows(s, 0, quantizeRows)
	case w.isGuarded(s):
		n.Inputs[0] = w.guarded(s.Inputs[0], n.Inputs[0])
	}
	if s.clamp != nil {
		nodes = append(nodes, w.copied(s.clamp))
	}
	w.emit(nodes...)
	last := nodes[len(nodes)-1]
	for i, y := range slices.Clone(last.Outputs) {
		if w.isQuantized[y] && s.isInteger && s.recurrence == nil || w.isIntegerPort(y) {
			// The model's name goes to what its readers are to read.
			last.Name, last.Outputs = last.Label(), slices.Clone(last.Outputs)
			last.Outputs[i] = w.fresh(y, "unrounded")
			w.result(s, y, last.Outputs[i])
		}
	}
}

// result rounds what a step has computed.
func (w *writer) result(s *step, y, floats string) {
	g := w.grids[y]
	if own := w.gridAt(s, y); own != g && s.isInteger {
		floats = w.roundTrip(y, own, floats, w.fresh(y, "int16"), w.fresh(y, "wide"))
	}
	integers, rounded := w.fresh(y, "quantized"), y
	if w.isIntegers(y) {
		integers, rounded = y, w.fresh(y, "dequantized")
	}
	w.integers[y], w.rounded[operand{w.out, y, g.element}] = integers, w.roundTrip(y, g, floats, integers, rounded)
}

// copied returns a node that reads the floats of the inputs and outputs that have become integers.
func (w *writer) copied(original *onnx.Node) *onnx.Node {
	n := *original
	n.Inputs, n.Attributes = slices.Clone(n.Inputs), slices.Clone(n.Attributes)
	for i, x := range n.Inputs {
		if w.isIntegerPort(x) {
			n.Inputs[i] = w.operand(x, w.grids[x])
		}
	}
	for i, a := range n.Attributes {
		if a.Graph != nil {
			attribute := *a
			attribute.Graph, n.Attributes[i] = w.copies[a.Graph], &attribute
		}
	}
	return &n
}

// operand returns the name of a tensor's rounded values, and adds the nodes that give them if they are not there yet.
func (w *writer) operand(name string, g grid) string {
	key := operand{w.out, name, g.element}
	if w.rounded[key] != "" {
		return w.rounded[key]
	}
	rounded := w.fresh(name, "dequantized")
	switch data := w.constant(name); {
	case data != nil && w.simulates:
		w.roundTrip(name, g, w.input(stored{name: name, exact: data}), "", rounded)
	case data != nil:
		integers := tensor.New(g.element, data.Shape)
		for i, v := range w.grids[name].round(data).Floats() {
			integers.SetFloat(i, g.quantize(v))
		}
		w.convert("DequantizeLinear", name, g, w.add(name, "quantized", integers), rounded)
	case g != w.grids[name]:
		w.roundTrip(name, g, w.operand(name, w.grids[name]), w.fresh(name, "int16"), rounded)
	case w.integers[name] == "":
		w.roundTrip(name, g, name, w.fresh(name, "quantized"), rounded)
	case w.simulates:
		rounded = name
	default:
		w.convert("DequantizeLinear", name, g, w.integers[name], rounded)
	}
	w.rounded[key] = rounded
	return rounded
}

func (w *writer) roundTrip(name string, g grid, floats, integers, rounded string) string {
	if w.simulates {
		w.emit(marker{tensor: name}.node(floats, rounded))
	} else {
		w.convert("QuantizeLinear", name, g, floats, integers)
		w.convert("DequantizeLinear", name, g, integers, rounded)
	}
	return rounded
}

// convert adds a QuantizeLinear or a DequantizeLinear of the named tensor.
func (w *writer) convert(operator, name string, g grid, from, to string) {
	scale := w.add(name, "scale", tensor.FromFloats(tensor.Float32, tensor.Shape{}, g.scale))
	zero := w.add(name, "zero_point", tensor.FromInts(g.element, tensor.Shape{}, g.zero))
	w.emit(&onnx.Node{Name: w.fresh(name, operator), OpType: operator, Inputs: []string{from, scale, zero}, Outputs: []string{to}})
}

// guarded keeps a logarithm from a zero that rounding has made.
func (w *writer) guarded(name, floats string) string {
	positive := w.fresh(name, "positive")
	switch {
	case w.simulates:
		w.emit(marker{name, true}.node(floats, positive))
	case w.floors[name] == 0:
		return floats
	default:
		floor := w.add(name, "floor", tensor.FromFloats(tensor.Float32, tensor.Shape{}, w.floors[name]))
		w.emit(&onnx.Node{OpType: "Max", Inputs: []string{floats, floor}, Outputs: []string{positive}})
	}
	return positive
}

// add stores a constant, unless an equal one is there, as where layers share their weights.
func (w *writer) add(name, role string, data *tensor.Tensor) string {
	key := content{w.out, sha256.Sum256(fmt.Append(slices.Clip(data.Data), data))}
	if w.constants[key] == "" {
		w.constants[key] = w.addOwn(name, role, data)
	}
	return w.constants[key]
}

// addOwn stores a constant that nothing else will share.
func (w *writer) addOwn(name, role string, data *tensor.Tensor) string {
	name = w.fresh(name, role)
	w.out.Initializers = append(w.out.Initializers, onnx.Initializer{Name: name, Tensor: data})
	return name
}

// input makes a constant an input of the simulation.
func (w *writer) input(s stored) string {
	s.name = w.fresh(s.name, "stored")
	declared := &onnx.ValueType{Element: tensor.Float32, HasShape: true}
	for _, extent := range s.exact.Shape {
		declared.Dims = append(declared.Dims, onnx.Dim{Value: extent})
	}
	w.main.Inputs, w.stored = append(w.main.Inputs, onnx.ValueInfo{Name: s.name, Type: declared}), append(w.stored, s)
	return s.name
}

// retyped declares the inputs or outputs that have become integers as such.
func (w *writer) retyped(declared []onnx.ValueInfo) []onnx.ValueInfo {
	declared = slices.Clone(declared)
	for i, v := range declared {
		if !w.isIntegers(v.Name) {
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

// prune removes what the outputs no longer need, such as the float weights, and sorts the rest: a step's nodes were
// added at the place of its first, where a Clip's bounds may be yet to come.
func (w *writer) prune(g *onnx.Graph) error {
	for _, n := range g.Nodes {
		for _, body := range n.Subgraphs() {
			if err := w.prune(body); err != nil {
				return err
			}
		}
	}
	sorted, err := parser.SortNodes(g.Nodes)
	needed := map[string]bool{}
	for _, v := range g.Outputs {
		needed[v.Name] = true
	}
	g.Nodes = nil
	for _, n := range slices.Backward(sorted) {
		if slices.ContainsFunc(n.Outputs, func(y string) bool { return y != "" && needed[y] }) {
			g.Nodes = append(g.Nodes, n)
			for _, name := range slices.Concat(parser.NamesRead(n), n.Outputs) {
				needed[name] = true
			}
		}
	}
	slices.Reverse(g.Nodes)
	// A node that had no name has taken that of its output, which another node may have.
	taken := onnx.Names{}
	for _, n := range g.Nodes {
		if n.Name != "" && taken[n.Name] {
			n.Name = w.names.Fresh(n.Name)
		}
		taken[n.Name] = true
	}
	g.Initializers = slices.DeleteFunc(g.Initializers, func(i onnx.Initializer) bool { return !needed[i.Name] })
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return w.fixed[v.Name] && !needed[v.Name] })
	g.ValueInfo = slices.DeleteFunc(slices.Clone(g.ValueInfo),
		func(v onnx.ValueInfo) bool { return !needed[v.Name] || w.isIntegers(v.Name) })
	return err
}
