package onnx

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gogo/protobuf/proto"

	"github.com/smelt/smelt/tensor"
)

// typedField is one of the lists of numbers in which a tensor may lie in place of raw_data.
type typedField struct {
	name     string
	number   uint64
	wireType int
}

// typedField picks the list that ONNX assigns to the element type. The narrow floats lie in int32_data as bit patterns,
// and elements narrower than a byte as packed bytes.
func (t *tensorProto) typedField() typedField {
	switch tensor.Type(t.Element) {
	case tensor.Float32:
		return typedField{"float_data", 4, proto.WireFixed32}
	case tensor.Float64:
		return typedField{"double_data", 10, proto.WireFixed64}
	case tensor.Int64:
		return typedField{"int64_data", 7, proto.WireVarint}
	case tensor.Uint32, tensor.Uint64:
		return typedField{"uint64_data", 11, proto.WireVarint}
	}
	return typedField{"int32_data", 5, proto.WireVarint}
}

// typedData converts a tensor's list of numbers to raw data. Floats already are that.
func typedData(t *tensorProto, shape tensor.Shape) ([]byte, error) {
	element, field := tensor.Type(t.Element), t.typedField()
	data, err := field.gather(t.XXX_unrecognized)
	if err == nil && field.wireType == proto.WireVarint {
		data, err = decodeVarints(data, element, shape)
	}
	if width, size := element.Bytes(1), element.Bytes(shape.Size()); err == nil && len(data) != size {
		err = fmt.Errorf("%v%v needs %d values, but has %d", element, shape, size/width, len(data)/width)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; the file is damaged, so export it again", field.name, err)
	}
	return slices.Clip(data), nil
}

// withoutTypedData returns a tensor's undeclared fields other than its lists of numbers and strings.
func withoutTypedData(fields []byte) Unread {
	var kept Unread
	for len(fields) > 0 {
		key, n := proto.DecodeVarint(fields)
		_, rest, err := splitValue(fields[n:], int(key&7))
		if err != nil {
			break
		}
		if number := key >> 3; number > 11 {
			kept = append(kept, fields[:len(fields)-len(rest)]...)
		}
		fields = rest
	}
	return kept
}

// gather returns the field's encoded numbers back to back. Protobuf lets a writer pack them into any number of runs,
// or give each a key of its own.
func (f typedField) gather(fields []byte) ([]byte, error) {
	var numbers []byte
	for len(fields) > 0 {
		key, n := proto.DecodeVarint(fields)
		wireType := int(key & 7)
		content, rest, err := splitValue(fields[n:], wireType)
		switch fields = rest; {
		case err != nil:
			return nil, err
		case key>>3 != f.number:
		case wireType != f.wireType && wireType != proto.WireBytes:
			return nil, errMalformed
		case numbers == nil:
			numbers = slices.Clip(content)
		default:
			numbers = append(numbers, content...)
		}
	}
	return numbers, nil
}

func decodeVarints(packed []byte, element tensor.Type, shape tensor.Shape) ([]byte, error) {
	width := element.Bytes(1)
	data := make([]byte, 0, min(element.Bytes(shape.Size()), len(packed)*width)+8)
	for len(packed) > 0 {
		bits, n := binary.Uvarint(packed)
		if n <= 0 {
			return nil, errMalformed
		}
		value := int64(bits)
		switch {
		case element == tensor.Bool:
			value = int64(min(bits, 1))
		case width < 4:
			value = int64(int32(value)) // some writers do not extend the sign to 64 bits
		}
		// Writers differ on whether a bit pattern is signed, so either reading may fit.
		if width < 8 && (value >= 1<<(8*width) || value < -1<<(8*width-1)) {
			return nil, fmt.Errorf("the value %d does not fit %v", value, element)
		}
		data, packed = binary.LittleEndian.AppendUint64(data, uint64(value))[:len(data)+width], packed[n:]
	}
	return data, nil
}
