package tflite

import (
	"bytes"

	flatbuffers "github.com/google/flatbuffers/go"
)

// flex reads FlexBuffers, the format of custom options. The flatbuffers package has no reader of it for Go.
type flex struct {
	source
	file *source
}

// The types of FlexBuffers that an attribute can have.
const (
	flexInt    = 1
	flexUint   = 2
	flexFloat  = 3
	flexString = 5
	flexMap    = 9
	flexVector = 10
	flexInts   = 11
	flexFloats = 13
	flexBool   = 26
)

// A value's type shares a byte with the logarithm of its width.
const flexTypeShift, flexWidthMask = 2, 3

// decodeFlexMap reads a map of numbers, words and lists of numbers.
func (s *source) decodeFlexMap(data []byte) attrs {
	f := flex{source{data: data}, s}
	tail := f.span(len(data)-2, 2)
	rootWidth, width := int(tail[1]), 1<<(tail[0]&flexWidthMask)
	if tail[0]>>flexTypeShift != flexMap {
		damaged("its custom options are no map")
	}
	values := f.target(len(data)-2-rootWidth, rootWidth)
	keys, keyWidth, count := f.target(values-3*width, width), f.uint(values-2*width, width), f.count(values, width)
	a := attrs{}
	for i, packed := range f.span(values+count*width, count) {
		start := f.target(keys+i*keyWidth, keyWidth)
		key, _, _ := bytes.Cut(f.span(start, len(data)-start), []byte{0})
		s.spend(len(key))
		a[string(key)] = f.value(values+i*width, width, packed)
	}
	return a
}

func (f *flex) uint(position, width int) int {
	if width < 1 || width > 8 {
		damaged("its custom options have a number of %d bytes", width)
	}
	var wide [8]byte
	copy(wide[:], f.span(position, width))
	return int(flatbuffers.GetInt64(wide[:]))
}

func (f *flex) target(position, width int) int { return position - f.uint(position, width) }

// count returns the length of the vector that starts at a position.
func (f *flex) count(start, width int) int {
	count := len(f.span(start, f.uint(start-width, width)))
	f.file.spend(16 * count)
	return count
}

// number returns an int or a float32.
func (f *flex) number(position, width int, kind byte) any {
	switch bits := f.uint(position, width); {
	case kind == flexInt:
		return bits << (64 - 8*width) >> (64 - 8*width)
	case kind == flexUint || kind == flexBool:
		return bits
	case kind == flexFloat && width == 4:
		return flatbuffers.GetFloat32(f.data[position:])
	case kind == flexFloat && width == 8:
		return float32(flatbuffers.GetFloat64(f.data[position:]))
	}
	damaged("its custom options have a value of type %d", kind)
	return nil
}

func (f *flex) value(position, parentWidth int, packed byte) any {
	kind, width := packed>>flexTypeShift, 1<<(packed&flexWidthMask)
	if kind != flexString && (kind < flexVector || kind > flexFloats) {
		return f.number(position, parentWidth, kind)
	}
	start := f.target(position, parentWidth)
	count := f.count(start, width)
	if kind == flexString {
		return string(f.span(start, count))
	}
	ints, floats := []int{}, []float32{}
	for i := range count {
		element := kind - flexInts + flexInt
		if kind == flexVector {
			element = f.span(start+count*width+i, 1)[0] >> flexTypeShift
		}
		switch number := f.number(start+i*width, width, element).(type) {
		case int:
			ints, floats = append(ints, number), append(floats, float32(number))
		case float32:
			floats = append(floats, number)
		}
	}
	if len(ints) < count {
		return floats
	}
	return ints
}
