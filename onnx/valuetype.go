package onnx

import (
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// foreignElements are ONNX's element types that package tensor lacks.
var foreignElements = map[int32]string{8: "string", 14: "complex64", 15: "complex128"}

func foreignElementName(element int32) string {
	if name, ok := foreignElements[element]; ok {
		return name
	}
	return fmt.Sprintf("element type %d", element)
}

// decodeInput also checks the declared shape, which for other values is only a hint.
func decodeInput(v *valueInfoProto) (ValueInfo, error) {
	info := ValueInfo{v.Name, decodeType(v.Type), v.XXX_unrecognized}
	var least tensor.Shape
	for _, dim := range orZero(info.Type).Dims {
		least = append(least, max(dim.Value, 1))
	}
	if err := least.Check(); err != nil {
		return ValueInfo{}, fmt.Errorf("input %q: %w; export the model for a smaller input", v.Name, err)
	}
	return info, nil
}

func decodeValueInfos(list []*valueInfoProto) []ValueInfo {
	var infos []ValueInfo
	for _, v := range list {
		infos = append(infos, ValueInfo{v.Name, decodeType(v.Type), v.XXX_unrecognized})
	}
	return infos
}

func decodeType(message *typeProto) *ValueType {
	t := orZero(message)
	if t == (typeProto{}) {
		return nil
	}
	result := &ValueType{Denotation: orZero(t.Denotation)}
	if t.Optional != nil {
		result.Optional, t = true, orZero(t.Optional.Element)
	}
	if t.Sequence != nil {
		result.Sequence, t = true, orZero(t.Sequence.Element)
	}
	switch {
	case t.Tensor != nil:
		result.setTensor(t.Tensor)
	case t.Sequence != nil:
		result.Unsupported = "nested sequence"
	case t.Optional != nil:
		result.Unsupported = "nested optional"
	case t.Map != nil:
		result.Unsupported = "map"
	case t.SparseTensor != nil:
		result.Unsupported = "sparse tensor"
	case t.Opaque != nil:
		result.Unsupported = "opaque"
	}
	if result.Unsupported != "" && t.Tensor == nil {
		result.Unread = keep(message)
	}
	return result
}

func (v *ValueType) setTensor(t *tensorTypeProto) {
	if element := tensor.Type(t.Element); element == 0 || element.IsValid() {
		v.Element = element
	} else {
		v.Unsupported = foreignElementName(t.Element)
	}
	v.HasShape = t.Shape != nil
	for _, dim := range orZero(t.Shape).Dims {
		if dim.Value != nil && *dim.Value >= 0 {
			v.Dims = append(v.Dims, Dim{int(*dim.Value), "", orZero(dim.Denotation)})
		} else {
			v.Dims = append(v.Dims, Dim{-1, orZero(dim.Param), orZero(dim.Denotation)})
		}
	}
}

func encodeValueInfo(v ValueInfo) (*valueInfoProto, error) {
	t, err := encodeType(v.Type)
	if err != nil {
		return nil, fmt.Errorf("value %q: %w", v.Name, err)
	}
	return &valueInfoProto{v.Name, t, v.Unread}, nil
}

func encodeType(v *ValueType) (*typeProto, error) {
	if v == nil {
		return nil, nil
	}
	if v.Unread != nil {
		return restore(v.Unread, &typeProto{})
	}
	t := &typeProto{Tensor: &tensorTypeProto{Element: int32(v.Element)}}
	if v.Unsupported != "" {
		t.Tensor.Element = 0
		for element, name := range foreignElements {
			if name == v.Unsupported {
				t.Tensor.Element = element
			}
		}
		if t.Tensor.Element == 0 {
			return nil, fmt.Errorf("a type with a %s in it cannot be written", v.Unsupported)
		}
	}
	if v.HasShape || len(v.Dims) > 0 {
		t.Tensor.Shape = &shapeProto{}
	}
	for _, dim := range v.Dims {
		encoded := &dimProto{Param: unlessEmpty(dim.Param), Denotation: unlessEmpty(dim.Denotation)}
		if dim.Value >= 0 && dim.Param == "" {
			encoded.Value = new(int64(dim.Value))
		}
		t.Tensor.Shape.Dims = append(t.Tensor.Shape.Dims, encoded)
	}
	if v.Sequence {
		t = &typeProto{Sequence: &elementTypeProto{t}}
	}
	if v.Optional {
		t = &typeProto{Optional: &elementTypeProto{t}}
	}
	t.Denotation = unlessEmpty(v.Denotation)
	return t, nil
}
