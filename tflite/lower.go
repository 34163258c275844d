package tflite

import (
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/onnx"
)

// The lowering's opset is the first with 16-bit and 4-bit QuantizeLinear.
const opset, irVersion = 21, 10

// lowering is the state of one model's translation.
type lowering struct {
	*file
	main *onnx.Graph
	// uses counts how often each name has been asked for.
	uses map[string]int
	// label names the operator being lowered.
	label     string
	constants map[*declaration]*value
	variables
	// calls are the subgraphs being lowered, outermost first.
	calls  []*subgraph
	opsets map[string]int
}

// scope is an ONNX graph that is being written.
type scope struct {
	*lowering
	graph *onnx.Graph
	bindings
}

// lowerings is filled as the program starts, by the files of the families.
var lowerings = map[string]func(*call){}

func register(family map[string]func(*call)) { maps.Copy(lowerings, family) }

func lower(f *file) *onnx.Model {
	m := &lowering{
		file: f, main: &onnx.Graph{Name: "main"}, uses: map[string]int{}, constants: map[*declaration]*value{},
		opsets: map[string]int{"": opset},
	}
	s, g := &scope{lowering: m, graph: m.main}, f.subgraphs[0]
	m.setup = &scope{lowering: m, graph: &onnx.Graph{}}
	var inputs []*value
	for _, d := range g.inputs {
		inputs = append(inputs, d.describe().named(m.fresh(d.name)))
		m.main.Inputs = append(m.main.Inputs, d.port(inputs[len(inputs)-1]))
	}
	var names []string
	for _, d := range g.outputs {
		names = append(names, m.fresh(d.name))
	}
	for i, v := range s.inline(g, inputs) {
		m.label = names[i]
		s.node("Identity", nil, 0, s.stored(s.plain(v))).Outputs = names[i : i+1 : i+1]
		m.main.Outputs = append(m.main.Outputs, g.outputs[i].port(v.named(names[i])))
	}
	kept := s.closeVariables()
	return &onnx.Model{IRVersion: irVersion, Opsets: m.opsets, Producer: "smelt", Graph: m.main, Variables: kept}
}

func (v *value) info() onnx.ValueInfo {
	t := &onnx.ValueType{Element: v.element, HasShape: true}
	for _, extent := range v.shape {
		t.Dims = append(t.Dims, onnx.Dim{Value: extent})
	}
	if len(v.scales) == 1 {
		t.Scale, t.ZeroPoint = v.scales[0], v.zeros[0]
	}
	return onnx.ValueInfo{Name: v.name, Type: t}
}

// port declares an input or an output. The extents that the converter left open are symbolic.
func (d *declaration) port(v *value) onnx.ValueInfo {
	info := v.info()
	for axis, extent := range d.signature[:min(len(d.signature), len(v.shape))] {
		if extent == -1 && v.shape[axis] == 1 {
			info.Type.Dims[axis].Value = -1
		}
	}
	return info
}

// isFixed reports whether the declared shape can be trusted. One of no axes may also be a shape that is not known.
func (d *declaration) isFixed() bool { return !slices.Contains(d.signature, -1) && len(d.shape) > 0 }

// frame is the tensors of one call of a subgraph.
type frame map[*declaration]*value

// inline adds the nodes of a subgraph, and returns its outputs.
func (s *scope) inline(g *subgraph, inputs []*value) (outputs []*value) {
	const deepest = 32
	if len(s.calls) == deepest {
		failf("subgraphs are nested more than %d deep, or call themselves", deepest)
	}
	if len(inputs) != len(g.inputs) {
		damaged("a subgraph has %d inputs, but gets %d", len(g.inputs), len(inputs))
	}
	s.calls = append(s.calls, g)
	defer func(label string) { s.calls, s.label = s.calls[:len(s.calls)-1], label }(s.label)
	values := frame{}
	for i, d := range g.inputs {
		values[d] = s.received(inputs[i], d)
	}
	for _, op := range g.operators {
		(&call{scope: s, operator: op, frame: values}).lower()
	}
	for _, d := range g.outputs {
		outputs = append(outputs, s.lookUp(values, d))
	}
	return outputs
}

// received is a value as another subgraph declares it. Its bytes pass unchanged.
func (s *scope) received(v *value, d *declaration) *value {
	if v.resource != nil {
		return v
	}
	declared := d.describe()
	if declared.element != v.element {
		damaged("tensor %q is %v, but gets %v", d.name, declared.element, v.element)
	}
	if v.data != nil && v.equal(declared.grid) {
		return v
	}
	return declared.named(s.stored(s.plain(v)))
}

func (s *scope) lookUp(values frame, d *declaration) *value {
	switch {
	case values[d] != nil:
		return values[d]
	case d.isVariable:
		return s.read(s.variableOf(d), d)
	case s.constants[d] == nil:
		s.constants[d] = s.load(d)
	}
	return s.constants[d]
}

func (c *call) lower() {
	const longestLabel, bytesPerOperand = 200, 16
	c.spend(bytesPerOperand * (1 + len(c.inputs) + len(c.outputs)))
	if c.label = c.name; len(c.outputs) > 0 {
		// The converter joins the names of all that it has fused.
		c.label, _, _ = strings.Cut(c.outputs[0].name, ";")
	}
	label := strings.ToValidUTF8(c.label[:min(len(c.label), longestLabel)], "")
	c.label = label
	lower := c.lowered()
	if lower == nil {
		lower = lowerForeign
	}
	if err := try(func() { lower(c) }); err != nil {
		failf("operator %q (%s): %w", label, c.name, err)
	}
}
