package parser

import (
	"math"
	"math/bits"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// requantShift is a RequantShift with a multiplier and an addend for each channel.
type requantShift struct {
	multipliers, addends []int
	shift                int
}

// requantizedSums lets the layer that gave x requantise, or gives nil if it cannot do so exactly.
func (n *node) requantizedSums(x, mul, add *exact, shift int, to bounds) *exact {
	const mostShift = 54
	rq := requantShift{n.byChannel(mul, x), n.byChannel(add, x), shift}
	if rq.multipliers == nil || rq.addends == nil || to.storage().Bits() > 8 || mul.magnitude() > math.MaxInt32/2 ||
		add.magnitude() > 0x1p60 || shift >= mostShift {
		return nil
	}
	centre := 0
	if to.storage() == tensor.Uint8 {
		centre = -128
	}
	after, s, rests := rq.fitted(x.sums, centre)
	if s == nil {
		return nil
	}
	spare := min(31-bits.Len(uint(mul.magnitude())), mostShift-shift)
	r := &layers.Requant{Rounding: layers.Rounding{
		Range: layers.Range{Type: tensor.Int8, Zero: after + centre, Min: int(to.low) + centre, Max: int(to.high) + centre},
		Shift: shift + spare,
	}}
	signs := make([]int, len(rq.multipliers))
	for c, m := range rq.multipliers {
		signs[c] = sign(m)
		if r.Multipliers = append(r.Multipliers, int32(signs[c]*m<<spare)); rests != nil {
			r.Offsets = append(r.Offsets, int32(rests[c]<<spare))
		}
	}
	n.Absorb(x.Producer)
	y := s.build(r, signs)
	if centre != 0 {
		y = n.Recenter(y)
	}
	return &exact{Value: y, bounds: to}
}

// sign is -1 for a negative number, and otherwise 1.
func sign(v int) int { return 1 | v>>63 }

// fitted divides the addends among a number that is added after the shift, the bias, and rests that are added to the
// products. Kernels are fastest with no rests, which are then nil. The sums are nil if there is no way.
func (rq requantShift) fitted(s *sums, centre int) (after int, biased *sums, rests []int) {
	for i := range 256 {
		after = int(int8(centre+i)) - centre
		biased, rests = rq.divided(s, after)
		if biased != nil && slices.Max(rests) == 0 {
			return after, biased, nil
		}
	}
	if biased, rests = rq.divided(s, 0); s.weights == nil {
		biased = nil
	}
	return 0, biased, rests
}

func (rq requantShift) divided(s *sums, after int) (biased *sums, rests []int) {
	moved := *s
	moved.bias = make([]int, len(s.bias))
	for c, m := range rq.multipliers {
		// Bits below the lowest of the multiplier and of the rounding term cannot carry into the result.
		idle := min(bits.TrailingZeros(uint(m)), max(rq.shift-1, 0))
		addend, size := rq.addends[c]>>idle<<idle-after<<rq.shift, max(m, -m, 1)
		rest := (addend%size + size) % size
		moved.bias[c], rests = sign(m)*s.bias[c]+(addend-rest)/size, append(rests, rest)
		if m == 0 && addend != 0 || s.weights == nil && (moved.bias[c] != 0 || m < 0) {
			return nil, nil
		}
	}
	if !moved.bounds().fit(tensor.Int32) {
		return nil, nil
	}
	return &moved, rests
}
