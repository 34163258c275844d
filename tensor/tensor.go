package tensor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
)

// Tensor is constant data in ONNX's raw format: row-major and little-endian, with elements narrower than a byte packed
// from the low bits up. Elements are addressed by their row-major position.
type Tensor struct {
	Type  Type
	Shape Shape
	Data  []byte
}

// New returns a tensor of zeros.
func New(t Type, s Shape) *Tensor { return &Tensor{t, s, make([]byte, t.Bytes(s.Size()))} }

// FromBytes checks raw data against a type and a shape, and wraps it without copying.
func FromBytes(t Type, s Shape, data []byte) (*Tensor, error) {
	if !t.IsValid() {
		return nil, fmt.Errorf("element %v is not supported", t)
	}
	if err := s.Check(); err != nil {
		return nil, err
	}
	if want := t.Bytes(s.Size()); len(data) != want {
		return nil, fmt.Errorf("%v%v needs %d bytes of data, but has %d", t, s, want, len(data))
	}
	return &Tensor{t, s, data}, nil
}

// FromFloats converts one value for each element, as FloatScalar does.
func FromFloats[F float32 | float64](t Type, s Shape, values ...F) *Tensor {
	result := New(t, s)
	for i, v := range values {
		result.SetFloat(i, float64(v))
	}
	return result
}

// FromInts converts one value for each element, as IntScalar does.
func FromInts[I int | int8 | int16 | int32 | int64](t Type, s Shape, values ...I) *Tensor {
	result := New(t, s)
	for i, v := range values {
		result.SetInt(i, int64(v))
	}
	return result
}

// FromScalar returns a tensor with no axes.
func FromScalar(s Scalar) *Tensor {
	result := New(s.Type, Shape{})
	result.Set(0, s)
	return result
}

// Size is the number of elements.
func (t *Tensor) Size() int { return t.Shape.Size() }

// At returns element i.
func (t *Tensor) At(i int) Scalar {
	switch bits := t.Type.Bits(); bits {
	case 8:
		return Scalar{t.Type, uint64(t.Data[i])}
	case 16:
		return Scalar{t.Type, uint64(binary.LittleEndian.Uint16(t.Data[2*i:]))}
	case 32:
		return Scalar{t.Type, uint64(binary.LittleEndian.Uint32(t.Data[4*i:]))}
	case 64:
		return Scalar{t.Type, binary.LittleEndian.Uint64(t.Data[8*i:])}
	default:
		return Scalar{t.Type, uint64(t.Data[i*bits/8]>>(i*bits%8)) & t.Type.mask()}
	}
}

// Set casts s to the tensor's type and stores it as element i.
func (t *Tensor) Set(i int, s Scalar) {
	v := s.Cast(t.Type).Bits
	switch bits := t.Type.Bits(); bits {
	case 8:
		t.Data[i] = byte(v)
	case 16:
		binary.LittleEndian.PutUint16(t.Data[2*i:], uint16(v))
	case 32:
		binary.LittleEndian.PutUint32(t.Data[4*i:], uint32(v))
	case 64:
		binary.LittleEndian.PutUint64(t.Data[8*i:], v)
	default:
		at, shift := i*bits/8, i*bits%8
		t.Data[at] = t.Data[at]&^byte(t.Type.mask()<<shift) | byte(v<<shift)
	}
}

// Float returns element i as Scalar.Float does.
func (t *Tensor) Float(i int) float64 {
	if t.Type == Float32 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
	}
	return t.At(i).Float()
}

// Int returns element i as Scalar.Int does.
func (t *Tensor) Int(i int) int64 { return t.At(i).Int() }

// SetFloat stores v as element i, converted as by FloatScalar.
func (t *Tensor) SetFloat(i int, v float64) {
	if t.Type == Float32 {
		binary.LittleEndian.PutUint32(t.Data[4*i:], math.Float32bits(float32(v)))
	} else {
		t.Set(i, FloatScalar(t.Type, v))
	}
}

// SetInt stores v as element i, converted as by IntScalar.
func (t *Tensor) SetInt(i int, v int64) { t.Set(i, IntScalar(t.Type, v)) }

// Floats returns all elements.
func (t *Tensor) Floats() []float64 {
	values := make([]float64, t.Size())
	if t.Type == Float32 {
		for i := range values {
			values[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(t.Data[4*i:])))
		}
		return values
	}
	for i := range values {
		values[i] = t.Float(i)
	}
	return values
}

// Ints returns all elements.
func (t *Tensor) Ints() []int {
	values := make([]int, t.Size())
	for i := range values {
		values[i] = int(t.Int(i))
	}
	return values
}

// Reshaped shares t's data under another shape of the same size.
func (t *Tensor) Reshaped(s Shape) *Tensor { return &Tensor{t.Type, s, t.Data} }

// Select returns the elements that a view of t's data addresses, as a row-major tensor.
func (t *Tensor) Select(v View) *Tensor {
	if v.Offset == 0 && v.Shape.Size() == t.Size() && v.IsDense(RowMajor(len(v.Shape))) {
		return t.Reshaped(v.Shape)
	}
	result := New(t.Type, v.Shape)
	last := len(v.Shape) - 1
	if last < 0 {
		result.Set(0, t.At(v.Offset))
		return result
	}
	for row, index := range v.Shape[:last].Indices() {
		result.copyRun(row*v.Shape[last], t, v.At(index), v.Strides[last], v.Shape[last])
	}
	return result
}

// copyRun fills count elements that are still zero, from position to on, with those of a tensor of the same type that
// lie a stride apart. Weights pass through here, so it avoids Scalar.
func (t *Tensor) copyRun(to int, source *Tensor, from, stride, count int) {
	switch bits := t.Type.Bits(); {
	case count == 0:
	case bits < 8:
		mask := byte(t.Type.mask())
		for i := range count {
			at, place := (from+i*stride)*bits, (to+i)*bits
			t.Data[place>>3] |= source.Data[at>>3] >> (at & 7) & mask << (place & 7)
		}
	case stride == 1:
		copy(t.Data[to*bits/8:], source.Data[from*bits/8:][:count*bits/8])
	case bits == 32:
		for i := range count {
			*(*[4]byte)(t.Data[4*(to+i):]) = [4]byte(source.Data[4*(from+i*stride):])
		}
	default:
		for i, size := 0, bits/8; i < count; i++ {
			copy(t.Data[size*(to+i):][:size], source.Data[size*(from+i*stride):])
		}
	}
}

// Equal reports whether two tensors have the same type, shape and bits. Nil equals only nil.
func (t *Tensor) Equal(other *Tensor) bool {
	if t == nil || other == nil {
		return t == other
	}
	return t.Type == other.Type && t.Shape.Equal(other.Shape) && bytes.Equal(t.Data, other.Data)
}

func (t *Tensor) String() string { return t.Type.String() + t.Shape.String() }

// Describe gives the type and shape: float32[1,3].
func (t *Tensor) Describe() string { return t.Type.String() + t.Shape.String() }
