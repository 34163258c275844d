// Package layers holds the graph, and what each layer means: its shapes, its value, its footprint and its
// decomposition into simpler layers.
//
// An Op is a kind of layer with its attributes. Beyond Op it is a Primitive, which has a Go evaluation and a kernel on
// every target; a Composite, which rewrites itself into other layers; or a View, which moves no data.
package layers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// Op is what a layer does. Ops are values that nothing changes once they are in a graph.
type Op interface {
	// Kind is the name by which a target's mapping refers to the op.
	Kind() string
	// Infer checks the inputs and describes the outputs.
	Infer(in []*Value) ([]Info, error)
}

// Primitive is an op with a plain Go evaluation. That folds constants, and is the oracle for every kernel.
type Primitive interface {
	Op
	// Eval fills the outputs, which arrive as zeros. All tensors have their run-time shapes.
	Eval(in, out []*tensor.Tensor) error
}

// Composite is an op that can be said in simpler ones. It stays whole if an engine binds it.
type Composite interface {
	Op
	Decompose(b *Builder, in []*Value) []*Value
}

// View is an op whose output is its first input under other strides.
type View interface {
	Op
	// View maps the place of the input to that of the output. It may fail only if the input is not contiguous.
	View(in tensor.View, out tensor.Shape) (tensor.View, bool)
}

// Nested is an op that owns subgraphs. What they capture from outside is among the layer's inputs and theirs.
type Nested interface {
	Op
	Subgraphs() []*Graph
	WithSubgraphs([]*Graph) Op
}

// Bounded marks an op whose Infer and kernels honour the run-time lengths of its inputs.
// Any other op may have them only on axes that its footprint follows, and the builder passes them on.
type Bounded interface {
	Op
	HonoursLengths()
}

// Info describes a tensor.
type Info struct {
	Type tensor.Type
	// Shape is the static bound of each axis. Strides always follow from it.
	Shape tensor.Shape
	// Lengths is nil, or has for each axis nil or the int64 scalar that gives its extent at run time.
	Lengths []*Value
}

// Length returns the run-time length of an axis, or nil if the axis always has its bound.
func (i Info) Length(axis int) *Value {
	if i.Lengths == nil {
		return nil
	}
	return i.Lengths[axis]
}

// IsDynamic reports whether any axis has a run-time length.
func (i Info) IsDynamic() bool {
	return slices.ContainsFunc(i.Lengths, func(length *Value) bool { return length != nil })
}

// Rank is the number of axes.
func (i Info) Rank() int { return len(i.Shape) }

// withType returns the same shape and lengths with another element type.
func (i Info) withType(t tensor.Type) Info { return Info{t, i.Shape, i.Lengths} }

// withAxis returns i with another bound and length, which may be nil, on one axis.
func (i Info) withAxis(axis, bound int, length *Value) Info {
	lengths := make([]*Value, i.Rank())
	copy(lengths, i.Lengths)
	lengths[axis] = length
	return Info{i.Type, i.Shape.With(axis, bound), lengths}
}

// Describe gives the type and shape, with "<=" before each bound: float32[<=100,4].
func (i Info) Describe() string {
	extents := make([]string, i.Rank())
	for axis, extent := range i.Shape {
		extents[axis] = fmt.Sprint(extent)
		if i.Length(axis) != nil {
			extents[axis] = "<=" + extents[axis]
		}
	}
	return i.Type.String() + "[" + strings.Join(extents, ",") + "]"
}

// Value is a tensor in a graph: an input, a literal, or the output of a layer.
type Value struct {
	Info
	// Name is the model's name for the tensor, if it has one.
	Name     string
	Producer *Layer
	// Uses counts the layers' inputs and the graph's outputs that are this value. Builder.Finish sets it.
	Uses int
	// Place is where the elements lie in the buffer of Root. Laying out the graph sets it.
	Place tensor.View

	constant bool
	data     *tensor.Tensor
	// origin is about how many bytes of literals a constant depends on.
	origin int
}

// IsConstant reports whether the value depends on literals alone.
func (v *Value) IsConstant() bool { return v.constant }

// IsLiteral reports whether the value is constant data that no layer produces.
func (v *Value) IsLiteral() bool { return v.constant && v.Producer == nil }

// Literal returns the data of a literal, and nil for any other value.
func (v *Value) Literal() *tensor.Tensor {
	if !v.IsLiteral() {
		return nil
	}
	return v.data
}

// Root follows views back to the value that owns the elements.
func (v *Value) Root() *Value {
	for {
		if _, ok := ProducedBy[View](v); !ok {
			return v
		}
		v = v.Producer.Inputs[0]
	}
}

// ProducedBy returns the op of the value's producer, if it has one of type T.
func ProducedBy[T any](v *Value) (op T, ok bool) {
	if v.Producer != nil {
		op, ok = v.Producer.Op.(T)
	}
	return op, ok
}

// Layer is an op applied to values.
type Layer struct {
	Op              Op
	Inputs, Outputs []*Value
	// Nodes names the model's nodes that the layer computes. They follow it through every rewrite.
	Nodes []string
}

// Label names the layer in a message.
func (l *Layer) Label() string {
	if len(l.Nodes) == 0 {
		return l.Op.Kind() + " layer"
	}
	return fmt.Sprintf("node %q (%s)", l.Nodes[0], l.Op.Kind())
}

// summing is an op each of whose elements is a sum of so many products.
type summing interface{ reductionLength(in []*Value) int }

// MACs counts the layer's multiply-accumulates, or is 0 for a layer that is no sum of products.
func (l *Layer) MACs() int {
	switch op := l.Op.(type) {
	case summing:
		return l.Outputs[0].Shape.Size() * op.reductionLength(l.Inputs)
	case interface{ MACs() int }:
		return op.MACs()
	}
	return 0
}

// Graph is a list of layers, each after those whose outputs it reads.
type Graph struct {
	Inputs, Outputs []*Value
	Layers          []*Layer
}
