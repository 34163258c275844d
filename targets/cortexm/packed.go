package cortexm

import (
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/tensor"
)

// packedFormat describes narrow or quantised weights as the float routines read them. A panel is rows of floatLanes
// values. For each block it has a row of any zero points, a row for each step, and a row of any scales. The last row
// is the biases, in 32 bits.
type packedFormat struct {
	// Type is that of the weights. ScaleType and ZeroType are 0 if there is no such row.
	Type, ScaleType, ZeroType tensor.Type
	Ternary                   bool
	depth, Block              int
}

// Blocks counts them all. Tail is the steps of a last block that is not whole.
func (f *packedFormat) Blocks() int      { return symbolic.CeilDiv(f.depth, f.Block) }
func (f *packedFormat) WholeBlocks() int { return f.depth / f.Block }
func (f *packedFormat) Tail() int        { return f.depth % f.Block }

// packedPosition is the first bit of a value in a run of rows. Lanes that lie a vector apart share a word if they have
// 16 bits, and a byte if they have under 8, so that one load serves both vectors.
func packedPosition(bits, row, lane int) int {
	const vector = floatLanes / 2
	shared := bits
	if bits == 16 || bits < 8 {
		shared = max(2*bits, 8)
	}
	field, perLane := 2*row+lane/vector, shared/bits
	return (field/perLane*vector+lane%vector)*shared + field%perLane*bits
}

// writeRows adds rows to a panel, up to a whole word.
func writeRows(w *gemm.Writer, bits, rows int, at func(row, lane int) int) {
	words := make([]int, symbolic.CeilDiv(rows*floatLanes*bits, 32))
	for row := range rows {
		for lane := range floatLanes {
			position := packedPosition(bits, row, lane)
			words[position/32] |= at(row, lane) & (1<<bits - 1) << (position % 32)
		}
	}
	w.Words(words...)
}

func packWeights(p gemm.Product, weights packed.Product, withBias bool) ([]targets.Packed, error) {
	m, err := weights.Load()
	if err != nil {
		return nil, err
	}
	bias, err := floatBiases(p, withBias)
	if err != nil {
		return nil, err
	}
	f := &packedFormat{m.Type, m.ScaleType, m.ZeroType, m.Ternary, p.Depth(), m.Block}
	panels := p.Panels(floatLanes)
	var w gemm.Writer
	var codes [floatLanes][]uint16
	for _, channels := range panels.Channels() {
		writeValues := func(t tensor.Type, of func(channel, block int) float64, block int) {
			if t != 0 {
				writeRows(&w, t.Bits(), 1, func(_, lane int) int { return floatBits(t, of(channels[lane], block)) })
			}
		}
		for lane, channel := range channels {
			codes[lane] = m.Row(channel, codes[lane])
		}
		for block := range f.Blocks() {
			first := block * f.Block
			writeValues(f.ZeroType, m.Zero, block)
			writeRows(&w, f.Type.Bits(), min(f.Block, f.depth-first), func(step, lane int) int {
				return int(codes[lane][first+step])
			})
			writeValues(f.ScaleType, m.Scale, block)
		}
		writeValues(tensor.Float32, func(channel, _ int) float64 { return bias(channel) }, 0)
	}
	return packedPanels(w, panels.Count(), panels.Reach(), f), nil
}

// packedGemm is newGemm for the weights of a layer that packed.Of takes.
func (u floatUnit) packedGemm(l *layers.Layer) (floatGemm, packed.Product, error) {
	weights, err := packed.Of(l)
	if err != nil {
		return floatGemm{}, weights, err
	}
	if weights.Ternary && u.vector == 1 {
		return floatGemm{}, weights, errors.New("its weights are ternary, which the generic kernel adds as quickly")
	}
	routine, err := u.newGemm(gemm.Of(l))
	routine.Lanes, routine.HalfWeights = floatLanes, false
	return routine, weights, err
}

func (u floatUnit) parsePackedConv(l *layers.Layer, plan *targets.Plan) error {
	routine, weights, err := u.packedGemm(l)
	if err != nil {
		return err
	}
	c, err := parseConv(l)
	if err != nil {
		return err
	}
	if c.Groups > 1 && c.Outputs < floatLanes/2 {
		return errors.New("its groups would leave most of each panel empty")
	}
	u.planConv(c, routine, plan)
	plan.Pack = func() ([]targets.Packed, error) { return packWeights(c.Product, weights, true) }
	return nil
}

func (u floatUnit) parsePackedMatMul(l *layers.Layer, plan *targets.Plan) error {
	routine, weights, err := u.packedGemm(l)
	if err != nil {
		return err
	}
	p := gemm.Of(l)
	m, err := u.planMatMul(p, routine, false, plan)
	plan.Pack = func() ([]targets.Packed, error) { return packWeights(p, weights, !m.AddsBias) }
	return err
}
