// Package tflitetest writes TFLite files for tests.
package tflitetest

import (
	"maps"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
)

// Fields is a FlatBuffers table, by the numbers of its fields. An int is 32 bits wide.
type Fields map[int]any

// Encode returns the file whose root is a table.
func Encode(root Fields) []byte {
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
	case []Fields:
		var offsets []flatbuffers.UOffsetT
		for _, table := range v {
			offsets = append(offsets, write(b, table))
		}
		return writeVector(b, offsets, 4, 4, b.PrependUOffsetT)
	case Fields:
		return writeTable(b, v)
	}
	return 0
}

func writeTable(b *flatbuffers.Builder, table Fields) flatbuffers.UOffsetT {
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
