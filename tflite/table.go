package tflite

import (
	flatbuffers "github.com/google/flatbuffers/go"
)

// source is the bytes of a file, and what may still be made of them.
type source struct {
	data []byte
	// allowance is in bytes. Tables may share vectors, so the file's size alone bounds nothing.
	allowance int
}

const baseAllowance, allowancePerByte = 256 << 20, 4

func (s *source) spend(bytes int) {
	if s.allowance -= bytes; s.allowance < 0 {
		failf("the model is too large once read: the limit is %d MB and %d times the file's size; split it",
			baseAllowance>>20, allowancePerByte)
	}
}

func (s *source) span(start, size int) []byte {
	if start < 0 || size < 0 || size > len(s.data) || start > len(s.data)-size {
		damaged("it has %d bytes, but refers to %d at offset %d", len(s.data), size, start)
	}
	return s.data[start : start+size : start+size]
}

// follow returns where the offset at a position points.
func (s *source) follow(position int) int {
	return position + int(flatbuffers.GetUOffsetT(s.span(position, flatbuffers.SizeUOffsetT)))
}

// table checks each access to a FlatBuffers table, since the library has no verifier for Go. The zero table has no
// fields.
type table struct {
	*source
	flat flatbuffers.Table
}

func (s *source) tableAt(position int) table {
	const decodedBytes = 256
	s.spend(decodedBytes)
	vtable := position - int(flatbuffers.GetSOffsetT(s.span(position, flatbuffers.SizeSOffsetT)))
	size := int(flatbuffers.GetVOffsetT(s.span(vtable, flatbuffers.SizeVOffsetT)))
	s.span(vtable, size+size%flatbuffers.SizeVOffsetT)
	return table{s, flatbuffers.Table{Bytes: s.data, Pos: flatbuffers.UOffsetT(position)}}
}

// field is the number of a table's field, in the order of the schema.
type field int

// position returns where a field lies, or 0 if it is absent.
func (t table) position(f field) int {
	if t.source == nil {
		return 0
	}
	offset := t.flat.Offset(flatbuffers.VOffsetT((flatbuffers.VtableMetadataFields + f) * flatbuffers.SizeVOffsetT))
	if offset == 0 {
		return 0
	}
	return int(t.flat.Pos) + int(offset)
}

func (t table) has(f field) bool { return t.position(f) != 0 }

func scalar[T any](t table, f field, size int, get func([]byte) T) (value T) {
	if position := t.position(f); position != 0 {
		return get(t.span(position, size))
	}
	return value
}

func (t table) byte(f field) int      { return int(scalar(t, f, 1, flatbuffers.GetUint8)) }
func (t table) bool(f field) bool     { return t.byte(f) != 0 }
func (t table) int(f field) int       { return int(scalar(t, f, 4, flatbuffers.GetInt32)) }
func (t table) long(f field) int      { return int(scalar(t, f, 8, flatbuffers.GetInt64)) }
func (t table) float(f field) float32 { return scalar(t, f, 4, flatbuffers.GetFloat32) }

func (t table) intOr(f field, otherwise int) int {
	if !t.has(f) {
		return otherwise
	}
	return t.int(f)
}

func (t table) table(f field) table {
	if !t.has(f) {
		return table{}
	}
	return t.tableAt(t.follow(t.position(f)))
}

// elements returns the bytes of a vector, and where they start.
func (t table) elements(f field, size int) (data []byte, start int) {
	if !t.has(f) {
		return nil, 0
	}
	head := t.follow(t.position(f))
	count := int(flatbuffers.GetUOffsetT(t.span(head, flatbuffers.SizeUOffsetT)))
	start = head + flatbuffers.SizeUOffsetT
	return t.span(start, count*size), start
}

func (t table) bytes(f field) []byte {
	data, _ := t.elements(f, 1)
	return data
}

func (t table) string(f field) string {
	data := t.bytes(f)
	if len(data) > 0 {
		t.spend(len(data))
	}
	return string(data)
}

func vector[T any](t table, f field, size int, get func(position int) T) []T {
	data, start := t.elements(f, size)
	if len(data) == 0 {
		return nil
	}
	t.spend(len(data) / size * 8)
	var values []T
	for i := range len(data) / size {
		values = append(values, get(start+i*size))
	}
	return values
}

func numbers[T int | float32, Stored int32 | int64 | float32 | uint16 | uint8](t table, f field, size int,
	get func([]byte) Stored,
) []T {
	return vector(t, f, size, func(position int) T { return T(get(t.data[position:])) })
}

func (t table) ints(f field) []int       { return numbers[int](t, f, 4, flatbuffers.GetInt32) }
func (t table) longs(f field) []int      { return numbers[int](t, f, 8, flatbuffers.GetInt64) }
func (t table) floats(f field) []float32 { return numbers[float32](t, f, 4, flatbuffers.GetFloat32) }

func tables[T any](t table, f field, decode func(table) T) []T {
	return vector(t, f, flatbuffers.SizeUOffsetT, func(position int) T { return decode(t.tableAt(t.follow(position))) })
}
