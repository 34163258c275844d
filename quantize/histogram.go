package quantize

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// droppedBits leaves a float32 its sign, its exponent and 6 bits more, which number its bin. Bins are thus at most 1.6%
// wide whatever the range, and need no first pass to find it.
const droppedBits = 17

// leastNormal is above the bin of 0.
const leastNormal = 0x1p-126

const mostPeaks = 5

// histogram describes floats. Its range always holds 0.
type histogram struct {
	low, high float64
	counts    map[uint32]int
	// tensors counts those that it describes.
	tensors int
	// peaks has, below 0 and above, the greatest magnitudes of the few tensors that reach the furthest, in rising order.
	peaks [2][]float64
}

// binCounts is room in which to count.
type binCounts [1 << (32 - droppedBits)]int32

// histogramOf leaves the scratch as it finds it, all zeros. If the tensor holds NaN, so does the range.
func histogramOf(t *tensor.Tensor, scratch *binCounts) histogram {
	var low, high float32
	var used []uint32
	for at := 0; at < len(t.Data); at += 4 {
		bits := binary.LittleEndian.Uint32(t.Data[at:])
		if v := math.Float32frombits(bits); !(v >= low && v <= high) {
			low, high = min(low, v), max(high, v)
		}
		bin := bits >> droppedBits
		if scratch[bin]++; scratch[bin] == 1 {
			used = append(used, bin)
		}
	}
	h := histogram{float64(low), float64(high), make(map[uint32]int, len(used)), 1, [2][]float64{{-float64(low)}, {float64(high)}}}
	for _, bin := range used {
		h.counts[bin], scratch[bin] = int(scratch[bin]), 0
	}
	return h
}

func (h *histogram) add(other histogram) {
	if h.counts == nil {
		h.counts = map[uint32]int{}
	}
	h.low, h.high = min(h.low, other.low), max(h.high, other.high)
	h.tensors += other.tensors
	for side, peaks := range other.peaks {
		all := slices.Sorted(slices.Values(slices.Concat(h.peaks[side], peaks)))
		h.peaks[side] = all[max(len(all)-mostPeaks, 0):]
	}
	for bin, count := range other.counts {
		h.counts[bin] += count
	}
}

type bin struct{ value, count float64 }

// bins lists the middle of each bin in rising order, clamped to the range.
func (h *histogram) bins() []bin {
	var bins []bin
	for number, count := range h.counts {
		middle := float64(math.Float32frombits(number<<droppedBits | 1<<(droppedBits-1)))
		bins = append(bins, bin{min(max(middle, h.low), h.high), float64(count)})
	}
	slices.SortFunc(bins, func(a, b bin) int { return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.count, b.count)) })
	return bins
}

// room is how far a range of 8 bits should reach beyond the samples on one side. The gaps between their peaks tell how
// far other inputs will go. Clipping those weighs against a coarser grid only where there are few values.
func (h *histogram) room(side int) float64 {
	const mostSpreads = 3
	peaks := h.peaks[side]
	if len(peaks) < 2 || peaks[len(peaks)-1] == peaks[len(peaks)-2] { // One value twice is a bound.
		return 0
	}
	// The excess over a high level is taken to be exponential, with this mean.
	var spread, count float64
	for _, peak := range peaks[1:] {
		spread += (peak - peaks[0]) / float64(len(peaks)-1)
	}
	for _, n := range h.counts {
		count += float64(n)
	}
	spreads := math.Log(12 * math.MaxUint8 * math.MaxUint8 * spread / (count * (h.high - h.low)))
	return min(spread*min(max(spreads, 0), mostSpreads), peaks[len(peaks)-1]/2)
}

// percentile is the range below whose top, and above whose bottom, the given percentage of the values lies.
func (h *histogram) percentile(percent float64) (low, high float64) {
	bins, total := h.bins(), 0.0
	for _, b := range bins {
		total += b.count
	}
	end := func(extreme float64) float64 {
		outside := 0.0
		for i, b := range bins {
			if outside += b.count; outside > total*(100-percent)/100 && i > 0 {
				return b.value
			} else if outside > total*(100-percent)/100 {
				break
			}
		}
		return extreme
	}
	low = min(end(h.low), 0)
	slices.Reverse(bins)
	if high = max(end(h.high), 0); high-low < leastScale { // nearly all values are 0
		return h.low, h.high
	}
	return low, high
}

// leastError is the range that gives the least squared error of rounding and clipping together. It narrows one end at a
// time. Before a logarithm, what counts is the error relative to each value.
func (h *histogram) leastError(t tensor.Type, isRelative bool) (low, high float64) {
	const rounds, shrink, narrowest = 2, 0.98, 0.01
	bins := h.bins()
	errorOf := func(low, high float64) (sum float64) {
		step := gridOf(t, low, high).scale
		for _, b := range bins {
			// A value within half a step of 0 becomes 0; others are as likely to round one way as another.
			clipped := b.value - min(max(b.value, low), high)
			e := clipped*clipped + min(b.value*b.value, step*step/12)
			if isRelative && b.value >= leastNormal {
				e = math.Pow(math.Log(max(b.value/high, 1)), 2) + math.Pow(math.Log1p(step/b.value), 2)/12
			}
			sum += b.count * e
		}
		return sum
	}
	low, high = h.low, h.high
	least := errorOf(low, high)
	for range rounds {
		for share := 1.0; share > narrowest && h.high > 0; share *= shrink {
			if e := errorOf(low, h.high*share); e < least {
				least, high = e, h.high*share
			}
		}
		for share := 1.0; share > narrowest && h.low < 0; share *= shrink {
			if e := errorOf(h.low*share, high); e < least {
				least, low = e, h.low*share
			}
		}
	}
	return low, high
}
