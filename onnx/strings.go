package onnx

import (
	"errors"
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// Strings is a tensor of strings, as indices into a list of the distinct ones. That is how Smelt holds class labels.
type Strings struct {
	Indices *tensor.Tensor
	Names   []string
}

// IndexStrings numbers the distinct strings in the order in which they first occur.
func IndexStrings(texts []string) *Strings {
	s, places := &Strings{Indices: tensor.New(tensor.Int64, tensor.Shape{len(texts)}), Names: []string{}}, map[string]int{}
	for i, text := range texts {
		if _, seen := places[text]; !seen {
			places[text], s.Names = len(s.Names), append(s.Names, text)
		}
		s.Indices.SetInt(i, int64(places[text]))
	}
	return s
}

// stringsProto is the part of a TensorProto that holds strings.
type stringsProto struct {
	Texts []string `protobuf:"bytes,6,rep"`
}

func (s *stringsProto) Reset()       { *s = stringsProto{} }
func (*stringsProto) String() string { return "tensor" }
func (*stringsProto) ProtoMessage()  {}

const stringElement = 8

// strings decodes a tensor of strings, and gives nil for any other.
func (t *tensorProto) strings() (*Strings, error) {
	if t.Element != stringElement {
		return nil, nil
	}
	var data stringsProto
	shape, err := decodeShape(t.Dims)
	if err = errors.Join(err, unmarshal(t.XXX_unrecognized, &data)); err != nil {
		return nil, err
	}
	if len(data.Texts) != shape.Size() {
		return nil, fmt.Errorf("a tensor of shape %v has %d strings; the file is damaged", shape, len(data.Texts))
	}
	s := IndexStrings(data.Texts)
	s.Indices = s.Indices.Reshaped(shape)
	return s, nil
}
