package tflite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// This file spells ONNX nodes. Their operands and results are names.

// attrs are a node's attributes: an int, a float32, a string, a list of one of those, a bool or an *onnx.Graph.
type attrs map[string]any

func (a attrs) list() (list []*onnx.Attribute) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		attribute := onnx.IntAttribute(name, 0)
		switch v := a[name].(type) {
		case int:
			attribute.Int = int64(v)
		case bool:
			if v {
				attribute.Int = 1
			}
		case float32:
			attribute.Kind, attribute.Float = onnx.AttrFloat, v
		case string:
			attribute.Kind, attribute.String = onnx.AttrString, v
		case []float32:
			attribute.Kind, attribute.Floats = onnx.AttrFloats, v
		case []string:
			attribute.Kind, attribute.Strings = onnx.AttrStrings, v
		case *onnx.Graph:
			attribute.Kind, attribute.Graph = onnx.AttrGraph, v
		case []int:
			attribute.Kind = onnx.AttrInts
			for _, element := range v {
				attribute.Ints = append(attribute.Ints, int64(element))
			}
		default:
			panic(fmt.Sprintf("attribute %s is a %T", name, v))
		}
		list = append(list, attribute)
	}
	return list
}

// fresh takes a name, with a number added if it is taken already.
func (m *lowering) fresh(wanted string) string {
	const bytesPerName = 512
	m.spend(bytesPerName + len(wanted))
	name := wanted
	for m.uses[name] > 0 {
		m.uses[wanted]++
		name = fmt.Sprint(wanted, "_", m.uses[wanted])
	}
	m.uses[name]++
	return name
}

// node adds a node, which is named after the operator being lowered.
func (s *scope) node(op string, a attrs, outputs int, inputs ...string) *onnx.Node {
	n := &onnx.Node{Name: s.fresh(s.label + "/" + op), OpType: op, Inputs: inputs, Attributes: a.list()}
	for i := range outputs {
		if i == 0 {
			n.Outputs = []string{n.Name}
		} else {
			n.Outputs = append(n.Outputs, s.fresh(n.Name))
		}
	}
	s.graph.Nodes = append(s.graph.Nodes, n)
	return n
}

func (s *scope) opWith(op string, a attrs, inputs ...string) string {
	return s.node(op, a, 1, inputs...).Outputs[0]
}

func (s *scope) op(op string, inputs ...string) string { return s.opWith(op, nil, inputs...) }

// initializer adds a constant to the main graph, where subgraphs see it too.
func (m *lowering) initializer(label string, data *tensor.Tensor) string {
	name := m.fresh(label)
	m.main.Initializers = append(m.main.Initializers, onnx.Initializer{Name: name, Tensor: data})
	return name
}

func (m *lowering) constant(data *tensor.Tensor) string {
	return m.initializer(m.label+"/constant", data)
}

func (m *lowering) scalar(t tensor.Type, v float64) string {
	return m.constant(tensor.FromScalar(tensor.FloatScalar(t, v)))
}

func (m *lowering) float(v float64) string { return m.scalar(tensor.Float32, v) }

func (m *lowering) ints(values ...int) string {
	m.spend(8 * len(values))
	return m.constant(tensor.FromInts(tensor.Int64, tensor.Shape{len(values)}, values...))
}

// positions lists an index for each of some positions.
func (m *lowering) positions(count int, index func(position int) int) string {
	m.spend(4 * count)
	indices := tensor.New(tensor.Int32, tensor.Shape{count})
	for i := range count {
		indices.SetInt(i, int64(index(i)))
	}
	return m.constant(indices)
}

// iota counts from 0, in a type.
func (s *scope) iota(t tensor.Type, count int) string {
	return s.op("Range", s.scalar(t, 0), s.scalar(t, float64(count)), s.scalar(t, 1))
}

func (s *scope) cast(x string, t tensor.Type) string { return s.opWith("Cast", attrs{"to": int(t)}, x) }

func (s *scope) transpose(x string, perm ...int) string {
	return s.opWith("Transpose", attrs{"perm": perm}, x)
}

func (s *scope) reshape(x string, shape ...int) string {
	return s.opWith("Reshape", attrs{"allowzero": true}, x, s.ints(shape...))
}

func (s *scope) concat(axis int, parts ...string) string {
	return s.opWith("Concat", attrs{"axis": axis}, parts...)
}

func (s *scope) slice(x string, axis, start, end int) string {
	return s.op("Slice", x, s.ints(start), s.ints(end), s.ints(axis))
}

func (s *scope) gather(x, indices string, axis int) string {
	return s.opWith("Gather", attrs{"axis": axis}, x, indices)
}

func (s *scope) clip(x string, t tensor.Type, low, high float64) string {
	return s.op("Clip", x, s.scalar(t, low), s.scalar(t, high))
}

func (s *scope) filled(element string, shape ...int) string {
	return s.op("Expand", element, s.ints(shape...))
}
