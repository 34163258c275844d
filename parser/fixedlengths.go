package parser

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// EvaluateWithFixedLengths computes the outputs of one run without any run-time length: it parses the file again with
// the inputs as constants, so that each tensor has just the shape that it has in that run. Caches come out as long as
// they are filled, and their counter is left out.
func (m *Model) EvaluateWithFixedLengths(inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	source := m.source
	switch {
	case source == nil || source.lenient:
		return nil, errors.New("in Deeploy's dialect, constants are not read as inputs are")
	case len(m.Variables) > 0:
		return nil, errors.New("the model has variables")
	case len(source.filled) > 0:
		return nil, errors.New("a GroupQueryAttention that keeps its caches has no equal without states")
	}
	o := Options{Consts: source.Consts, Custom: source.Custom, Sample: []ports.Data{}}
	var names []string
	rest := inputs
	for i, port := range m.Inputs {
		data := ports.Data{Name: port.Name, Container: port.Container, Tensors: slices.Clone(rest[:len(port.Slots)])}
		switch rest = rest[len(port.Slots):]; {
		case port.Role == ports.Counter:
			continue
		case slices.Contains(m.Frozen, port.Name):
			data = source.Sample[i]
		case port.Role != 0:
			filled := int(inputs[len(inputs)-1].Int(0))
			if port.Role == ports.Mask {
				filled += source.step
			}
			data.Tensors[0] = port.Filled(data.Tensors[0], filled)
		}
		o.Sample, names = append(o.Sample, data), append(names, port.Name)
	}
	p := newParser(source.file, source.functions, o, growth{}, names)
	if err := layers.Try(p.parse); err != nil {
		return nil, err
	}
	outputs := make([]*tensor.Tensor, len(p.Graph.Outputs))
	for i, v := range p.Graph.Outputs {
		var err error
		if outputs[i], err = v.Evaluate(); err != nil {
			return nil, err
		}
	}
	for i, port := range m.Outputs {
		if port.Requantize == nil {
			continue
		}
		var err error
		at := ports.FirstSlot(m.Outputs, i)
		if outputs[at], err = port.Requantize(outputs[at]); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
