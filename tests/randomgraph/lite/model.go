// Package lite generates valid TFLite models from a seed, with the inputs of several consecutive runs.
//
// Two runtimes may round one operator a step apart, and later operators amplify that. So a model can also be written
// with every tensor as an output, and with its operators cut apart, so that each is judged on the same operands.
package lite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/testing/tflitetest"
	"github.com/smelt/smelt/tensor"
)

// Runs is how many consecutive runs each model has inputs for.
const Runs = 3

type fields = tflitetest.Fields

// Model is operators in the order in which they run.
type Model struct {
	operators []*operator
	Outputs   []*Value
}

type operator struct {
	name    string
	options fields
	// An input that is omitted is nil.
	inputs, outputs, intermediates []*Value
}

// Value is a tensor.
type Value struct {
	Name  string
	Type  tensor.Type
	Shape tensor.Shape
	// Steps is how far two runtimes may lie apart on the operator that gives it, and Slack how much further an
	// interpreter may, where its own arithmetic is coarse.
	Steps, Slack float64
	// Spread is how far Smelt's targets may lie from each other: a step, if they compute it in floats. Nothing reads it then.
	Spread float64

	// scales is nil unless the tensor is quantised. If there are several, they follow an axis.
	scales     []float32
	zero, axis int
	// data is set for a constant, and runs for an input.
	data *tensor.Tensor
	runs []*tensor.Tensor
	// isVariable marks the state of an LSTM or an SVDF. first is set for the handle of a resource variable.
	isVariable bool
	first      *Value
	// reach is about the greatest magnitude.
	reach float64
}

// File returns the model as TFLite stores it, and the inputs of each run.
func (m *Model) File() (file []byte, inputs [][]*tensor.Tensor) {
	w := &writer{buffers: []fields{{}}}
	main, setup := w.subgraph(), w.subgraph()
	for _, o := range m.operators {
		if o.name == "VAR_HANDLE" {
			setup.add(o)
			setup.add(&operator{name: "ASSIGN_VARIABLE", inputs: []*Value{o.outputs[0], o.outputs[0].first}})
		}
	}
	if len(setup.nodes) > 0 {
		main.add(&operator{name: "CALL_ONCE", options: fields{0: 1}})
	}
	for _, o := range m.operators {
		main.add(o)
	}
	outputs := main.indices(m.Outputs)
	graphs := []fields{{0: main.tensors, 1: main.indices(main.inputs), 2: outputs, 3: main.nodes}}
	if len(setup.nodes) > 0 {
		graphs = append(graphs, fields{0: setup.tensors, 1: []int{}, 2: []int{}, 3: setup.nodes})
	}
	inputs = make([][]*tensor.Tensor, Runs)
	for run := range inputs {
		for _, v := range main.inputs {
			inputs[run] = append(inputs[run], v.runs[run])
		}
	}
	return tflitetest.Encode(fields{0: 3, 1: w.codes, 2: graphs, 4: w.buffers}), inputs
}

type writer struct{ codes, buffers []fields }

type subgraph struct {
	*writer
	tensors, nodes []fields
	places         map[*Value]int
	inputs         []*Value
}

func (w *writer) subgraph() *subgraph { return &subgraph{writer: w, places: map[*Value]int{nil: -1}} }

func (s *subgraph) add(o *operator) {
	code, node := tflitetest.Operator(o.name, len(s.codes), o.options, s.indices(o.inputs), s.indices(o.outputs))
	node[8] = s.indices(o.intermediates)
	s.codes, s.nodes = append(s.codes, code), append(s.nodes, node)
}

// indices declares the tensors that are new.
func (s *subgraph) indices(values []*Value) (indices []int) {
	for _, v := range values {
		if _, isDeclared := s.places[v]; !isDeclared {
			s.places[v], s.tensors = len(s.tensors), append(s.tensors, s.declare(v))
		}
		indices = append(indices, s.places[v])
	}
	return indices
}

func (s *subgraph) declare(v *Value) fields {
	const resource = byte(13)
	table := tflitetest.Tensor(v.Name, v.Type, v.Shape, v.scales, v.zero)
	switch table[5] = v.isVariable; {
	case v.first != nil:
		table[1] = resource
	case v.data != nil:
		table[2], s.buffers = len(s.buffers), append(s.buffers, fields{0: v.data.Data})
	case v.runs != nil:
		s.inputs = append(s.inputs, v)
	}
	if len(v.scales) > 1 {
		table[4].(fields)[6] = v.axis
	}
	return table
}

// Join makes one model of several with different seeds.
func Join(models ...*Model) *Model {
	joined := &Model{}
	for _, m := range models {
		joined.operators, joined.Outputs = append(joined.operators, m.operators...), append(joined.Outputs, m.Outputs...)
	}
	return joined
}

// Open returns the model with the results of all operators as its outputs.
func (m *Model) Open() *Model {
	open := &Model{operators: m.operators}
	for _, o := range m.operators {
		if o.name != "VAR_HANDLE" {
			open.Outputs = append(open.Outputs, o.outputs...)
		}
	}
	return open
}

// Cut returns the open model with inputs in place of the results that its operators read. Those get the given data,
// which is the outputs of the open model in each run.
func (m *Model) Cut(results [][]*tensor.Tensor) *Model {
	cut := &Model{Outputs: m.Open().Outputs}
	for _, o := range m.operators {
		apart := *o
		apart.inputs = slices.Clone(o.inputs)
		for i, v := range o.inputs {
			if at := slices.Index(cut.Outputs, v); at >= 0 {
				input := *v
				input.Name = fmt.Sprint(v.Name, "_", len(cut.operators), "_", i)
				for _, run := range results {
					input.runs = append(input.runs, run[at])
				}
				apart.inputs[i] = &input
			}
		}
		cut.operators = append(cut.operators, &apart)
	}
	return cut
}

func (m *Model) String() string {
	var text strings.Builder
	for _, o := range m.operators {
		fmt.Fprintf(&text, "%v = %s%v %v\n", o.outputs, o.name, o.inputs, o.options)
	}
	return text.String()
}

func (v *Value) String() string {
	const mostShown = 8
	if v == nil {
		return "none"
	} else if v.data != nil && v.scales == nil && v.Shape.Size() <= mostShown {
		return fmt.Sprintf("%.7g", v.data.Floats())
	} else if v.scales != nil {
		return fmt.Sprintf("%s:%v%v*%.7g%+d", v.Name, v.Type, v.Shape, v.scales[0], v.zero)
	}
	return fmt.Sprintf("%s:%v%v", v.Name, v.Type, v.Shape)
}
