package tensor

import (
	"math"
	"strconv"
)

// Scalar is one element: its type and the bits in which it is stored.
type Scalar struct {
	Type Type
	Bits uint64
}

// FloatScalar converts v to t. Floats round to nearest, ties to even. Integers truncate and saturate, and NaN gives 0.
func FloatScalar(t Type, v float64) Scalar {
	switch {
	case t.IsFloat():
		return Scalar{t, t.encodeFloat(v)}
	case t == Bool:
		return BoolScalar(v != 0)
	case math.IsNaN(v):
		return Scalar{t, 0}
	case v <= float64(t.Min()):
		return IntScalar(t, t.Min())
	case v >= float64(t.Max()):
		return Scalar{t, t.Max()}
	case t == Uint64:
		return Scalar{t, uint64(v)}
	}
	return IntScalar(t, int64(v))
}

// IntScalar converts v to t. Integers wrap.
func IntScalar(t Type, v int64) Scalar {
	switch {
	case t.IsFloat() && v < 0:
		return FloatScalar(t, -roundableTo(t, -uint64(v)))
	case t.IsFloat():
		return FloatScalar(t, roundableTo(t, uint64(v)))
	case t == Bool:
		return BoolScalar(v != 0)
	}
	return Scalar{t, uint64(v) & t.mask()}
}

// roundableTo returns a float64 that rounds to t as v itself does. The bits that a float64 has no room for are folded
// into its last one, since rounding them away could make a tie.
func roundableTo(t Type, v uint64) float64 {
	const spare = 1<<11 - 1
	if t != Float64 && v >= 1<<53 && v&spare != 0 {
		v = v&^spare | (spare + 1)
	}
	return float64(v)
}

// BoolScalar returns v as a Bool.
func BoolScalar(v bool) Scalar {
	if v {
		return Scalar{Bool, 1}
	}
	return Scalar{Bool, 0}
}

// Float returns the value, rounded if it is an integer of more than 53 bits.
func (s Scalar) Float() float64 {
	switch {
	case s.Type.IsFloat():
		return s.Type.decodeFloat(s.Bits)
	case s.Type.IsSigned():
		return float64(s.Int())
	}
	return float64(s.Bits)
}

// Int returns the value. Floats convert as in FloatScalar, and a Uint64 wraps.
func (s Scalar) Int() int64 {
	switch {
	case s.Type.IsFloat():
		return FloatScalar(Int64, s.Float()).Int()
	case s.Type.IsSigned():
		spare := 64 - s.Type.Bits()
		return int64(s.Bits<<spare) >> spare
	}
	return int64(s.Bits)
}

// Cast converts s to t, as FloatScalar and IntScalar do.
func (s Scalar) Cast(t Type) Scalar {
	switch {
	case t == s.Type:
		return s
	case s.Type == Uint64 && t.IsFloat():
		return FloatScalar(t, roundableTo(t, s.Bits))
	case s.Type.IsFloat():
		return FloatScalar(t, s.Float())
	}
	return IntScalar(t, s.Int())
}

func (s Scalar) String() string {
	switch {
	case s.Type.IsFloat():
		return strconv.FormatFloat(s.Float(), 'g', -1, s.Type.Arithmetic().Bits())
	case s.Type.IsSigned():
		return strconv.FormatInt(s.Int(), 10)
	}
	return strconv.FormatUint(s.Bits, 10)
}

// Distance is |s - b|. It is 0 only for equal values, also past 53 bits, and infinite where just one is NaN.
func (s Scalar) Distance(b Scalar) float64 {
	x, y := s.Float(), b.Float()
	switch {
	case s.Type.IsFloat() || b.Type.IsFloat() || (x < 0) != (y < 0):
		if x == y || math.IsNaN(x) && math.IsNaN(y) {
			return 0
		} else if math.IsNaN(x - y) {
			return math.Inf(1)
		}
		return math.Abs(x - y)
	default:
		// Integers of one sign keep their order and their difference as uint64.
		m, n := uint64(s.Int()), uint64(b.Int())
		return float64(max(m, n) - min(m, n))
	}
}
