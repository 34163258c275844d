package parser

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// mostNodes bounds the nodes of a model once its functions are expanded and its loops unrolled.
const mostNodes = 500_000

var errTooManyNodes = fmt.Errorf("the model has too many nodes: the limit is %d, once functions are expanded and "+
	"loops and sequences unrolled; split it, or export loops whose shapes stay the same", mostNodes)

// count adds to the nodes that have been parsed.
func (s *scope) count(nodes int) {
	if s.nodes += nodes; s.nodes > mostNodes {
		s.Check(errTooManyNodes)
	}
}

// value is what a name in the model stands for: a tensor, or a sequence or optional of them.
type value struct {
	ports.Container
	tensors []*layers.Value
	// element is the type of the tensors, also where there are none.
	element tensor.Type
	// err is why the value cannot be used, such as a constant of strings.
	err error
	// names is set if the tensor holds indices that stand for these strings, as a classifier's labels do.
	names []string
	// isStacked says that the one tensor of a sequence has its elements as rows.
	isStacked bool
	// isFlat says that the data decides the tensor's rank. It then has one axis, and err is set for all but Reshape.
	isFlat bool
	// unbounded is set, with err, for a tensor that is never stored.
	unbounded *unbounded
	// exact is set if the tensor holds integers of Deeploy's dialect.
	exact *exact
}

func tensorValue(v *layers.Value) *value { return &value{tensors: []*layers.Value{v}, element: v.Type} }

// scope is the names of one graph or function body.
type scope struct {
	*parser
	*layers.Builder
	opsets map[string]int
	values map[string]*value
	// outer, in a subgraph, finds a name of the enclosing graphs and returns it as a value of this one, or nil.
	outer func(name string) *value
	// caller, in a function body, is the node whose attributes the body refers to.
	caller *node
}

func (s *scope) lookUp(name string) *value {
	if s.values[name] == nil && s.outer != nil {
		if v := s.outer(name); v != nil {
			s.values[name] = v
		}
	}
	return s.values[name]
}

func (s *scope) define(name string, v *value) {
	if s.values[name] != nil {
		s.Failf("tensor %q is defined twice; give each tensor a name of its own", name)
	}
	// A new element of a sequence costs as much as a node, and one that is passed on far less.
	const passedOnPerNode = 64
	s.count(len(v.tensors) / passedOnPerNode)
	for _, t := range v.tensors {
		if v.Sequence && t.Name == "" {
			s.count(1)
		}
		t.Name = cmp.Or(t.Name, name)
	}
	if v.exact != nil {
		v.exact.Name = cmp.Or(v.exact.Name, name)
	}
	s.values[name] = v
}

func (s *scope) defineInitializers(g *onnx.Graph) {
	for _, initializer := range g.Initializers {
		data := initializer.Tensor
		if override := s.Consts[initializer.Name]; override != nil && g == s.file.Graph {
			data = override
		}
		if data == nil && initializer.Strings != nil {
			s.values[initializer.Name] = labelValue(initializer.Strings)
			continue
		} else if data == nil {
			s.values[initializer.Name] = &value{err: initializer.Err}
			continue
		}
		v := layers.NewLiteral(data)
		v.Name, s.values[initializer.Name] = initializer.Name, tensorValue(v)
	}
}

// parseNodes adds the layers of the nodes, in any order in which they are stored.
func (s *scope) parseNodes(nodes []*onnx.Node) {
	sorted, err := SortNodes(nodes)
	s.Check(err)
	defer func(nodes []string) { s.Nodes = nodes }(s.Nodes)
	for _, proto := range sorted {
		s.count(1)
		s.Nodes = []string{nodeName(proto)}
		if err := layers.Try(func() { s.parseNode(proto) }); err != nil {
			s.Failf("%s: %w", nodeLabel(proto), err)
		}
	}
}

// newNode looks up a node's inputs.
func (s *scope) newNode(proto *onnx.Node) *node {
	n := &node{scope: s, proto: proto, opset: s.opsets[proto.Domain], used: &usage{}}
	for _, name := range proto.Inputs {
		var v *value
		if name != "" {
			if v = s.lookUp(name); v == nil {
				s.Failf("it reads %q, which is not defined by any node, input or initializer", name)
			}
		}
		if v == omitted {
			v = nil
		}
		n.inputs = append(n.inputs, v)
	}
	return n
}

func (s *scope) parseNode(proto *onnx.Node) {
	n := s.newNode(proto)
	if n.opset == 0 && proto.Domain == onnxDomain {
		s.Failf("the model imports no opset of the default domain, so the operator's meaning is open")
	}
	n.refuseUnhandledLengths()
	results := n.parseWith(n.lazily(n.keepingLabels(resolve(s.functions, s.Custom, proto))))
	if s.functions.calledBy(proto) == nil && !s.certain {
		n.checkUsage()
	}
	for i, name := range proto.Outputs {
		if name == "" {
			continue
		}
		if i >= len(results) || results[i] == nil {
			s.Failf("its output %d, %q, is not supported", i, name)
		}
		s.define(name, n.withinBound(name, n.settle(results[i])))
	}
}

// nodeName is the node's own name or, since names are optional, that of its first output.
func nodeName(proto *onnx.Node) string {
	return cmp.Or(slices.Concat([]string{proto.Name}, proto.Outputs, []string{proto.OpType})...)
}

func nodeLabel(proto *onnx.Node) string {
	return fmt.Sprintf("node %q (%s)", nodeName(proto), proto.OpType)
}
