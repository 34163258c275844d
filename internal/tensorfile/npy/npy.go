// Package npy reads and writes NumPy's files: .npy arrays and .npz archives of them. Errors do not name the file.
package npy

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/smelt/smelt/tensor"
)

// typeCodes are NumPy's kind and size of each element type that it has.
var typeCodes = map[tensor.Type]string{
	tensor.Bool: "b1",
	tensor.Int8: "i1", tensor.Int16: "i2", tensor.Int32: "i4", tensor.Int64: "i8",
	tensor.Uint8: "u1", tensor.Uint16: "u2", tensor.Uint32: "u4", tensor.Uint64: "u8",
	tensor.Float16: "f2", tensor.Float32: "f4", tensor.Float64: "f8",
}

const useFolder = "use a folder of .pb files instead"

// Decode reads an .npy file of format version 1, 2 or 3. The tensor may share memory with data.
func Decode(data []byte) (*tensor.Tensor, error) {
	h, elements, err := decodeHeader(data)
	if err != nil {
		return nil, err
	}
	element, bigEndian, err := parseDescr(h.descr)
	if err != nil {
		return nil, err
	}
	if err := h.shape.Check(); err != nil {
		return nil, err
	}
	t, err := tensor.FromBytes(element, h.shape, slices.Clip(elements))
	if err != nil {
		return nil, fmt.Errorf("the file is truncated or damaged: %w; save it again", err)
	}
	if bigEndian {
		t.Data = slices.Clone(t.Data)
		for bytesOfOne := range slices.Chunk(t.Data, element.Bytes(1)) {
			slices.Reverse(bytesOfOne)
		}
	}
	if element == tensor.Bool {
		t.Data = slices.Clone(t.Data)
		for i, b := range t.Data {
			t.Data[i] = min(b, 1)
		}
	}
	if h.fortranOrder {
		order := tensor.RowMajor(len(h.shape))
		slices.Reverse(order)
		t = t.Select(tensor.Dense(h.shape, order))
	}
	return t, nil
}

func parseDescr(descr string) (element tensor.Type, bigEndian bool, err error) {
	code, bigEndian := strings.CutPrefix(descr, ">")
	if !bigEndian {
		code = strings.TrimLeft(code, "<|=")
	}
	for element, known := range typeCodes {
		if code == known {
			return element, bigEndian, nil
		}
	}
	switch strings.TrimRight(code, "0123456789") {
	case "O":
		err = errors.New("the array holds pickled Python objects, which are never loaded; save an array of numbers")
	case "U", "S":
		err = errors.New("the array holds strings; only numbers and booleans are supported")
	case "V":
		err = fmt.Errorf("the array's type %q is raw bytes, as NumPy saves bfloat16, float8 and int4; %s",
			descr, useFolder)
	default:
		err = fmt.Errorf("the array's type %.40q is not supported; convert it to a boolean, an integer or a float of "+
			"up to 64 bits", descr)
	}
	return 0, false, err
}

// Encode returns the .npy file of a tensor.
func Encode(t *tensor.Tensor) ([]byte, error) {
	code, ok := typeCodes[t.Type]
	if !ok {
		return nil, fmt.Errorf("NumPy's files cannot hold %v; %s", t.Type, useFolder)
	}
	if _, err := tensor.FromBytes(t.Type, t.Shape, t.Data); err != nil {
		return nil, err
	}
	byteOrder := "<"
	if t.Type.Bits() == 8 {
		byteOrder = "|"
	}
	extents := make([]string, len(t.Shape))
	for axis, extent := range t.Shape {
		extents[axis] = strconv.Itoa(extent)
	}
	tuple := strings.Join(extents, ", ")
	if len(extents) == 1 {
		tuple += ","
	}
	text := fmt.Sprintf("{'descr': '%s%s', 'fortran_order': False, 'shape': (%s), }", byteOrder, code, tuple)
	return bytes.Join([][]byte{encodeHeader(text), t.Data}, nil), nil
}
