package cortexm

import (
	"errors"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// scaling is a layer's requantisation as both instruction sets do it: the high word of sum * multiplier, and then a
// rounding shift by After. It gives the same bits as layers.Rounding.
type scaling struct {
	layers.Rounding
	// Before is a saturating left shift of the sum, for scales too large to leave anything for After.
	Before, After int
	// OffsetBits, if set, is how many low bits of each packed multiplier hold its offset instead, shifted right by as
	// many.
	OffsetBits int
	// Raw leaves the 32-bit sums as they are. The Type is then only that of the inputs.
	Raw bool
}

func scalingOf(r layers.Requant) (scaling, error) {
	s := scaling{Rounding: r.Rounding, Before: max(33-r.Shift, 0), After: max(r.Shift-32, 1)}
	// With a multiplier this large, a sum that saturates in the shift saturates the output too.
	leastMultiplier := int32(4) << r.Type.Bits()
	if s.Before > 0 && slices.ContainsFunc(r.Multipliers, func(m int32) bool { return m != 0 && m < leastMultiplier }) {
		return s, errors.New("its scales are both large and far apart")
	}
	if r.Offsets == nil {
		return s, nil
	}
	all := uint32(1 << 30)
	for c, m := range r.Multipliers {
		all |= uint32(m | r.Offsets[c])
	}
	// Shifted left again, a packed multiplier must leave only its offset.
	if s.OffsetBits = bits.TrailingZeros32(all); s.OffsetBits < 16 || s.Before > 0 || r.TiesToEven {
		return s, errors.New("its offsets do not fit beside its multipliers")
	}
	return s, nil
}

// Size is the bytes of a result.
func (s scaling) Size() int { return s.Type.Bytes(1) }

// Result is the type that the kernel stores.
func (s scaling) Result() tensor.Type {
	if s.Raw {
		return tensor.Int32
	}
	return s.Type
}

// multiplier is the gemm.Field that has a channel's as the kernels read it.
func (s scaling) multiplier(f gemm.Filter) int { return f.Multiplier | f.Offset>>s.OffsetBits }

// Addend rounds and adds the zero point when it is added to the high word.
func (s scaling) Addend() int { return gemm.Addend(s.Zero, s.After) }

// rounded is what the generic template "round" sees.
type rounded struct {
	Rounding layers.Rounding
	Value    string
}

// Round requantises a C expression of 64 bits that has been multiplied already.
func (s scaling) Round(value string) rounded { return rounded{s.Rounding, value} }
