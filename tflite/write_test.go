package tflite_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// fields is a FlatBuffers table, by the numbers of its fields. An int is 32 bits wide.
type fields map[int]any

func encode(root fields) []byte {
	b := flatbuffers.NewBuilder(0)
	b.FinishWithFileIdentifier(write(b, root), []byte("TFL3"))
	return b.FinishedBytes()
}

func writeVector[T any](b *flatbuffers.Builder, values []T, size, align int, prepend func(T)) flatbuffers.UOffsetT {
	b.StartVector(size, len(values), align)
	for _, v := range slices.Backward(values) {
		prepend(v)
	}
	return b.EndVector(len(values))
}

// write adds a table, a vector or a string. It returns 0 for a scalar, which lies in its table.
func write(b *flatbuffers.Builder, value any) flatbuffers.UOffsetT {
	switch v := value.(type) {
	case string:
		return b.CreateString(v)
	case []byte:
		return writeVector(b, v, 1, 16, b.PrependByte)
	case []int:
		return writeVector(b, v, 4, 4, func(i int) { b.PrependInt32(int32(i)) })
	case []int64:
		return writeVector(b, v, 8, 8, b.PrependInt64)
	case []float32:
		return writeVector(b, v, 4, 4, b.PrependFloat32)
	case []fields:
		var offsets []flatbuffers.UOffsetT
		for _, table := range v {
			offsets = append(offsets, write(b, table))
		}
		return writeVector(b, offsets, 4, 4, b.PrependUOffsetT)
	case fields:
		return writeTable(b, v)
	}
	return 0
}

func writeTable(b *flatbuffers.Builder, table fields) flatbuffers.UOffsetT {
	const mostFields = 16
	numbers, offsets := slices.Sorted(maps.Keys(table)), map[int]flatbuffers.UOffsetT{}
	for _, number := range numbers {
		offsets[number] = write(b, table[number])
	}
	b.StartObject(mostFields)
	for _, number := range numbers {
		switch v := table[number].(type) {
		case int:
			b.PrependInt32(int32(v))
		case int64:
			b.PrependInt64(v)
		case byte:
			b.PrependByte(v)
		case bool:
			b.PrependBool(v)
		case float64:
			b.PrependFloat32(float32(v))
		default:
			b.PrependUOffsetT(offsets[number])
		}
		b.Slot(number)
	}
	return b.EndObject()
}

// flexMap encodes ints, bools and float64s as a FlexBuffers map with slots of 32 bits.
func flexMap(values map[string]any) (data []byte) {
	const width, widthCode = 4, 2
	word := func(v int) { data = binary.LittleEndian.AppendUint32(data, uint32(v)) }
	keys, starts := slices.Sorted(maps.Keys(values)), []int{}
	for _, key := range keys {
		starts, data = append(starts, len(data)), append(append(data, key...), 0)
	}
	data = append(data, make([]byte, -len(data)&(width-1))...)
	word(len(keys))
	keyVector := len(data)
	for _, start := range starts {
		word(len(data) - start)
	}
	word(len(data) - keyVector)
	word(width)
	word(len(keys))
	first, types := len(data), []byte{}
	for _, key := range keys {
		switch v := values[key].(type) {
		case int:
			word(v)
			types = append(types, 1<<2|widthCode)
		case float64:
			word(int(math.Float32bits(float32(v))))
			types = append(types, 3<<2|widthCode)
		case bool:
			word(map[bool]int{true: 1}[v])
			types = append(types, 26<<2|widthCode)
		default:
			panic(fmt.Sprintf("%s is a %T", key, v))
		}
	}
	data = append(data, types...)
	return append(data, byte(len(data)-first), 9<<2|widthCode, 1)
}
