package onnx

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// DecodeData decodes the value of an input or output: an OptionalProto if c.Optional, else a SequenceProto if
// c.Sequence, else a TensorProto or the maps of a ZipMap. The file, not c, says whether an optional is absent.
func DecodeData(data []byte, c ports.Container) (ports.Data, error) {
	value := ports.Data{Container: ports.Container{Sequence: c.Sequence, Optional: c.Optional}}
	var tensors []*tensorProto
	var err error
	switch {
	case c.Optional:
		var o optionalProto
		if err = unmarshal(data, &o); err == nil {
			value.Name, value.Absent = orZero(o.Name), o.Tensor == nil && o.Sequence == nil
			tensors, err = o.content(c.Sequence)
		}
	case c.Sequence:
		var s sequenceProto
		if err = unmarshal(data, &s); err == nil {
			value.Name = orZero(s.Name)
			tensors, err = s.content()
		}
	default:
		if scores, ok := decodeScoreMaps(data); ok {
			return scores, nil
		}
		var t tensorProto
		if err = unmarshal(data, &t); err == nil && t.Element == 0 {
			err = recognise(data, "tensor")
		}
		value.Name, tensors = orZero(t.Name), []*tensorProto{&t}
		if err == nil && c.Labels && t.Element == stringElement {
			labels, err := t.strings()
			if err == nil {
				value.Tensors, value.Names = []*tensor.Tensor{labels.Indices}, labels.Names
			}
			return value, err
		}
	}
	if err != nil {
		return ports.Data{}, err
	}
	if value.Tensors, err = convertAll(tensors, new(decoder).tensor); err != nil {
		return ports.Data{}, err
	}
	return value, nil
}

func (s *sequenceProto) content() ([]*tensorProto, error) {
	if s.Holds != holdsTensor && s.Holds != holdsUndefined || s.XXX_unrecognized != nil {
		return nil, errors.New("the file is not a sequence of tensors, the only kind of sequence that is supported")
	}
	return s.Tensors, nil
}

func (o *optionalProto) content(sequence bool) ([]*tensorProto, error) {
	switch {
	case o.Holds != holdsUndefined && o.Holds != holdsTensor && o.Holds != holdsSequence, o.XXX_unrecognized != nil:
		return nil, errors.New("the file is not an optional tensor or sequence, the only optionals that are supported")
	case sequence && o.Tensor != nil:
		return nil, errors.New("the optional holds a tensor, but the model wants a sequence")
	case !sequence && o.Sequence != nil:
		return nil, errors.New("the optional holds a sequence, but the model wants a tensor")
	case o.Sequence != nil:
		return o.Sequence.content()
	case o.Tensor != nil:
		return []*tensorProto{o.Tensor}, nil
	}
	return nil, nil
}

// EncodeData is the inverse of DecodeData.
func EncodeData(value ports.Data) ([]byte, error) {
	tensors, err := convertAll(value.Tensors, func(t *tensor.Tensor) (*tensorProto, error) {
		return encodeTensor("", t)
	})
	absent := value.Optional && value.Absent
	if absent && len(tensors) != 0 || !absent && !value.Sequence && len(tensors) != 1 {
		err = cmp.Or(err, fmt.Errorf("it cannot hold %d tensors", len(tensors)))
	}
	if err != nil {
		return nil, fmt.Errorf("value %q: %w", value.Name, err)
	}
	name := unlessEmpty(value.Name)
	switch {
	case absent && value.Sequence:
		return marshal(&optionalProto{Name: name, Holds: holdsSequence})
	case absent:
		return marshal(&optionalProto{Name: name, Holds: holdsTensor})
	case value.Optional && value.Sequence:
		sequence := &sequenceProto{Holds: holdsTensor, Tensors: tensors}
		return marshal(&optionalProto{Name: name, Holds: holdsSequence, Sequence: sequence})
	case value.Optional:
		return marshal(&optionalProto{Name: name, Holds: holdsTensor, Tensor: tensors[0]})
	case value.Sequence:
		return marshal(&sequenceProto{Name: name, Holds: holdsTensor, Tensors: tensors})
	}
	tensors[0].Name = name
	return marshal(tensors[0])
}
