package passes

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// band is some columns of a matrix, and the rows outside of which they are zero.
type band struct{ column, columns, row, rows int }

// bandsOf cuts a matrix into bands that are at most a third of it. It returns nil if there are none.
func bandsOf(rows, columns int, isZero func(row, column int) bool) (bands []band) {
	// A band is whole panels of the products' kernels, begins at a word of bytes, and has code that its zeros must pay for.
	const panel, word, mostBands, leastSaved = 8, 4, 10, 768
	width := symbolic.RoundUp(symbolic.CeilDiv(columns, mostBands), panel)
	kept := 0
	for column := 0; column < columns; column += width {
		b, end := band{column, min(width, columns-column), 0, 0}, rows
		isEmpty := func(row int) bool {
			for c := range b.columns {
				if !isZero(row, column+c) {
					return false
				}
			}
			return true
		}
		for b.row < end-1 && isEmpty(b.row) {
			b.row++
		}
		for b.row < end-1 && isEmpty(end-1) {
			end--
		}
		b.row -= b.row % word
		b.rows = min(symbolic.RoundUp(end-b.row, word), rows-b.row)
		bands, kept = append(bands, b), kept+b.rows*b.columns
	}
	if 3*kept > rows*columns || rows*columns-kept < leastSaved*len(bands) {
		return nil
	}
	return bands
}

// skipZeroBands multiplies by a banded constant matrix, such as a mel bank, a band at a time. An input that is no
// finite number then spoils only the bands that it meets.
func (c *context) skipZeroBands(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	isMatrix := func(v *layers.Value) bool {
		const largest = 1 << 20 // A larger one is no filter bank, and would be costly to evaluate here.
		return v.IsConstant() && v.Rank() == 2 && v.Shape.Size() > 0 && v.Shape.Size() <= largest
	}
	var banded func() *layers.Value
	switch op := old.Op.(type) {
	case layers.QDense:
		if isMatrix(in[1]) {
			banded = func() *layers.Value { return bandedDense(b, op, in) }
		}
	case layers.MatMul:
		if len(op.Epilogue) == 0 && isMatrix(in[1]) {
			banded = func() *layers.Value { return c.bandedMatMul(b, in[0], in[1], in[2]) }
		} else if len(op.Epilogue) == 0 && isMatrix(in[0]) && in[2].Rank() == 0 {
			banded = func() *layers.Value {
				if product := c.bandedMatMul(b, transposed(b, in[1]), transposed(b, in[0]), in[2]); product != nil {
					return transposed(b, product)
				}
				return nil
			}
		}
	}
	if banded == nil || y.IsConstant() || y.IsDynamic() {
		return nil
	}
	return attempt(y, banded)
}

// eachBand joins the products of the bands. It returns nil if there are none.
func eachBand(b *layers.Builder, bands []band, x, w, bias *layers.Value, opOf func(band) layers.Op) *layers.Value {
	var parts []*layers.Value
	for _, band := range bands {
		own := bias
		if last := bias.Rank() - 1; last >= 0 && bias.Shape[last] > 1 {
			own = b.Slice(bias, last, band.column, band.columns, 1)
		}
		weights := b.Slice(b.Slice(w, 0, band.row, band.rows, 1), 1, band.column, band.columns, 1)
		parts = append(parts, b.One(opOf(band), b.Slice(x, x.Rank()-1, band.row, band.rows, 1), weights, own))
	}
	if parts == nil {
		return nil
	}
	return b.Concat(parts[0].Rank()-1, parts...)
}

// filterBank returns the product as one layer that skips all zeros, or nil if the target has no kernel for that.
func (c *context) filterBank(b *layers.Builder, x, w, bias *layers.Value) []*layers.Value {
	const taps = 4
	if x.Type != tensor.Float32 || !bias.IsConstant() || bias.Rank() > 0 && bias.Shape[:bias.Rank()-1].Size() > 1 {
		return nil
	}
	op, biases := layers.FilterBank{Bands: layers.BandsOf(b.Data(w), taps)}, b.Data(bias).Floats()
	for i := range op.Bands {
		op.Bands[i].Bias = biases[i%len(biases)]
	}
	if op.Bands == nil {
		return nil
	}
	return c.ifBound(b.One(op, x))
}

func (c *context) bandedMatMul(b *layers.Builder, x, w, bias *layers.Value) *layers.Value {
	if y := c.filterBank(b, x, w, bias); y != nil {
		return y[0]
	}
	data := b.Data(w)
	bands := bandsOf(w.Shape[0], w.Shape[1], func(row, column int) bool { return data.Float(row*w.Shape[1]+column) == 0 })
	return eachBand(b, bands, x, w, bias, func(band) layers.Op { return layers.MatMul{} })
}

func bandedDense(b *layers.Builder, op layers.QDense, in []*layers.Value) *layers.Value {
	w := b.Data(in[1])
	bands := bandsOf(w.Shape[0], w.Shape[1], func(row, column int) bool {
		return int(w.Int(row*w.Shape[1]+column)) == op.WeightZeros[column]
	})
	return eachBand(b, bands, in[0], in[1], in[2], func(band band) layers.Op {
		part := op
		part.WeightZeros = op.WeightZeros[band.column:][:band.columns]
		if op.Requant != nil {
			part.Requant = new(*op.Requant)
			part.Requant.Multipliers = op.Requant.Multipliers[band.column:][:band.columns]
		}
		if op.HasOffsets() {
			part.Requant.Offsets = op.Requant.Offsets[band.column:][:band.columns]
		}
		return part
	})
}
