package tflite_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/smelt/smelt/internal/testing/tflitetest"
)

type fields = tflitetest.Fields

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
