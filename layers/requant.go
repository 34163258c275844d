package layers

import (
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Range is the integers that a quantised layer may give: those of Type from Min to Max, where Zero stands for 0.
// A fused ReLU or Clip narrows it.
type Range struct {
	Type           tensor.Type
	Zero, Min, Max int
}

// FullRange is the range that a type's own limits make.
func FullRange(t tensor.Type, zero int) Range { return Range{t, zero, int(t.Min()), int(t.Max())} }

// IsFull reports whether the range is as wide as its type.
func (r Range) IsFull() bool { return r == FullRange(r.Type, r.Zero) }

// Rounding turns a fixed-point number into a quantised one: clamp(((v + 2^(Shift-1)) >> Shift) + Zero).
// It is the last step of every integer layer, and gives the same bits on every target.
type Rounding struct {
	Range
	Shift int
	// TiesToEven replaces rounding of halves upwards. It is set where a scale is a power of two, since ties are then
	// common and ONNX sends them to even.
	TiesToEven bool
}

// Round quantises a fixed-point number.
func (r Rounding) Round(v int64) int64 {
	if r.TiesToEven {
		v += v>>r.Shift&1 - 1
	}
	return r.clamp((v + 1<<(r.Shift-1)) >> r.Shift)
}

func (r Rounding) String() string {
	return attributes(fmt.Sprintf("shift=%d zero=%d", r.Shift, r.Zero),
		when(!r.IsFull(), "clamp=[%d %d]", r.Min, r.Max), when(r.TiesToEven, "ties-to-even"))
}

// Requant scales 32-bit sums: a sum of channel c becomes Round(sum * Multipliers[c]).
type Requant struct {
	Rounding
	// Multipliers are not negative.
	Multipliers []int32
	// Offsets, which only QConv and QDense may have, is nil or is added to each channel's product. They are not negative
	// either, and express the part of a bias that is less than one. A binding gets such a layer only if it asks.
	Offsets []int32

	mode RoundingMode
}

// NewRequant finds the most exact multipliers for the scales that one shift allows.
func NewRequant(scales []float64, to Range) (Requant, error) {
	largest := 0.0
	for _, scale := range scales {
		if !(scale >= 0 && scale < 1<<29) {
			return Requant{}, fmt.Errorf("the scale %g has no fixed-point form", scale)
		}
		largest = max(largest, scale)
	}
	// The limit leaves room for the zero point in the high word of the product.
	shift := 62 - max(to.Type.Bits(), 8)
	for math.Round(math.Ldexp(largest, shift)) > math.MaxInt32 {
		shift--
	}
	r := Requant{Rounding: Rounding{Range: to, Shift: shift, TiesToEven: slices.ContainsFunc(scales, isPowerOfTwo)}}
	for _, scale := range scales {
		r.Multipliers = append(r.Multipliers, int32(math.Round(math.Ldexp(scale, shift))))
	}
	return r, nil
}

// Apply requantises a sum with one of the multipliers.
func (r Requant) Apply(sum int32, multiplier int) int64 {
	if r.mode == TFLite {
		return r.clamp(r.Scale(multiplier).apply(int64(sum)))
	}
	product := int64(sum) * int64(r.Multipliers[multiplier])
	if r.Offsets != nil {
		product += int64(r.Offsets[multiplier])
	}
	return r.mode.round(r.Rounding, product)
}

func isPowerOfTwo(v float64) bool {
	fraction, _ := math.Frexp(v)
	return math.Abs(fraction) == 0.5
}

func checkBytes(in ...*Value) error {
	for _, v := range in {
		if v.Type != tensor.Int8 && v.Type != tensor.Uint8 {
			return fmt.Errorf("an integer layer takes int8 or uint8, not %v", v.Type)
		}
	}
	return nil
}

// checkActivations is checkBytes for the layers that take int16 too.
func checkActivations(in ...*Value) error {
	for _, v := range in {
		if v.Type != tensor.Int16 && checkBytes(v) != nil {
			return fmt.Errorf("an integer layer takes int8, uint8 or int16, not %v", v.Type)
		}
	}
	return nil
}

// IsUniform reports whether all multipliers are the same.
func (r Requant) IsUniform() bool {
	return len(r.Multipliers) > 0 && slices.Min(r.Multipliers) == slices.Max(r.Multipliers)
}
