package parser

import (
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// defineVariables adds an input to the graph for each variable, after those of the ports.
func (s *scope) defineVariables() {
	for _, v := range s.file.Variables {
		s.define(v.Name, tensorValue(s.Input(v.Name, v.Type.Element, s.inputShape(v.ValueInfo, nil))))
	}
}

// closeVariables fills Model.Variables, and returns their new values.
func (s *scope) closeVariables() (next []*layers.Value) {
	for _, v := range s.file.Variables {
		all := s.plain([]*value{s.lookUp(v.Name), s.lookUp(v.Initial), s.lookUp(v.Next)}, "a variable")
		old, initial := all[0], all[1]
		if !initial.IsConstant() {
			s.Failf("the initial value of variable %q is not constant", v.Name)
		}
		for _, given := range all[1:] {
			if !sameShape(old, given) || given.IsDynamic() {
				s.Failf("variable %q is %s, but is assigned %s", v.Name, old.Describe(), given.Describe())
			}
		}
		s.Variables, next = append(s.Variables, ports.Variable{Name: v.Name, Initial: s.Data(initial)}), append(next, all[2])
	}
	return next
}

// AfterReset returns the graph's inputs in the first run: those of the ports, and the variables.
func (m *Model) AfterReset(inputs []*tensor.Tensor) []*tensor.Tensor {
	inputs = slices.Clone(inputs)
	for _, v := range m.Variables {
		inputs = append(inputs, v.Initial)
	}
	return inputs
}
