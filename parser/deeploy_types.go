package parser

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// checkTypes refuses a --type that names no input, or a type that the dialect does not have.
func (s *scope) checkTypes() {
	inputs := suppliedInputs(s.file.Graph)
	for _, name := range slices.Sorted(maps.Keys(s.Types)) {
		i := slices.IndexFunc(inputs, func(v onnx.ValueInfo) bool { return v.Name == name })
		switch t := s.Types[name]; {
		case i < 0:
			s.Failf("the model has no input %q for --type; smelt inspect lists its inputs", name)
		case inputs[i].Type == nil || inputs[i].Type.Sequence || inputs[i].Type.Optional || s.Consts[name] != nil:
			s.Failf("input %q cannot take --type, which is for tensors that are written at run time", name)
		case !slices.Contains(integerTypes, t) && (!t.IsFloat() || t.Bits() < 16):
			s.Failf("input %q cannot be %v; give --type an integer of 8 bits or more, or a float of 16 or more", name, t)
		}
	}
}

// inputType is the type in which the caller writes an input: as a flag says, else as the data shows, else as declared.
func (s *scope) inputType(input onnx.ValueInfo, data *tensor.Tensor) tensor.Type {
	declared := input.Type.Element
	if t, given := s.Types[input.Name]; given {
		return t
	}
	open := declared == tensor.Float32 && (s.certain || s.DeeployCase) || declared == tensor.Int32 && s.certain
	if !open || data == nil || input.Type.Sequence || input.Type.Optional ||
		s.Consts[input.Name] != nil || slices.Contains(s.Frozen, input.Name) {
		return declared
	}
	b, ok := boundsOf(data)
	if !ok || data.Type.IsFloat() && data.Size() > 0 && b == (bounds{}) {
		return declared
	}
	t := b.storage()
	s.guessed = append(s.guessed, fmt.Sprintf("%s=%v", input.Name, t))
	return t
}

// noteGuessedTypes tells which types came from the data.
func (s *scope) noteGuessedTypes() {
	const mostShown = 4
	if len(s.guessed) == 0 {
		return
	}
	s.notef("input types are taken from the data, and may be too narrow for other data: %s; --type INPUT=TYPE sets one",
		mistake.List(s.guessed, mostShown))
}

// inputValue is what the model's nodes see of a tensor that is one of its inputs.
func (s *scope) inputValue(x *layers.Value, declared tensor.Type) *value {
	if slices.Contains(integerTypes, x.Type) && !x.IsConstant() && (s.certain || x.Type != declared) {
		return s.exactValue(&exact{Value: x, bounds: limits(x.Type)}, declared)
	}
	return tensorValue(s.Cast(x, declared))
}

// outputTensors are the tensors that the caller reads. Integers stay integers, whatever the model declares.
func (s *scope) outputTensors(v *value, output onnx.ValueInfo) []*layers.Value {
	if v.exact == nil {
		return v.tensors
	}
	if t := output.Type; t != nil && t.Element == tensor.Int32 && v.exact.Type.Bits() > 8 && v.exact.fit(t.Element) {
		return []*layers.Value{s.Cast(v.exact.Value, t.Element)}
	}
	return []*layers.Value{v.exact.Value}
}

// failForFloats refuses an operand of an integer operator, and names the inputs whose types would put it right.
func (n *node) failForFloats(i int) {
	var flags []string
	seen := map[*layers.Value]bool{}
	for pending := []*layers.Value{n.in(i)}; len(pending) > 0; pending = pending[1:] {
		switch v := pending[0]; {
		case seen[v] || v.IsConstant() || !v.Type.IsFloat():
		case v.Producer != nil:
			seen[v], pending = true, append(pending, v.Producer.Inputs...)
		default:
			name, isInput := n.inputNames[v]
			if _, given := n.Types[name]; isInput && !given {
				seen[v], flags = true, append(flags, "--type "+name+"=int8")
			}
		}
	}
	if len(flags) == 0 {
		n.Failf("it takes integers, but %q holds floats; round them and add a Cast", n.proto.Inputs[i])
	}
	n.Failf("it takes integers, but the model does not say which %q holds; add %s, or another integer type",
		n.proto.Inputs[i], strings.Join(flags, " "))
}
