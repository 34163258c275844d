package floats

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// With --math bfloat16, a product rounds each two neighbouring channels to a pair of bfloat16, which takes the place of
// one float in the staged rows and in the weights. All else sees half the channels.

// pairType is that of packed pairs. Vectors load its bits as they are.
const pairType = tensor.Int32

// takesPairs leaves in float32 the weights that are known only at run time, and images of a few channels.
func (p *product) takesPairs() bool {
	return p.Bfloat16 && p.packed && p.mayFold && p.channels > fewChannels && (p.groups == 1 || p.channels%2 == 0)
}

// usePairs halves the channels if the product takes pairs.
func (p *product) usePairs() {
	if p.takesPairs() {
		p.paired, p.channels = p.channels, symbolic.CeilDiv(p.channels, 2)
	}
}

// readPairs is gemm.Product.FloatBits for pairs. An odd number of channels ends in a zero.
func readPairs(l *layers.Layer) (func(column int, to []int), error) {
	p, t := gemm.Of(l), l.Inputs[1].Type
	read, err := p.FloatBits()
	filter, pairs := make([]int, p.Depth()), symbolic.CeilDiv(p.Inputs, 2)
	return func(column int, to []int) {
		read(column, filter)
		clear(to)
		for tap := range p.Taps {
			for i, bits := range filter[tap*p.Inputs:][:p.Inputs] {
				rounded := tensor.Scalar{Type: t, Bits: uint64(bits)}.Cast(tensor.BFloat16)
				to[tap*pairs+i/2] |= int(rounded.Bits) << (i % 2 * 16)
			}
		}
	}, err
}

// rounding makes pairs of two vectors on each round of its Loops.
type rounding struct {
	Loops         vec.Nest
	First, Second vec.Access
	Pairs         vec.Store
}

// newRoundings rounds a run of so many floats of a type.
func newRoundings(to, from vec.Pointer, t tensor.Type, count symbolic.Int, lanes int) (all []rounding) {
	full := symbolic.Const(lanes)
	for _, piece := range vec.Cover("i", count, 2*lanes, 2*lanes) {
		first := vec.Access{At: from.Add(piece.Start), Type: t, Stride: 1}
		second, pairs := first, vec.Floats(to.Add(piece.Start.Div(2)))
		first.Count = vec.Partial(symbolic.Min(piece.Count, full), lanes)
		second.At = second.At.Add(symbolic.Min(piece.Count, full))
		second.Count = vec.Partial(symbolic.Max(piece.Count.Sub(full), vec.Zero), lanes)
		pairs.Count = vec.Partial(piece.Count.Plus(1).Div(2), lanes)
		all = append(all, rounding{piece.Loops, first, second, pairs.Gets("pairs")})
	}
	return all
}
