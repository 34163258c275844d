package cuda

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/internal/packed"
	"github.com/smelt/smelt/tensor"
)

const wordBits = 32

// codesOf refuses quantised weights of which one word would need several scales.
func codesOf(l *layers.Layer) (*packed.Product, error) {
	w, err := packed.Of(l)
	if err == nil && w.Blocks() > 1 && w.Block*w.Bits()%wordBits != 0 {
		err = fmt.Errorf("its blocks of %d weights do not fill words", w.Block)
	}
	return &w, err
}

// packCodes makes the "codes" of runtime/quantized.h, in rows of whole loads, with their "scales" and any "zeros".
func packCodes(w *packed.Product) ([]targets.Packed, error) {
	m, err := w.Load()
	if err != nil {
		return nil, err
	}
	layout := gemm.Layout{NR: 1, KR: 8 * widestLoad / m.Bits(), Bits: m.Bits()}
	if !m.Ternary {
		layout.Shift = func(gemm.Filter) int { return 1 << (m.Bits() - 1) }
	}
	panels := gemm.Panels{Width: 1, Runs: 1, Run: m.Outputs}
	codes, rows := layout.Pack(tensor.Uint32, panels, m.Filters()), panels.Channels()
	all := []targets.Packed{{Name: "codes", Data: codes}, {Name: "scales", Data: m.Parameters(m.ScaleType, rows, m.Scale)}}
	if m.ZeroType != 0 {
		all = append(all, targets.Packed{Name: "zeros", Data: m.Parameters(m.ZeroType, rows, m.Zero)})
	}
	return all, nil
}

// quantized is what the template makes a smelt_quantized of.
type quantized struct {
	*packed.Product
	// Output spells which row of the weights a column is. A run has Words words.
	Output string
	Words  int
	// Zeros is nil if the weights are symmetric.
	Zeros *targets.Operand
}

// PerWord is the weights in a word.
func (q quantized) PerWord() int { return wordBits / q.Bits() }

// Middle is the code of a weight of 0, before any zero point.
func (q quantized) Middle() int { return 1 << (q.Bits() - 1) }

// HasWholeZeros reports whether all zero points are integers.
func (q quantized) HasWholeZeros() bool { return q.Zeros == nil || q.Zeros.Type.IsInteger() }

// quantized returns the weights in the longest runs, up to a width, that share a scale.
func (p *product) quantized(width int) *quantized {
	w := p.codes
	if w.Blocks() > 1 {
		width = lowestBit(width | w.Block)
	}
	outputs := axesOf(p.PerChannel(array("", tensor.Uint8, w.Outputs)), p.Layer.Outputs[0].Shape)
	return &quantized{
		Product: w, Output: sum(0, over("batch", p.batch, outputs), over("column", p.column, outputs)),
		Words: min(max(width*w.Bits()/wordBits, 1), widestLoad/4),
	}
}
