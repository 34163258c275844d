package gemm

import (
	"encoding/binary"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// LowBits is how many bits of an exact sum stay in its accumulator, while the rest is kept as a carry. That leaves
// room for 508 products of int16 and int8, after which a kernel must have moved the upper bits to the carry again.
const LowBits = 24

// Filter is all that one output channel needs. The zero Filter fills the spare lanes of a last panel.
type Filter struct {
	// Weights go tap by tap, and within a tap channel by channel. Integers are less their zero point, which is Zero.
	// Floats are their bits.
	Weights []int
	Zero    int
	// Bias has the input's zero point folded in. Where sums are exact it is the LowBits, and Carry is the rest.
	Bias, Carry        int
	Multiplier, Offset int
}

// Centered returns one of the Weights, or 0 for a position outside them, such as -1.
func (f Filter) Centered(k int) int {
	if k < 0 || k >= len(f.Weights) {
		return 0
	}
	return f.Weights[k]
}

// Stored is Centered for the weights as the model has them.
func (f Filter) Stored(k int) int {
	if k < 0 || k >= len(f.Weights) {
		return 0
	}
	return f.Weights[k] + f.Zero
}

// Gather returns the filter with depth weights, each Centered at the position that source gives.
func (f Filter) Gather(depth int, source func(k int) int) Filter {
	weights := make([]int, depth)
	for k := range weights {
		weights[k] = f.Centered(source(k))
	}
	f.Weights = weights
	return f
}

// Field is a word that each channel has.
type Field func(Filter) int

// The fields of a Filter.
var (
	Bias        Field = func(f Filter) int { return f.Bias }
	Carry       Field = func(f Filter) int { return f.Carry }
	Multiplier  Field = func(f Filter) int { return f.Multiplier }
	Offset      Field = func(f Filter) int { return f.Offset }
	Zero        Field = func(f Filter) int { return f.Zero }
	NegatedZero Field = func(f Filter) int { return -f.Zero }
)

// Filters reads the filter of an output channel. Each call makes it anew, so a large layer is never held unpacked.
type Filters func(channel int) Filter

// Bits is the width, 8 or 16, that holds the integer weights of so many channels.
func (f Filters) Bits(channels int) int {
	for channel := range channels {
		if slices.ContainsFunc(f(channel).Weights, func(w int) bool { return w != int(int8(w)) }) {
			return 16
		}
	}
	return 8
}

// Weights returns Filters that have only Weights and Zero. It needs RequireWeights, and a layer with one matrix of
// weights that is not packed.
func (p Product) Weights() (Filters, error) {
	w, err := p.Layer.Inputs[1].Evaluate()
	if err != nil {
		return nil, err
	}
	return func(channel int) (f Filter) {
		if p.WeightZeros == nil {
			f.Weights = read(p, w.Shape, channel, func(i int) int { return int(w.At(i).Bits) })
			return f
		}
		f.Zero = p.WeightZeros[channel]
		f.Weights = read(p, w.Shape, channel, func(i int) int { return int(w.Int(i)) - f.Zero })
		return f
	}, nil
}

// FloatBits is Weights of floats, into a buffer of Depth elements that the caller reuses. A large layer then leaves no
// garbage, which would double the memory that compiling takes.
func (p Product) FloatBits() (func(channel int, to []int), error) {
	w, err := p.Layer.Inputs[1].Evaluate()
	bits := func(i int) int { return int(w.At(i).Bits) }
	if p.Layer.Inputs[1].Type == tensor.Float32 { // as most weights of large models are
		bits = func(i int) int { return int(binary.LittleEndian.Uint32(w.Data[4*i:])) }
	}
	return func(channel int, to []int) { readInto(to, p, w.Shape, channel, bits) }, err
}

// read puts one channel's weights in the order of a patch.
func read[N any](p Product, w tensor.Shape, channel int, at func(i int) N) []N {
	return readInto(make([]N, p.Depth()), p, w, channel, at)
}

func readInto[N any](weights []N, p Product, w tensor.Shape, channel int, at func(i int) N) []N {
	if !p.IsConvolution() {
		for k := range weights {
			weights[k] = at(k*p.Outputs + channel)
		}
		return weights
	}
	inputs, outputs := w[1], w[0]/p.Filter.Groups // the layer's own, whatever groups are merged
	first := channel % p.Outputs / outputs * inputs
	for input := range inputs {
		for tap := range p.Taps {
			weights[tap*p.Inputs+first+input] = at((channel*inputs+input)*p.Taps + tap)
		}
	}
	return weights
}

// Filters reads a QConv that has passed RequireFilters, for a kernel that adds inputShift to each input and otherwise
// multiplies the inputs as they are.
func (p Product) Filters(inputShift int) (Filters, error) {
	constants, err := targets.Constants(p.Layer.Inputs[1], p.Layer.Inputs[p.Bias])
	if err != nil {
		return nil, err
	}
	weights, err := p.Weights()
	biases := p.Layer.Op.(layers.QConv).FoldedBias(constants[0], constants[1], inputShift)
	return func(channel int) Filter {
		f := weights(channel)
		if f.Bias = biases[channel]; p.Exact {
			f.Bias, f.Carry = f.Bias&(1<<LowBits-1), f.Bias>>LowBits
		}
		if p.Requant != nil {
			f.Multiplier = int(p.Requant.Multipliers[channel])
		}
		if p.HasOffsets() {
			f.Offset = int(p.Requant.Offsets[channel])
		}
		return f
	}, err
}

// FloatWeights is Weights for a kernel that stores floats in another type than the model does.
func (p Product) FloatWeights() (func(channel int) []float64, error) {
	w, err := p.Layer.Inputs[1].Evaluate()
	if err != nil {
		return nil, err
	}
	return func(channel int) []float64 { return read(p, w.Shape, channel, w.Float) }, nil
}
