package parser

import (
	"fmt"
	"maps"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// Inputs gives the name and container of each input that a caller supplies.
func Inputs(file *onnx.Model) []ports.Port { return declaredPorts(suppliedInputs(file.Graph)) }

// Outputs gives the name and container of each output.
func Outputs(file *onnx.Model) []ports.Port {
	declared := declaredPorts(file.Graph.Outputs)
	for i, output := range file.Graph.Outputs {
		declared[i].Labels = output.Type != nil && output.Type.Unsupported == "string"
	}
	return declared
}

// suppliedInputs leaves out the weights, which old models list among their inputs.
func suppliedInputs(g *onnx.Graph) []onnx.ValueInfo {
	initialized := map[string]bool{}
	for _, initializer := range g.Initializers {
		initialized[initializer.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(g.Inputs), func(v onnx.ValueInfo) bool { return initialized[v.Name] })
}

// declaredPorts takes a sequence of maps, which only a ZipMap makes, for the tensor that it wraps.
func declaredPorts(values []onnx.ValueInfo) []ports.Port {
	declared := make([]ports.Port, len(values))
	for i, v := range values {
		if declared[i].Name = v.Name; v.Type != nil && v.Type.Unsupported != "map" {
			declared[i].Container = ports.Container{Sequence: v.Type.Sequence, Optional: v.Type.Optional}
		}
	}
	return declared
}

func (s *scope) defineInputs() {
	inputs := suppliedInputs(s.file.Graph)
	if s.Sample != nil && len(s.Sample) != len(inputs) {
		s.Failf("the model has %d inputs, but the data has %d", len(inputs), len(s.Sample))
	}
	s.findBounds()
	s.checkConsts()
	s.checkTypes()
	defer s.noteGuessedTypes()
	maps.Copy(s.dims, s.Dims)
	s.settleCapacity(inputs)
	for i, input := range inputs {
		var given *ports.Data
		if data := s.Consts[input.Name]; data != nil {
			given = &ports.Data{Tensors: []*tensor.Tensor{data}}
		} else if s.Sample != nil && !s.Sample[i].IsMissing() {
			given = &s.Sample[i]
		}
		if err := layers.Try(func() { s.defineInput(input, given) }); err != nil {
			s.Failf("input %q: %w", input.Name, err)
		}
	}
}

// checkConsts refuses a constant that the model does not have, which is most likely a misspelling.
func (s *scope) checkConsts() {
	g := s.file.Graph
	for _, name := range slices.Sorted(maps.Keys(s.Consts)) {
		if !slices.ContainsFunc(g.Inputs, func(v onnx.ValueInfo) bool { return v.Name == name }) {
			s.Failf("the model has no input %q for --const; smelt inspect lists its inputs", name)
		}
	}
}

// dimName is the name by which --dim fixes an axis. One that the model leaves unnamed is TENSOR:AXIS.
func dimName(v onnx.ValueInfo, axis int) string {
	if name := v.Type.Dims[axis].Param; name != "" && name != "?" {
		return name
	}
	return fmt.Sprintf("%s:%d", v.Name, axis)
}

func (s *scope) defineInput(input onnx.ValueInfo, given *ports.Data) {
	t := input.Type
	switch {
	case t == nil:
		s.Failf("it has no type; export the model with typed inputs")
	case t.Unsupported != "":
		s.Failf("its type, %s, is not supported; Smelt takes numeric tensors, and sequences and optionals of them", t.Unsupported)
	case t.Sequence && given == nil:
		s.Failf("it is a sequence, whose length only data can give; use smelt run or test, or export it as separate inputs")
	}
	port := ports.Port{Name: input.Name, Container: ports.Container{Sequence: t.Sequence, Optional: t.Optional}}
	tensors := []*tensor.Tensor{nil}
	if given != nil {
		tensors, port.Absent = given.Tensors, given.Absent
	}
	v := &value{Container: port.Container, element: t.Element}
	for _, data := range tensors {
		x := s.Input(input.Name, s.inputType(input, data), s.inputShape(input, data))
		if !x.Type.IsValid() {
			s.Failf("it has no element type; export the model with typed inputs")
		}
		s.inputNames[x] = input.Name
		port.Slots = append(port.Slots, ports.Slot{Type: x.Type, Shape: x.Shape})
		if s.Consts[input.Name] != nil || slices.Contains(s.Frozen, input.Name) {
			if data.Type != x.Type || !data.Shape.Equal(x.Shape) {
				s.Failf("it is %s, but its value is %v", x.Describe(), data)
			}
			x = layers.NewLiteral(data)
		}
		v.tensors = append(v.tensors, x)
	}
	if v.Container == (ports.Container{}) && len(v.tensors) == 1 {
		port.Retyped = v.tensors[0].Type != t.Element
		v = s.inputValue(v.tensors[0], t.Element)
	}
	s.Inputs = append(s.Inputs, port)
	s.define(input.Name, v)
}

// inputShape settles the symbolic dimensions of an input: by a flag, else by the data, else, for a batch, as 1.
func (s *scope) inputShape(input onnx.ValueInfo, data *tensor.Tensor) tensor.Shape {
	t := input.Type
	switch {
	case data != nil && (!t.HasShape || t.Sequence):
		return data.Shape
	case !t.HasShape:
		s.Failf("the model does not give its shape; export it with one, or use smelt run with data")
	case data != nil && len(data.Shape) != len(t.Dims):
		s.Failf("it has %d axes, but the data is %v", len(t.Dims), data)
	}
	shape := make(tensor.Shape, len(t.Dims))
	for axis, dim := range t.Dims {
		if shape[axis] = dim.Value; dim.Value >= 0 {
			continue
		}
		if axis == s.growingAxis(input.Name) {
			shape[axis] = s.present.Bound
			continue
		}
		name := dimName(input, axis)
		extent, settled := s.dims[name]
		switch _, flagged := s.Dims[name]; {
		case data != nil && !flagged:
			extent = data.Shape[axis]
		case settled:
		case axis == 0:
			extent, s.batch = 1, name
			s.notef("the batch dimension %q is taken as 1; --dim %s=N sets another", name, name)
		default:
			s.Failf("its dimension %q is symbolic; give it a size with --dim %s=N", name, name)
		}
		shape[axis], s.dims[name] = extent, extent
	}
	return shape
}

// finish ends the main graph with its outputs.
func (s *scope) finish() {
	if len(s.file.Graph.Outputs) == 0 {
		s.Failf("the graph has no outputs; export it again with at least one")
	}
	var outputs []*layers.Value
	for _, output := range s.file.Graph.Outputs {
		v := s.lookUp(output.Name)
		if v == nil {
			s.Failf("output %q is not defined by any node, input or initializer", output.Name)
		}
		s.Check(v.err)
		s.refuseStacked(v, output.Name)
		port := ports.Port{Name: output.Name, Container: v.Container, Retyped: v.exact != nil, Names: v.names}
		if v.names != nil {
			s.notef("output %q gives each class label as its index in a list of %d names, which is in the header",
				output.Name, len(v.names))
		}
		tensors := s.outputTensors(v, output)
		for _, y := range tensors {
			port.Slots = append(port.Slots, ports.Slot{Type: y.Type, Shape: y.Shape, Dynamic: y.IsDynamic()})
		}
		s.Outputs, outputs = append(s.Outputs, port), append(outputs, tensors...)
	}
	outputs = append(s.closeCaches(outputs), s.closeVariables()...)
	if s.AllTensors {
		outputs = append(outputs, s.namedTensors()...)
	}
	s.Graph = s.Finish(outputs...)
	s.describeQuantization()
}

// namedTensors fills Model.Tensors, and lists them.
func (s *scope) namedTensors() []*layers.Value {
	s.Tensors = map[string]*layers.Value{}
	for name, v := range s.values {
		if len(v.tensors) == 1 && v.Container == (ports.Container{}) {
			s.Tensors[name] = v.tensors[0]
		}
	}
	return slices.Collect(maps.Values(s.Tensors))
}

// describeQuantization finds the scale and zero point of each quantised input and output.
func (s *scope) describeQuantization() {
	conversions := map[*layers.Value]*layers.Layer{}
	for _, l := range s.Graph.Layers {
		switch l.Op.(type) {
		case layers.Dequantize:
			conversions[l.Inputs[0].Root()] = l
		case layers.Quantize:
			conversions[l.Outputs[0]] = l
		}
	}
	describe := func(described []ports.Port, values []*layers.Value) {
		for _, port := range described {
			for i := range port.Slots {
				l := conversions[values[i].Root()]
				if l == nil || !l.Inputs[2].Type.IsInteger() || l.Inputs[1].Rank() > 0 ||
					!l.Inputs[1].IsConstant() || !l.Inputs[2].IsConstant() {
					continue
				}
				if scale := s.Data(l.Inputs[1]).Float(0); scale > 0 && scale <= tensor.Float32.MaxFinite() {
					port.Slots[i].Scale, port.Slots[i].ZeroPoint = float32(scale), int(s.Data(l.Inputs[2]).Int(0))
				}
			}
			values = values[len(port.Slots):]
		}
	}
	describe(s.Inputs, s.Graph.Inputs)
	describe(s.Outputs, s.Graph.Outputs)
	declareQuantization(s.Inputs, suppliedInputs(s.file.Graph))
	declareQuantization(s.Outputs, s.file.Graph.Outputs)
}

func declareQuantization(described []ports.Port, declared []onnx.ValueInfo) {
	for i, v := range declared {
		if v.Type != nil && v.Type.Scale > 0 {
			described[i].Slots[0].Scale, described[i].Slots[0].ZeroPoint = v.Type.Scale, v.Type.ZeroPoint
		}
	}
}
