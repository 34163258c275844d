// Package safetensors reads and writes .safetensors files: the length of a JSON header in 8 bytes, the header, and the
// tensors' little-endian data, without gaps.
package safetensors

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

const (
	lengthBytes = 8
	// maxHeaderBytes is enough for some 100,000 tensors.
	maxHeaderBytes = 16 << 20
	metadataKey    = "__metadata__"
	useFolder      = "write a folder of .pb files instead"
)

var types = map[string]tensor.Type{
	"BOOL": tensor.Bool, "I8": tensor.Int8, "I16": tensor.Int16, "I32": tensor.Int32, "I64": tensor.Int64,
	"U8": tensor.Uint8, "U16": tensor.Uint16, "U32": tensor.Uint32, "U64": tensor.Uint64,
	"F16": tensor.Float16, "BF16": tensor.BFloat16, "F32": tensor.Float32, "F64": tensor.Float64,
	"F8_E4M3": tensor.Float8E4M3FN, "F8_E5M2": tensor.Float8E5M2, "F8_E8M0": tensor.Float8E8M0,
	"F8_E4M3FNUZ": tensor.Float8E4M3FNUZ, "F8_E5M2FNUZ": tensor.Float8E5M2FNUZ,
}

// entry describes one tensor in the header.
type entry struct {
	name    string
	Type    string       `json:"dtype"`
	Shape   tensor.Shape `json:"shape"`
	Offsets []int        `json:"data_offsets"`
}

// Decode returns a file's tensors in the order of their data. They share memory with the file's bytes.
func Decode(file []byte) ([]ports.Data, error) {
	if len(file) <= lengthBytes || file[lengthBytes] != '{' {
		return nil, errors.New("it is not a .safetensors file; save it again with the safetensors library")
	}
	length, rest := binary.LittleEndian.Uint64(file), file[lengthBytes:]
	if length > uint64(len(rest)) {
		return nil, damaged(fmt.Errorf("its header claims %d bytes", length))
	} else if length > maxHeaderBytes {
		return nil, fmt.Errorf("its header is too large: the limit is %d MB; save fewer tensors", maxHeaderBytes>>20)
	}
	entries, err := decodeHeader(rest[:length])
	if err != nil {
		return nil, damaged(fmt.Errorf("its header: %w", err))
	}
	data, end := rest[length:], 0
	values := make([]ports.Data, len(entries))
	for i, e := range entries {
		t, err := e.read(data, end)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.name, err)
		}
		values[i], end = ports.Data{Name: e.name, Tensors: []*tensor.Tensor{t}}, e.Offsets[1]
	}
	if end != len(data) {
		return nil, damaged(fmt.Errorf("%d bytes follow its last tensor", len(data)-end))
	}
	return values, nil
}

func damaged(cause error) error {
	return fmt.Errorf("%w; the file is truncated or damaged, so save it again", cause)
}

// decodeHeader goes key by key, since decoding into a map would hide a name that is given twice.
func decodeHeader(header []byte) ([]entry, error) {
	if !json.Valid(header) || !utf8.Valid(header) {
		return nil, errors.New("it is not JSON")
	}
	decoder := json.NewDecoder(bytes.NewReader(header))
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	var entries []entry
	for seen := map[string]bool{}; decoder.More(); {
		key, err := decoder.Token()
		if err != nil {
			return nil, err
		}
		e := entry{name: fmt.Sprint(key)}
		if seen[e.name] {
			return nil, fmt.Errorf("it names %q twice", e.name)
		}
		if seen[e.name] = true; e.name == metadataKey {
			err = decoder.Decode(new(json.RawMessage))
		} else if decoder.Decode(&e) != nil || e.Shape == nil || len(e.Offsets) != 2 {
			err = fmt.Errorf("tensor %q needs a dtype, a shape and two data_offsets", e.name)
		} else {
			entries = append(entries, e)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return slices.Compare(a.Offsets, b.Offsets) })
	return entries, nil
}

// read returns the tensor, which must begin at the given offset.
func (e entry) read(data []byte, begin int) (*tensor.Tensor, error) {
	element, known := types[e.Type]
	if !known {
		return nil, fmt.Errorf("its type %q is not supported; convert it to a real type of 8 bits or more", e.Type)
	}
	end := e.Offsets[1]
	if e.Offsets[0] != begin || end < begin || end > len(data) {
		return nil, damaged(fmt.Errorf("its data lies at %v, but should begin at %d and end by %d",
			e.Offsets, begin, len(data)))
	}
	t, err := tensor.FromBytes(element, e.Shape, data[begin:end:end])
	if err != nil {
		return nil, damaged(err)
	}
	if element == tensor.Bool {
		t.Data = slices.Clone(t.Data)
		for i, b := range t.Data {
			t.Data[i] = min(b, 1)
		}
	}
	return t, nil
}

// Encode returns a file with the values' data in order. They are named as by ports.DistinctNames.
func Encode(values []ports.Data) ([]byte, error) {
	entries, end := map[string]entry{}, 0
	var data []byte
	for i, name := range ports.DistinctNames(values) {
		e, err := describe(name, values[i], end)
		if err != nil {
			return nil, fmt.Errorf("value %q: %w; %s", name, err, useFolder)
		}
		entries[name], end, data = e, e.Offsets[1], append(data, values[i].Tensors[0].Data...)
	}
	header, err := json.Marshal(entries)
	if err != nil {
		return nil, err
	}
	header = append(header, bytes.Repeat([]byte{' '}, -len(header)&(lengthBytes-1))...)
	return slices.Concat(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header, data), nil
}

func describe(name string, value ports.Data, begin int) (entry, error) {
	switch {
	case value.Sequence || len(value.Tensors) != 1:
		return entry{}, errors.New("a .safetensors file cannot hold a sequence or an absent optional")
	case name == metadataKey || !utf8.ValidString(name):
		return entry{}, errors.New("a .safetensors file cannot hold this name")
	}
	t := value.Tensors[0]
	for spelling, element := range types {
		if element == t.Type {
			return entry{name, spelling, append(tensor.Shape{}, t.Shape...), []int{begin, begin + len(t.Data)}}, nil
		}
	}
	return entry{}, fmt.Errorf("a .safetensors file cannot hold %v", t.Type)
}
