package onnx

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// maxDensifiedBytes bounds the dense size of all of a file's sparse tensors, which the file's own size does not.
const maxDensifiedBytes = 512 << 20

var errUnsupportedElement = errors.New("only numbers and booleans are supported")

func (d *decoder) tensor(t *tensorProto) (*tensor.Tensor, error) {
	element := tensor.Type(t.Element)
	switch {
	case element <= 0:
		return nil, errors.New("it has no element type; export it again")
	case !element.IsValid():
		return nil, fmt.Errorf("it is a tensor of %s; %w", foreignElementName(t.Element), errUnsupportedElement)
	case t.Segment != nil:
		return nil, errors.New("it is stored in segments, which are not supported; save it whole, or as external data")
	}
	shape, err := decodeShape(t.Dims)
	if err != nil {
		return nil, err
	}
	var data []byte
	switch raw := orZero(t.RawData).bytes; {
	case orZero(t.Location) == locationExternal:
		data, err = d.sideFiles.read(t.ExternalData, element.Bytes(shape.Size()))
	case len(raw) > 0:
		data = raw
	default:
		data, err = typedData(t, shape)
	}
	if err != nil {
		return nil, err
	}
	result, err := tensor.FromBytes(element, shape, data)
	if err != nil {
		return nil, fmt.Errorf("%w; the file is damaged, so export it again", err)
	}
	return canonical(result), nil
}

func decodeShape(dims []int64) (tensor.Shape, error) {
	shape := make(tensor.Shape, len(dims))
	for axis, extent := range dims {
		shape[axis] = int(extent)
	}
	return shape, shape.Check()
}

// canonical gives equal tensors equal bytes: true is 1, and the spare bits after packed elements are 0.
func canonical(t *tensor.Tensor) *tensor.Tensor {
	if t.Type == tensor.Bool && slices.ContainsFunc(t.Data, func(b byte) bool { return b > 1 }) {
		t.Data = slices.Clone(t.Data)
		for i, b := range t.Data {
			t.Data[i] = min(b, 1)
		}
	}
	if used, last := t.Size()*t.Type.Bits()%8, len(t.Data)-1; used != 0 && t.Data[last]>>used != 0 {
		t.Data = slices.Clone(t.Data)
		t.Data[last] &= 1<<used - 1
	}
	return t
}

func (d *decoder) sparseTensor(s *sparseTensorProto) (*tensor.Tensor, error) {
	values, err := required(s.Values, d.tensor)
	if err != nil {
		return nil, err
	}
	shape, err := decodeShape(s.Dims)
	if err != nil {
		return nil, err
	}
	if d.densifiedBytes += values.Type.Bytes(shape.Size()); d.densifiedBytes > maxDensifiedBytes {
		return nil, fmt.Errorf("sparse %v%v is too large: the limit for all sparse tensors is %d MB once dense; "+
			"save them dense, as external data", values.Type, shape, maxDensifiedBytes>>20)
	}
	dense := tensor.New(values.Type, shape)
	if values.Size() == 0 {
		return dense, nil
	}
	indices, err := required(s.Indices, d.tensor)
	if err != nil {
		return nil, fmt.Errorf("sparse indices: %w", err)
	}
	// Each value has either one row-major position or an index on every axis.
	extents := shape
	if len(indices.Shape) == 1 {
		extents = tensor.Shape{shape.Size()}
	}
	if !indices.Type.IsInteger() || indices.Size() != values.Size()*len(extents) {
		return nil, fmt.Errorf("indices %v do not place %d values in shape %v", indices, values.Size(), shape)
	}
	for i := range values.Size() {
		position := 0
		for axis, extent := range extents {
			index := indices.Int(i*len(extents) + axis)
			if index < 0 || index >= int64(extent) {
				return nil, fmt.Errorf("sparse index %d lies outside shape %v", index, shape)
			}
			position = position*extent + int(index)
		}
		dense.Set(position, values.At(i))
	}
	return dense, nil
}

func encodeTensor(name string, t *tensor.Tensor) (*tensorProto, error) {
	if t == nil {
		return nil, errors.New("it has no tensor")
	}
	if _, err := tensor.FromBytes(t.Type, t.Shape, t.Data); err != nil {
		return nil, err
	}
	encoded := &tensorProto{Name: unlessEmpty(name), Element: int32(t.Type), RawData: &sharedBytes{t.Data}}
	for _, extent := range t.Shape {
		encoded.Dims = append(encoded.Dims, int64(extent))
	}
	return encoded, nil
}
