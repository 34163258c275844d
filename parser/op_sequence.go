package parser

import (
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// mostElements bounds the length of a sequence, each of whose elements is a tensor of the graph.
const mostElements = 1 << 16

func init() {
	register(onnxDomain, map[string]operator{
		"SequenceEmpty":      func(n *node) []*value { return n.sequenceOf(n.elementType("dtype", tensor.Float32), nil) },
		"SequenceConstruct":  func(n *node) []*value { return n.sequenceOf(n.in(0).Type, n.all()) },
		"SequenceLength":     single(parseSequenceLength),
		"SequenceAt":         single(parseSequenceAt),
		"SequenceInsert":     parseSequenceInsert,
		"SequenceErase":      parseSequenceErase,
		"SequenceMap":        parseSequenceMap,
		"SplitToSequence":    parseSplitToSequence,
		"ConcatFromSequence": single(parseConcatFromSequence),
		"Optional":           parseOptional,
		"OptionalGetElement": parseOptionalGetElement,
		"OptionalHasElement": single(func(n *node) *layers.Value {
			return layers.NewLiteral(tensor.FromScalar(tensor.BoolScalar(n.has(0) && !n.value(0).Absent)))
		}),
	})
}

// sequence returns the elements of an input that is a sequence.
func (n *node) sequence(i int) []*layers.Value {
	if v := n.value(i); !v.Sequence || v.Absent {
		n.Failf("its input %q must be a sequence", n.proto.Inputs[i])
	}
	n.refuseStacked(n.value(i), n.proto.Inputs[i])
	return slices.Clone(n.value(i).tensors)
}

// sequenceOf is the one output of an operator that gives a sequence.
func (n *node) sequenceOf(element tensor.Type, tensors []*layers.Value) []*value {
	for _, t := range tensors {
		if t.Type != element {
			n.Failf("a sequence of %v cannot hold %s", element, t.Describe())
		}
	}
	return []*value{{Container: ports.Container{Sequence: true}, tensors: tensors, element: element}}
}

// position returns an input that counts from either end of a sequence of some length, and is less than end.
func (n *node) position(i, length, end int) int {
	at := n.constScalar(i).Int()
	if at < -int64(length) || at >= int64(end) {
		n.Failf("position %d is outside a sequence of %d tensors", at, length)
	}
	if at < 0 {
		return int(at) + length
	}
	return int(at)
}

// chosenAtRunTime reports whether an input is a position that can wait until run time, since no shape depends on it.
func (n *node) chosenAtRunTime(i int, elements []*layers.Value) bool {
	return n.has(i) && !n.in(i).IsConstant() && len(elements) > 0 &&
		!slices.ContainsFunc(elements, func(v *layers.Value) bool { return v.IsDynamic() || !sameShape(v, elements[0]) })
}

// runTimePosition is position for an input that is not constant. Looking it up in a table checks it.
func (n *node) runTimePosition(i, length, end int) *layers.Value {
	given := n.scalarOf(n.Cast(n.in(i), tensor.Int64), tensor.Int64, "position")
	table := tensor.FromInts(tensor.Int64, tensor.Shape{length + end},
		slices.Concat(tensor.RowMajor(length), tensor.RowMajor(end))...)
	entry := n.Add(given, integer(length))
	entry = n.Apply(layers.Select, n.Apply(layers.Less, entry, integer(0)), integer(length+end), entry)
	return n.Gather(layers.NewLiteral(table), entry, 0)
}

func parseSequenceLength(n *node) *layers.Value {
	if rows := n.rowsOf(0); rows != nil {
		return n.lengthOf(rows, 0)
	}
	return integer(len(n.sequence(0)))
}

func parseSequenceAt(n *node) *layers.Value {
	rows := n.rowsOf(0)
	if rows == nil {
		elements := n.sequence(0)
		if !n.chosenAtRunTime(1, elements) {
			return elements[n.position(1, len(elements), len(elements))]
		}
		rows = n.stack(0, elements)
	}
	return n.Gather(rows, n.scalarOf(n.Cast(n.in(1), tensor.Int64), tensor.Int64, "position"), 0)
}

func parseSequenceInsert(n *node) []*value {
	if rows := n.rowsOf(0); rows != nil {
		return []*value{n.appendRow(rows, n.in(1))}
	}
	elements, x := n.sequence(0), n.in(1)
	length := len(elements)
	all := append(elements, x)
	switch {
	case n.chosenAtRunTime(2, all):
		at, inserted := n.runTimePosition(2, length, length+1), make([]*layers.Value, length+1)
		for i := range inserted {
			here := integer(i)
			kept := n.Apply(layers.Select, n.Apply(layers.Less, here, at), all[i], all[max(i-1, 0)])
			inserted[i] = n.Apply(layers.Select, n.Apply(layers.Equal, here, at), x, kept)
		}
		all = inserted
	case n.has(2):
		all = slices.Insert(elements, n.position(2, length, length+1), x)
	}
	return n.sequenceOf(x.Type, all)
}

func parseSequenceErase(n *node) []*value {
	elements := n.sequence(0)
	length, erased := len(elements), len(elements)-1
	switch {
	case length == 0:
		n.Failf("its sequence is empty")
	case n.chosenAtRunTime(1, elements):
		at := n.runTimePosition(1, length, length)
		for i := range length - 1 {
			elements[i] = n.Apply(layers.Select, n.Apply(layers.Less, integer(i), at), elements[i], elements[i+1])
		}
	case n.has(1):
		erased = n.position(1, length, length)
	}
	return n.sequenceOf(n.value(0).element, slices.Delete(elements, erased, erased+1))
}

func parseSequenceMap(n *node) []*value {
	body, length := n.subgraph("body"), len(n.sequence(0))
	n.has(len(n.inputs) - 1) // An empty sequence reads none of the others.
	outputs := make([]*value, len(body.Outputs))
	for k, output := range body.Outputs {
		if outputs[k] = n.sequenceOf(0, nil)[0]; output.Type != nil {
			outputs[k].element = output.Type.Element
		}
	}
	for at := range length {
		operands := make([]*value, len(n.inputs))
		for i := range operands {
			if operands[i] = n.value(i); !operands[i].Sequence {
				continue
			}
			if len(n.sequence(i)) != length {
				n.Failf("its sequences have %d and %d tensors, but must agree", length, len(operands[i].tensors))
			}
			operands[i] = tensorValue(operands[i].tensors[at])
		}
		for k, y := range n.plain(n.inline(body, operands...), "an output of its body") {
			outputs[k].tensors, outputs[k].element = append(outputs[k].tensors, y), y.Type
		}
	}
	return outputs
}

func parseSplitToSequence(n *node) []*value {
	x := n.in(0)
	axis := n.axis(n.int("axis", 0), x.Rank())
	n.needFixed(x, axis)
	extent, sizes := x.Shape[axis], []int{1}
	if n.has(1) {
		sizes = n.constInts(1)
	}
	if !n.has(1) || n.in(1).Rank() == 0 {
		size := sizes[0]
		if size < 1 || extent/size > mostElements {
			n.Failf("%s cannot be split into at most %d parts of %d", x.Describe(), mostElements, size)
		}
		if sizes = slices.Repeat(sizes, extent/size); extent%size > 0 {
			sizes = append(sizes, extent%size)
		}
	}
	var parts []*layers.Value
	start := 0
	for _, size := range sizes {
		if size < 0 || size > extent-start {
			break
		}
		part := n.Slice(x, axis, start, size, 1)
		if !n.has(1) && !n.flag("keepdims", true) {
			part = n.Reshape(part, slices.Delete(slices.Clone(x.Shape), axis, axis+1)...)
		}
		parts, start = append(parts, part), start+size
	}
	if start != extent || len(parts) != len(sizes) {
		n.Failf("the sizes %v do not add up to axis %d of %s", sizes, axis, x.Describe())
	}
	return n.sequenceOf(x.Type, parts)
}

func parseConcatFromSequence(n *node) *layers.Value {
	axis := n.requiredInt("axis")
	if rows := n.rowsOf(0); rows != nil {
		return n.concatRows(rows, axis, n.flag("new_axis", false))
	}
	elements := n.sequence(0)
	if len(elements) == 0 {
		n.Failf("its sequence is empty, so the result has no shape")
	}
	if n.flag("new_axis", false) {
		return n.stack(n.axis(axis, elements[0].Rank()+1), elements)
	}
	return n.Concat(n.axis(axis, elements[0].Rank()), elements...)
}

func parseOptional(n *node) []*value {
	optional := value{Container: ports.Container{Absent: true}}
	if n.has(0) {
		optional = *n.value(0)
	} else if t := n.required("type", onnx.AttrType).Type; t != nil {
		optional.Sequence, optional.element = t.Sequence, t.Element
	}
	optional.Optional = true
	return []*value{&optional}
}

func parseOptionalGetElement(n *node) []*value {
	element := *n.value(0)
	if element.Absent {
		n.Failf("its input %q is an empty optional", n.proto.Inputs[0])
	}
	element.Optional = false
	return []*value{&element}
}
