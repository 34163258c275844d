package layers

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// RoundingMode is a way in which hardware rounds an integer layer, other than the layer's own definition. No graph has
// one: it serves to judge a kernel that declares it.
type RoundingMode string

// The modes.
const (
	// TFLite is the double rounding of TFLite's reference kernels.
	TFLite RoundingMode = "tflite"
	// Truncate drops the bits that are shifted out, and so rounds down.
	Truncate RoundingMode = "truncate"
	HalfUp   RoundingMode = "half-up"
	HalfAway RoundingMode = "half-away"
	HalfEven RoundingMode = "half-even"
)

// RoundingModes lists them all.
var RoundingModes = []RoundingMode{TFLite, Truncate, HalfUp, HalfAway, HalfEven}

// RoundedKinds lists the kinds of layer that a mode changes.
var RoundedKinds = []string{"QAdd", "QAveragePool", "QConv", "QDense", "QInterpolate", "QMatMul", "QMul"}

// Of returns an op that is evaluated with the mode.
func (m RoundingMode) Of(op Op) Op {
	if m == "" {
		return op
	}
	switch op := op.(type) {
	case QConv:
		op.Requant = m.requant(op.Requant)
		return op
	case QDense:
		op.Requant = m.requant(op.Requant)
		return op
	case QMatMul:
		op.Requant = m.requant(op.Requant)
		return op
	case QMul:
		op.Requant.mode = m
		return op
	case QInterpolate:
		op.Requant.mode = m
		return op
	case QAveragePool:
		op.Requant.mode = m
		return op
	case QAdd:
		return roundedAdd{op, m}
	}
	return op
}

func (m RoundingMode) requant(r *Requant) *Requant {
	if r == nil {
		return nil
	}
	changed := *r
	changed.mode = m
	return &changed
}

// round is Rounding.Round in a mode that rounds once.
func (m RoundingMode) round(r Rounding, v int64) int64 {
	switch m {
	case Truncate:
		return r.clamp(v >> r.Shift)
	case HalfAway:
		return r.clamp(shiftHalfAway(v, r.Shift))
	case HalfUp, HalfEven:
		r.TiesToEven = m == HalfEven
	}
	return r.Round(v)
}

// clamp adds the zero point to a whole number of steps, and keeps it in range.
func (r Range) clamp(steps int64) int64 {
	return min(max(steps+int64(r.Zero), int64(r.Min)), int64(r.Max))
}

func shiftHalfAway(v int64, shift int) int64 {
	if v < 0 {
		return -shiftHalfAway(-v, shift)
	}
	return (v + int64(1)<<shift>>1) >> shift
}

// Scale is a factor as TFLite keeps it: Multiplier * 2^(Shift-31). The multiplier has a magnitude of at least 2^30, or
// is 0, and Shift is from -31 to 30.
type Scale struct {
	Multiplier int32
	Shift      int
}

func scaleOf(factor float64) Scale {
	fraction, shift := math.Frexp(factor)
	multiplier := math.Round(math.Ldexp(fraction, 31))
	if math.Abs(multiplier) > math.MaxInt32 {
		multiplier, shift = multiplier/2, shift+1
	}
	if shift < -31 {
		return Scale{}
	}
	return Scale{int32(multiplier), shift}
}

// apply rounds the high word of the doubled product with halves up, and then its shift with halves away from zero.
func (s Scale) apply(v int64) int64 {
	first := 31 - max(s.Shift, 0)
	return shiftHalfAway((v*int64(s.Multiplier)+int64(1)<<first>>1)>>first, max(-s.Shift, 0))
}

// Scale is one of the multipliers in TFLite's form.
func (r Requant) Scale(multiplier int) Scale {
	m := r.Multipliers[multiplier]
	spare := bits.LeadingZeros32(uint32(m)) - 1
	if shift := 31 - r.Shift - spare; m != 0 && shift >= -31 {
		return Scale{m << spare, shift}
	}
	return Scale{}
}

// AddScales is a QAdd in TFLite's form. Each operand, less its zero point, is shifted left and scaled, and then their sum
// is scaled.
type AddScales struct {
	LeftShift int
	A, B, Sum Scale
}

// Scales gives the op in TFLite's form.
func (op QAdd) Scales() AddScales {
	a, b, shift := float64(op.Multipliers[0]), float64(op.Multipliers[1]), 20
	if op.Type == tensor.Int16 {
		shift = 15
	}
	unit := 2 * max(math.Abs(a), math.Abs(b), 1)
	return AddScales{shift, scaleOf(a / unit), scaleOf(b / unit), scaleOf(math.Ldexp(unit, -op.Shift-shift))}
}

type roundedAdd struct {
	QAdd
	mode RoundingMode
}

func (op roundedAdd) Eval(in, out []*tensor.Tensor) error {
	s := op.Scales()
	evalPointwise(in, out[0], func(x ...tensor.Scalar) tensor.Scalar {
		a, b := x[0].Int()-int64(op.Zeros[0]), x[1].Int()-int64(op.Zeros[1])
		if op.mode == TFLite {
			return tensor.IntScalar(op.Type, op.clamp(s.Sum.apply(s.A.apply(a<<s.LeftShift)+s.B.apply(b<<s.LeftShift))))
		}
		return tensor.IntScalar(op.Type, op.mode.round(op.Rounding, a*int64(op.Multipliers[0])+b*int64(op.Multipliers[1])))
	})
	return nil
}

// KeepsScale reports whether a pool between two shapes gives the scale and the zero point that it gets. TFLite then
// divides, where it otherwise multiplies.
func (op QAveragePool) KeepsScale(in, out tensor.Shape) bool {
	divisors := op.Divisors(in, out)
	for i, divisor := range divisors {
		if math.Abs(float64(op.Requant.Multipliers[i])-math.Ldexp(1, op.Requant.Shift)/float64(divisor)) > 1 {
			return false
		}
	}
	return op.InputZero == op.Requant.Zero && !slices.Contains(divisors, 0)
}

// divided is TFLite's mean of so many bytes, whose sum lacks their zero points. Halves go away from the byte 0.
func (op QAveragePool) divided(sum int32, count int) int64 {
	total, n := int64(sum)+int64(count*op.InputZero), int64(count)
	if total > 0 {
		total += n / 2
	} else {
		total -= n / 2
	}
	return op.Requant.clamp(total/n - int64(op.InputZero))
}
