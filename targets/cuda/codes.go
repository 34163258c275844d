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
	bits, middle := m.Bits(), uint16(1)<<(m.Bits()-1)
	if m.Ternary {
		middle = 0
	}
	pitch := gemm.RoundUp(m.Depth*bits, 8*widestLoad) / 8
	codes := tensor.New(tensor.Uint32, tensor.Shape{m.Outputs, pitch / 4})
	var row []uint16
	for i := range m.Outputs {
		row = m.Row(i, row)
		for k, code := range row {
			codes.Data[i*pitch+k*bits/8] |= byte(code^middle) << (k * bits % 8)
		}
	}
	rows := m.Panels(1, m.Outputs)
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
