package layers

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Builder makes a graph, inferring shapes as layers are added.
//
// So that a composed operator reads like its formula, a method that fails does not return: it unwinds to the
// enclosing Try, which reports the error.
type Builder struct {
	// Nodes is given to each layer that is added: the model's nodes on whose behalf the builder works.
	Nodes []string
	graph Graph
}

type refusal struct{ err error }

// Try runs build, and returns the error with which a Builder method in it failed.
func Try(build func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.err
		default:
			panic(r)
		}
	}()
	build()
	return nil
}

// Failf makes the enclosing Try return an error.
func (b *Builder) Failf(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// Check fails with err, unless it is nil.
func (b *Builder) Check(err error) {
	if err != nil {
		panic(refusal{err})
	}
}

// Input adds an input of the graph.
func (b *Builder) Input(name string, t tensor.Type, s tensor.Shape) *Value {
	b.Check(s.Check())
	v := &Value{Info: Info{Type: t, Shape: s}, Name: name, Place: tensor.Contiguous(s)}
	b.graph.Inputs = append(b.graph.Inputs, v)
	return v
}

// NewLiteral wraps constant data as a value, which any graph may use.
func NewLiteral(data *tensor.Tensor) *Value {
	return &Value{
		Info:  Info{Type: data.Type, Shape: data.Shape},
		Place: tensor.Contiguous(data.Shape), constant: true, data: data, origin: len(data.Data),
	}
}

// Layer adds a layer and returns its outputs.
func (b *Builder) Layer(op Op, in ...*Value) []*Value {
	infos, err := op.Infer(in)
	b.Check(err)
	if _, bounded := op.(Bounded); !bounded && slices.ContainsFunc(in, (*Value).IsDynamic) {
		var lengths []*Value
		in, lengths = b.passLengths(op, in, infos)
		for i := range infos {
			infos[i].Lengths = lengths
		}
	}
	constant := !IsRandom(op) && !isOpaque(op) && !slices.ContainsFunc(in, func(v *Value) bool { return !v.constant })
	l := &Layer{Op: op, Inputs: slices.Clone(in), Nodes: b.Nodes}
	origin := originOf(in)
	for _, info := range infos {
		b.Check(info.Shape.Check())
		v := &Value{Info: info, Producer: l, constant: constant}
		v.origin, l.Outputs = min(origin, v.bytes()), append(l.Outputs, v)
	}
	b.graph.Layers = append(b.graph.Layers, l)
	return slices.Clone(l.Outputs)
}

// Added runs build, and returns the layers that it adds.
func (b *Builder) Added(build func()) []*Layer {
	earlier := len(b.graph.Layers)
	build()
	return slices.Clone(b.graph.Layers[earlier:])
}

// One adds a layer and returns its first output.
func (b *Builder) One(op Op, in ...*Value) *Value { return b.Layer(op, in...)[0] }

// Absorb records that the layers added from now on also compute the nodes of an earlier layer.
func (b *Builder) Absorb(l *Layer) {
	// A long chain fused link by link must not cost its length squared.
	const mostNodes = 32
	nodes := slices.Clone(l.Nodes)
	for _, node := range b.Nodes {
		if len(nodes) < mostNodes && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	b.Nodes = nodes
}

// Data evaluates a constant value.
func (b *Builder) Data(v *Value) *tensor.Tensor {
	data, err := v.Evaluate()
	b.Check(err)
	return data
}

// Finish returns the graph, without the layers that the outputs do not need.
func (b *Builder) Finish(outputs ...*Value) *Graph {
	g := &Graph{Inputs: b.graph.Inputs, Outputs: outputs}
	uses := map[*Value]int{}
	for _, v := range outputs {
		uses[v]++
	}
	for _, l := range slices.Backward(b.graph.Layers) {
		if !slices.ContainsFunc(l.Outputs, func(v *Value) bool { return uses[v] > 0 }) {
			continue
		}
		g.Layers = append(g.Layers, l)
		for _, v := range l.Inputs {
			uses[v]++
		}
	}
	slices.Reverse(g.Layers)
	for v, count := range uses {
		v.Uses = count
	}
	return g
}
