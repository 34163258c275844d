// Package packed shows the narrow and the quantised weights of float products in one form, from which each target
// makes the panels that its kernels read.
package packed

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// Product is a matrix product or a convolution whose weights are not stored in the type of its input.
type Product struct {
	// Type is that of the weights. They have a row for each output channel, in the order of a PackedConv's.
	Type           tensor.Type
	Outputs, Depth int
	// Block is how many weights of a row share a scale. Floats have none, and count as one block.
	Block   int
	Ternary bool
	// Filter is zero for a matrix product.
	Filter   layers.Filter
	Epilogue layers.Program
	// Bias numbers the input that is added.
	Bias int

	layer *layers.Layer
}

// Of describes a packed layer, or a MatMul or a Conv with narrow weights. It refuses weights that are not constant.
func Of(l *layers.Layer) (Product, error) {
	w, shared := l.Inputs[1], gemm.Of(l)
	p := Product{
		Type: w.Type, Outputs: shared.Channels(), Depth: shared.Depth(), Block: shared.Block, Ternary: shared.Ternary,
		Filter: shared.Filter, Epilogue: shared.Epilogue().Program, Bias: shared.Bias, layer: l,
	}
	if p.Block == 0 || p.Block > p.Depth {
		p.Block = p.Depth
	}
	if w.Shape.Size() > p.Outputs*p.Depth {
		return p, errors.New("its weights are several matrices")
	}
	return p, shared.RequireWeights()
}

// Bits is the width of a weight.
func (p Product) Bits() int { return p.Type.Bits() }

// Blocks is the number of blocks in a row. The last may be shorter.
func (p Product) Blocks() int { return symbolic.CeilDiv(p.Depth, p.Block) }

// Matrix is the data of a Product.
type Matrix struct {
	Product
	// ScaleType is the narrowest float that holds every scale, if there are several in a row, and otherwise their own.
	ScaleType tensor.Type
	// ZeroType holds every zero point as Zero gives it. It is 0 if all are 0, as they are for symmetric weights.
	ZeroType tensor.Type

	weights, scales, zeros *tensor.Tensor
}

// Load evaluates the weights.
func (p Product) Load() (*Matrix, error) {
	data, err := targets.Constants(p.layer.Inputs[1:p.Bias]...)
	if err != nil {
		return nil, err
	}
	m := &Matrix{Product: p, weights: data[0]}
	if p.Type.IsFloat() {
		view := tensor.Contiguous(m.weights.Shape).Transpose(tensor.ChannelsLast(len(m.weights.Shape)))
		if p.Filter.Groups == 0 {
			view = tensor.Contiguous(tensor.Shape{p.Depth, p.Outputs}).Transpose([]int{1, 0})
		}
		m.weights = m.weights.Select(view)
		return m, nil
	}
	m.scales, m.zeros, m.ScaleType = data[1], data[2], data[1].Type
	if p.Blocks() > 1 && holds(tensor.Float16, m.scales) {
		m.ScaleType = tensor.Float16
	}
	for i := range m.zeros.Size() {
		switch zero := m.zeros.Float(i) - m.middle(); {
		case zero != float64(int8(max(min(zero, 127), -128))):
			m.ZeroType = tensor.Float32
		case zero != 0 && m.ZeroType == 0:
			m.ZeroType = tensor.Int8
		}
	}
	return m, nil
}

func holds(t tensor.Type, data *tensor.Tensor) bool {
	for i := range data.Size() {
		if v := data.At(i); v.Cast(t).Float() != v.Float() {
			return false
		}
	}
	return true
}

// middle is the stored value that Row gives as 0.
func (m *Matrix) middle() float64 { return float64(m.Type.Min() + 1<<(m.Bits()-1)) }

// Row returns the bits of one row's weights, in a buffer that it reuses. Integers are in two's complement: unsigned
// ones have been moved down by half their range. A row that does not exist, such as -1, is zeros.
func (m *Matrix) Row(row int, buffer []uint16) []uint16 {
	codes := slices.Grow(buffer[:0], m.Depth)[:m.Depth]
	if row < 0 || row >= m.Outputs {
		clear(codes)
		return codes
	}
	bits, data, first := m.Bits(), m.weights.Data, row*m.Depth
	if bits == 16 {
		for k := range codes {
			codes[k] = uint16(data[2*(first+k)]) | uint16(data[2*(first+k)+1])<<8
		}
		return codes
	}
	mask, flip := uint16(1)<<bits-1, uint16(m.middle())
	for k := range codes {
		at := (first + k) * bits
		codes[k] = uint16(data[at>>3]>>(at&7))&mask ^ flip
	}
	return codes
}

// Scale is that of a block, or 0 in a row that does not exist.
func (m *Matrix) Scale(row, block int) float64 {
	if row < 0 || row >= m.Outputs {
		return 0
	}
	return m.scales.Float(row*m.Blocks() + block)
}

// Zero is the zero point of a block, for the weights as Row gives them.
func (m *Matrix) Zero(row, block int) float64 {
	if row < 0 || row >= m.Outputs {
		return 0
	}
	return m.zeros.Float(row*m.Blocks()+block) - m.middle()
}

// Filters gives each Row to a gemm.Layout.
func (m *Matrix) Filters() gemm.Filters {
	var codes []uint16
	return func(row int) gemm.Filter {
		f := gemm.Filter{Weights: make([]int, m.Depth)}
		codes = m.Row(row, codes)
		for k, code := range codes {
			f.Weights[k] = int(code)
		}
		return f
	}
}

// Parameters arranges Scale or Zero as [panel][block][lane].
func (m *Matrix) Parameters(t tensor.Type, panels [][]int, at func(row, block int) float64) *tensor.Tensor {
	lanes, blocks := len(panels[0]), m.Blocks()
	data := tensor.New(t, tensor.Shape{len(panels), blocks * lanes})
	for i, panel := range panels {
		for lane, row := range panel {
			for block := range blocks {
				data.SetFloat((i*blocks+block)*lanes+lane, at(row, block))
			}
		}
	}
	return data
}
