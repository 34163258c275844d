package weights

import (
	"math"
	"slices"

	"github.com/smelt/smelt/quantize/internal/rounding"
	"github.com/smelt/smelt/tensor"
)

// quantize gives each row a scale, or each block if there is a block size and the rows are longer.
func (s *stored) quantize(w *weight, f Format, block int) {
	shape := w.data.Shape
	// The weights that share a scale are a box, and the scales a grid of such boxes.
	box, grid := shape.With(w.rows, 1), tensor.Shape{shape[w.rows]}
	if s.axis, s.block = w.rows, w.blockFor(block); s.block > 0 {
		s.axis, grid = w.depth, shape.With(w.depth, (shape[w.depth]+s.block-1)/s.block)
		box = slices.Repeat(tensor.Shape{1}, len(shape)).With(w.depth, s.block)
	}
	s.scales = tensor.New(w.data.Type, grid)
	place := tensor.Contiguous(shape)
	var offsets []int
	for _, index := range box.Indices() {
		offsets = append(offsets, place.At(index))
	}
	values := make([]float32, len(offsets))
	for position, index := range grid.Indices() {
		first, count := index[0]*place.Strides[w.rows], len(offsets)
		if s.block > 0 {
			start := index[w.depth] * s.block
			first = place.At(index) + (start-index[w.depth])*place.Strides[w.depth]
			count = min(count, shape[w.depth]-start)
		}
		for i, offset := range offsets[:count] {
			values[i] = float32(w.data.Float(first + offset))
		}
		s.scales.SetFloat(position, float64(s.storable(f.scale(values[:count]))))
		scale := s.scales.Float(position)
		for i, v := range values[:count] {
			step := f.nearest(float64(v), scale)
			s.elements.SetInt(first+offsets[i], int64(step))
			difference := float64(v) - step*scale
			s.Signal, s.Noise = s.Signal+float64(v)*float64(v), s.Noise+difference*difference
		}
	}
	s.Bytes = len(s.elements.Data) + len(s.scales.Data)
}

func (f Format) nearest(weight, scale float64) float64 {
	if scale == 0 {
		return 0
	}
	return min(max(math.RoundToEven(weight/scale), float64(f.least)), float64(f.greatest))
}

// carryErrors rounds the weights again, on the same scales.
func (s *stored) carryErrors(w *weight, f Format, carriers []*rounding.Carrier) {
	shape := w.data.Shape
	if len(carriers) != shape[w.rows] || !slices.ContainsFunc(carriers, func(c *rounding.Carrier) bool { return c != nil }) {
		return
	}
	s.Noise = 0
	for row, carrier := range carriers {
		var places []int
		var values, scales []float64
		for _, at := range shape.With(w.rows, 1).Indices() {
			index := tensor.Shape(at).With(w.rows, row)
			place, scale := shape.Position(index), row
			if s.block > 0 {
				index[w.depth] /= s.block
				scale = s.scales.Shape.Position(index)
			}
			places, values, scales = append(places, place), append(values, w.data.Float(place)), append(scales, s.scales.Float(scale))
		}
		carrier.Round(values, func(k int, wanted float64) float64 {
			step := f.nearest(wanted, scales[k])
			s.elements.SetInt(places[k], int64(step))
			s.Noise += (values[k] - step*scales[k]) * (values[k] - step*scales[k])
			return step * scales[k]
		})
	}
}

// blockFor returns the block size for a weight, or 0 for a scale in each row.
func (w *weight) blockFor(wanted int) int {
	shape := w.data.Shape
	depth := shape[w.depth]
	switch row := shape.Size() / shape[w.rows]; {
	case wanted == 0 || row <= wanted:
		return 0
	case row == depth:
		return wanted
	}
	// In a convolution, all blocks must be alike. They run over the channels, anew for each tap.
	for block := min(wanted, depth); 2*block > wanted; block-- {
		if depth%block == 0 {
			return block
		}
	}
	return 0
}

// storable rounds the scale of a block to what a float16 holds, so that kernels can keep it in 16 bits.
func (s *stored) storable(scale float32) float32 {
	rounded := float32(tensor.FloatScalar(tensor.Float16, float64(scale)).Float())
	const least = 0x1p-19 // below this a float16 has under five bits
	if s.block == 0 || math.IsInf(float64(rounded), 0) || max(scale, -scale) < least {
		return scale
	}
	return rounded
}

// extreme returns the weight of the greatest magnitude.
func extreme(weights []float32) float32 {
	var found float32
	for _, w := range weights {
		if max(w, -w) > max(found, -found) {
			found = w
		}
	}
	return found
}

func byteScale(weights []float32) float32 {
	greatest := extreme(weights)
	return max(greatest, -greatest) / 127
}

func meanMagnitude(weights []float32) float32 {
	sum := 0.0
	for _, w := range weights {
		sum += math.Abs(float64(w))
	}
	return float32(sum / float64(len(weights)))
}

// nibbleScale tries several steps near -8 for the extreme weight, and returns the scale that leaves the least squared
// error. It may be negative, since the integers reach further below zero than above.
func nibbleScale(weights []float32) float32 {
	greatest := float64(extreme(weights))
	if greatest == 0 {
		return 0
	}
	best, bestGain := greatest/-8, 0.0
	for _, step := range []float64{-8, -8.4, -7.6, -8.8, -7.2, -9.4} {
		// The sums of the least-squares fit of a scale to these integers.
		var products, squares float64
		for _, w := range weights {
			q := float64(min(max(int(float64(w)*(step/greatest)+16.5)-16, -8), 7))
			products, squares = products+q*float64(w), squares+q*q
		}
		if gain := products * products / squares; gain > bestGain {
			best, bestGain = products/squares, gain
		}
	}
	return float32(best)
}
