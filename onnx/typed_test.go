package onnx

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/tensor"
)

// typedProto is a tensor as the protobuf library writes its lists of numbers.
type typedProto struct {
	Dims       []int64   `protobuf:"varint,1,rep"`
	Element    int32     `protobuf:"varint,2,opt"`
	FloatData  []float32 `protobuf:"fixed32,4,rep,packed"`
	Int32Data  []int32   `protobuf:"varint,5,rep,packed"`
	Int64Data  []int64   `protobuf:"varint,7,rep,packed"`
	RawData    []byte    `protobuf:"bytes,9,opt"`
	DoubleData []float64 `protobuf:"fixed64,10,rep,packed"`
	Uint64Data []uint64  `protobuf:"varint,11,rep,packed"`
}

func (m *typedProto) Reset()       { *m = typedProto{} }
func (*typedProto) String() string { return "tensor" }
func (*typedProto) ProtoMessage()  {}

func typedFile(element tensor.Type, size int, stored typedProto, more ...byte) []byte {
	stored.Element, stored.Dims = int32(element), []int64{int64(size)}
	return append(must(marshal(&stored)), more...)
}

func TestTypedFields(t *testing.T) {
	int32s := func(values ...int32) typedProto { return typedProto{Int32Data: values} }
	for _, c := range []struct {
		element tensor.Type
		stored  typedProto
		want    []float64
	}{
		{tensor.Float32, typedProto{FloatData: []float32{1.5, -3}}, []float64{1.5, -3}},
		{tensor.Float64, typedProto{DoubleData: []float64{0.1}}, []float64{0.1}},
		{tensor.Int64, typedProto{Int64Data: []int64{math.MinInt64, 5}}, []float64{-1 << 63, 5}},
		{tensor.Uint64, typedProto{Uint64Data: []uint64{1 << 63}}, []float64{1 << 63}},
		{tensor.Uint32, typedProto{Uint64Data: []uint64{1<<32 - 1, 7}}, []float64{1<<32 - 1, 7}},
		{tensor.Int32, int32s(math.MinInt32, 1), []float64{-1 << 31, 1}},
		{tensor.Int16, int32s(-32768, 32767), []float64{-32768, 32767}},
		{tensor.Uint16, int32s(65535, 1), []float64{65535, 1}},
		{tensor.Int8, int32s(-128, 127), []float64{-128, 127}},
		{tensor.Uint8, int32s(255, 0), []float64{255, 0}},
		{tensor.Bool, int32s(0, 1, 256), []float64{0, 1, 1}},
		{tensor.Bool, typedProto{RawData: []byte{0, 255}}, []float64{0, 1}},
		{tensor.Float16, int32s(0x3c00, 0xc000), []float64{1, -2}},
		{tensor.BFloat16, int32s(0x3f80, 0xc000), []float64{1, -2}},
		{tensor.Float8E4M3FN, int32s(0x38, 0xfe), []float64{1, -448}},
		{tensor.Float8E4M3FNUZ, int32s(0x40), []float64{1}},
		{tensor.Float8E5M2, int32s(0x3c), []float64{1}},
		{tensor.Float8E5M2FNUZ, int32s(0x40), []float64{1}},
		{tensor.Float8E8M0, int32s(127, 130), []float64{1, 8}},
		{tensor.Float4E2M1, int32s(0xf2, 0x01), []float64{1, -6, 0.5}},
		{tensor.Int4, int32s(0x8f, 0xf7), []float64{-1, -8, 7}}, // with stray spare bits
		{tensor.Uint4, int32s(0x8f), []float64{15, 8}},
		{tensor.Int2, int32s(0b11_10_01_00, 1), []float64{0, 1, -2, -1, 1}},
		{tensor.Uint2, int32s(0b11_10_01_00), []float64{0, 1, 2, 3}},
	} {
		got := must(DecodeData(typedFile(c.element, len(c.want), c.stored), ports.Container{})).Tensors[0]
		if want := tensor.FromFloats(c.element, tensor.Shape{len(c.want)}, c.want...); !got.Equal(want) {
			t.Errorf("%v: got % x, want % x", c.element, got.Data, want.Data)
		}
	}
}

func TestTypedFieldsInOtherEncodings(t *testing.T) {
	const packedInt32, oneInt32, oneFloat, docString = 5<<3 | 2, 5 << 3, 4<<3 | 5, 12<<3 | 2
	for name, data := range map[string][]byte{
		"two runs":    typedFile(tensor.Int16, 2, typedProto{Int32Data: []int32{-2}}, packedInt32, 2, 0x80, 1),
		"32-bit sign": typedFile(tensor.Int16, 2, typedProto{}, packedInt32, 7, 0xfe, 0xff, 0xff, 0xff, 0x0f, 0x80, 1),
		"mixed":       typedFile(tensor.Int16, 2, typedProto{Int32Data: []int32{-2}}, oneInt32, 0x80, 1),
		"unpacked":    typedFile(tensor.Int16, 2, typedProto{}, oneInt32, 0xfe, 0xff, 3, oneInt32, 0x80, 1),
		"unpacked floats": typedFile(tensor.Float32, 2, typedProto{},
			oneFloat, 0, 0, 0, 0xc0, docString, 1, 'x', oneFloat, 0, 0, 0, 0x43),
	} {
		got, err := DecodeData(data, ports.Container{})
		if err != nil || !slices.Equal(got.Tensors[0].Ints(), []int{-2, 128}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for want, data := range map[string][]byte{
		"malformed":             typedFile(tensor.Int8, 1, typedProto{}, packedInt32, 1, 0x80),
		"1 values, but has 2":   typedFile(tensor.Int8, 1, typedProto{Int32Data: []int32{1, 2}}),
		"300 does not fit int8": typedFile(tensor.Int8, 1, typedProto{Int32Data: []int32{300}}),
		"not fit uint32":        typedFile(tensor.Uint32, 1, typedProto{Uint64Data: []uint64{1 << 32}}),
	} {
		_, err := DecodeData(data, ports.Container{})
		wantError(t, err, want)
	}
}
