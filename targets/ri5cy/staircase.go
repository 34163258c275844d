package ri5cy

import (
	"math"
	"math/bits"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
)

// resultShift puts a staircase's result in the top byte of a word.
const resultShift = 24

// staircase requantises a channel without mulh, which takes five cycles. With u = clamp(accumulator - low, 0, span),
// the result is the top byte of
//
//	u*whole + (u*fraction >> fractionBits) + offset
//
// That and the layer's definition both rise with u, so they are equal if they step at the same places.
type staircase struct{ low, span, whole, fraction, offset int }

// fitStaircases finds one for each channel, and their fractionBits: 0 if no fractions are needed. It returns nil if
// a channel has none that is exact for all accumulators that its filter can give.
func fitStaircases(r *layers.Requant, filters gemm.Filters) (all []staircase, fractionBits int) {
	curves, precise := make([]curve, len(r.Multipliers)), resultShift
	for channel := range curves {
		c := curve{Rounding: r.Rounding, Filter: filters(channel)}
		if !c.trim() {
			return nil, 0
		}
		c.Weights = nil
		curves[channel], precise = c, min(precise, 32-bits.Len(uint(c.high-c.low)))
	}
	for _, fractionBits := range []int{0, precise} {
		all = all[:0]
		for _, c := range curves {
			s, exact := c.fit(fractionBits)
			if !exact {
				break
			}
			all = append(all, s)
		}
		if len(all) == len(curves) {
			return all, fractionBits
		}
	}
	return nil, 0
}

// curve is a channel's result as a function of its accumulator. It is flat below low and above high.
type curve struct {
	layers.Rounding
	gemm.Filter
	low, high int
}

func (c curve) at(accumulator int) int {
	return int(c.Round(int64(accumulator*c.Multiplier + c.Offset)))
}

// step is the least accumulator that gives at least a result.
func (c curve) step(result int) int {
	product := (result-c.Rounding.Zero)<<c.Shift - 1<<(c.Shift-1) - c.Offset
	if product <= 0 {
		return product / c.Multiplier
	}
	return symbolic.CeilDiv(product, c.Multiplier)
}

// trim sets low and high. It fails if the accumulator could wrap, or the slope is so steep that fit would overflow.
func (c *curve) trim() bool {
	const mostReach, mostSlope = 1 << 30, 64
	c.low, c.high = c.Bias, c.Bias
	for _, w := range c.Weights {
		c.low, c.high = c.low+min(w*math.MinInt8, w*math.MaxInt8), c.high+max(w*math.MinInt8, w*math.MaxInt8)
	}
	if max(-c.low, c.high) >= mostReach || c.Multiplier>>c.Shift >= mostSlope {
		return false
	}
	if first, last := c.at(c.low), c.at(c.high); first < last {
		c.low, c.high = c.step(first+1)-1, c.step(last)
	} else {
		c.high = c.low
	}
	return true
}

// fit tries the slopes next to the true one.
func (c curve) fit(fractionBits int) (_ staircase, exact bool) {
	nearest := int(math.Round(math.Ldexp(float64(c.Multiplier), resultShift+fractionBits-c.Shift)))
	first, last := c.at(c.low), c.at(c.high)
	for _, slope := range []int{nearest, nearest - 1, nearest + 1, nearest - 2, nearest + 2} {
		// The offset must be at least from, and less than to.
		from, to := math.MinInt, math.MaxInt
		meet := func(accumulator int) {
			offset := c.at(accumulator)<<resultShift - (accumulator-c.low)*slope>>fractionBits
			from, to = max(from, offset), min(to, offset+1<<resultShift)
		}
		meet(c.low)
		for result := first + 1; result <= last && from < to; result++ {
			step := c.step(result)
			meet(step - 1)
			meet(step)
		}
		if slope >= 0 && from < to {
			return staircase{c.low, c.high - c.low, slope >> fractionBits, slope & (1<<fractionBits - 1), from}, true
		}
	}
	return staircase{}, false
}
