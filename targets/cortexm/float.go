package cortexm

import (
	"errors"
	"math"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// floatUnit is an instruction set for floats.
type floatUnit struct {
	// gemm names the template that multiplies.
	gemm string
	// pixels is the rows of a tile. Its columns are a multiple of vector, and at most mostLanes.
	pixels, vector, mostLanes int
	// wholeRest says that the rows after the last whole tile make one tile, if their count is known.
	wholeRest bool
	// tall, if set, is the unit for many rows of weights that need no unpacking.
	tall      *floatUnit
	depthwise depthwiseUnit
	// depthwiseLanes bounds the channels of a depthwise step. The unit's reach counts elements.
	depthwiseLanes int
}

const floatLanes = 8

// lanes returns the width of panels, up to most, that computes some channels at the least cost.
func (u floatUnit) lanes(channels, most int) int {
	cost := func(width int) int { return symbolic.CeilDiv(channels, width) * (2*width + max(u.vector, 2)) }
	best := most
	for width := most - u.vector; width > 0; width -= u.vector {
		if cost(width) < cost(best) {
			best = width
		}
	}
	return best
}

// forRows returns the unit that suits so many rows.
func (u floatUnit) forRows(rows int) floatUnit {
	if u.tall != nil && rows >= u.tall.pixels-2 {
		return *u.tall
	}
	return u
}

// floatFormat is how a routine finishes its sums.
type floatFormat struct {
	// Half says that the tensors have 16 bits.
	Half bool
	// bounds are applied in their order. NaN passes them.
	bounds []bound
}

type bound struct {
	Upper bool
	// Bits are those of a float32.
	Bits     int
	Register string
}

// Size is the bytes of an element.
func (f floatFormat) Size() int {
	if f.Half {
		return 2
	}
	return 4
}

// boundsIn gives the bounds consecutive registers.
func (f floatFormat) boundsIn(bank string, first int) []bound {
	bounds := slices.Clone(f.bounds)
	for i := range bounds {
		bounds[i].Register = register(bank, first+i)
	}
	return bounds
}

// formatOf refuses an epilogue that does more than clamp. That then stays a layer of its own, which works in place.
func formatOf(p gemm.Product) (floatFormat, error) {
	f := floatFormat{Half: p.Layer.Inputs[0].Type == tensor.Float16}
	low, high, ok := p.Epilogue().Program.Clamp()
	if !ok {
		return f, errors.New("its epilogue is no clamp")
	}
	if !math.IsInf(low, -1) {
		f.bounds = append(f.bounds, bound{Bits: floatBits(tensor.Float32, low)})
	}
	if !math.IsInf(high, 1) {
		f.bounds = append(f.bounds, bound{Upper: true, Bits: floatBits(tensor.Float32, high)})
	}
	return f, nil
}

func floatBits(t tensor.Type, v float64) int { return int(tensor.FloatScalar(t, v).Bits) }

// floatBiases returns the bias of each channel, or zeros if it is not wanted. A spare lane gets the first channel's.
func floatBiases(p gemm.Product, wanted bool) (func(channel int) float64, error) {
	if !wanted {
		return func(int) float64 { return 0 }, nil
	}
	biases, err := p.Layer.Inputs[p.Bias].Evaluate()
	return func(channel int) float64 { return biases.Float(max(channel, 0) % biases.Size()) }, err
}

// floatFilters have the bits of their weights as a type, and those of their bias as a float32.
func floatFilters(p gemm.Product, t tensor.Type, withBias bool) (gemm.Filters, error) {
	weights, err := p.FloatWeights()
	if err != nil {
		return nil, err
	}
	bias, err := floatBiases(p, withBias)
	return func(channel int) gemm.Filter {
		f := gemm.Filter{Bias: floatBits(tensor.Float32, bias(channel)), Weights: make([]int, p.Depth())}
		for k, weight := range weights(channel) {
			f.Weights[k] = floatBits(t, weight)
		}
		return f
	}, err
}
