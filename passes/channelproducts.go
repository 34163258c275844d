package passes

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// mixer is a convolution or a dense layer, seen as a matrix with a row for each output channel and a column for each
// input channel, whose entries are the taps of a window. A depthwise convolution has one column.
type mixer struct {
	layers.Product
	layer               *layers.Layer
	b                   *layers.Builder
	rows, columns, taps int
	isDepthwise         bool
	// in is nil unless the layer sums over channels that are tracked.
	in, out *channels
	// sums bounds each row's accumulator in an integer layer.
	sums []span
}

func (a *channelAnalysis) followProduct(l *layers.Layer) bool {
	p, _ := layers.ProductOf(l)
	x, w, y := l.Inputs[0], l.Inputs[1], l.Outputs[0]
	if len(p.Epilogue) > 0 || !w.IsConstant() || !l.Inputs[p.Bias].IsConstant() || isShared(w) ||
		!p.IsConvolution() && w.Rank() != 2 || !p.Quantized && (!x.Type.IsFloat() || isDequantized(w)) {
		return false
	}
	m := &mixer{
		Product: p, layer: l, b: &a.b, rows: y.Shape[p.ChannelAxis], columns: w.Shape[1-p.WeightAxis],
		taps: w.Shape[2:].Size(), isDepthwise: p.Filter.Groups > 1,
	}
	in := a.tracked[x]
	if m.isDepthwise {
		if in == nil || !in.isPlain(x, 1) || m.columns != 1 || m.rows != p.Filter.Groups {
			return false
		}
		m.out = &channels{group: in.group}
	} else {
		if in != nil && in.axis == p.ChannelAxis {
			m.in = in
			in.group.root().needsWitness = in.group.root().needsWitness || !p.Quantized
		} else {
			a.pin(l.Inputs)
		}
		m.out, a.ordered = &channels{group: &channelGroup{}}, append(a.ordered, m)
	}
	m.out.axis, m.out.run, m.out.spans = p.ChannelAxis, 1, slices.Repeat([]span{anyOf(y.Type)}, m.rows)
	switch {
	case p.Quantized:
		m.boundIntegers(func(row, column int) span {
			if m.isDepthwise {
				return in.spans[row]
			} else if m.in != nil {
				return in.spans[in.at(column)]
			}
			return anyOf(x.Type)
		})
	case m.isDepthwise:
		a.boundFloats(m, func(row int) bool {
			return in.spans[row].isConstant() && m.ignores(in.spans[row].least, m.floatRow(row))
		})
	case a.mayHoldZeros(w):
		a.boundFloats(m, func(row int) bool { return m.ignores(1, m.floatRow(row)) })
	}
	a.mixers[l], a.tracked[y] = m, m.out
	return true
}

// isDequantized reports whether float weights are stored as integers, which cutting them would undo.
func isDequantized(w *layers.Value) bool {
	_, ok := layers.ProducedBy[layers.Dequantize](w.Root())
	return ok
}

// mayHoldZeros spares dense weights, into which a BatchNorm is still to be folded, from being computed twice.
func (a *channelAnalysis) mayHoldZeros(v *layers.Value) bool {
	holds, known := a.zeros[v]
	if data := v.Literal(); !known && data != nil {
		for i, size := 0, data.Size(); i < size && !holds; i++ {
			holds = data.Float(i) == 0
		}
	} else if !known {
		holds = slices.ContainsFunc(v.Producer.Inputs, a.mayHoldZeros)
	}
	a.zeros[v] = holds
	return holds
}

func (m *mixer) weights() *tensor.Tensor { return m.b.Data(m.layer.Inputs[1]) }

// first is the position of an entry's first tap in the weights.
func (m *mixer) first(row, column int) int {
	if m.IsConvolution() {
		return (row*m.columns + column) * m.taps
	}
	return column*m.rows + row
}

// factorSpan bounds an input less its zero point, wherever a tap falls.
func (m *mixer) factorSpan(x span) span {
	if x = x.plus(exactly(float64(-m.InputZero))); m.Filter.HasPadding() {
		return x.hull(exactly(0))
	}
	return x
}

// entry adds up the positive and the negative taps of an entry of an integer layer.
func (m *mixer) entry(w *tensor.Tensor, row, column int) (positive, negative int) {
	for _, bits := range w.Data[m.first(row, column):][:m.taps] {
		weight := int(bits)
		if w.Type == tensor.Int8 {
			weight = int(int8(bits))
		}
		weight -= m.WeightZeros[row]
		positive, negative = positive+max(weight, 0), negative+min(weight, 0)
	}
	return positive, negative
}

func (m *mixer) boundIntegers(input func(row, column int) span) {
	w, bias := m.weights(), m.b.Data(m.layer.Inputs[m.Bias])
	factors := make([]span, m.columns)
	for row := range m.rows {
		sum := exactly(bias.Float(row))
		for column := range m.columns {
			if row == 0 || m.isDepthwise {
				factors[column] = m.factorSpan(input(row, column))
			}
			positive, negative := m.entry(w, row, column)
			sum = sum.plus(factors[column].times(float64(positive))).plus(factors[column].times(float64(negative)))
		}
		if sum.least < math.MinInt32 || sum.most > math.MaxInt32 { // it may wrap
			sum = anyOf(tensor.Int32)
		}
		if m.sums, m.out.spans[row] = append(m.sums, sum), sum; m.Requant != nil {
			m.out.spans[row] = requantizedSpan(*m.Requant, sum, row)
		}
	}
}

// foldedFactor returns what a column is multiplied by, if that is the same for every tap and a bias can take it in.
func (m *mixer) foldedFactor(column int) (int, bool) {
	factor := m.factorSpan(m.in.spans[m.in.at(column)])
	return int(factor.least), factor.isConstant() && (factor.least == 0 || !m.Exact)
}

func (m *mixer) integerReads(row, column int) bool {
	if positive, negative := m.entry(m.weights(), row, column); positive == negative {
		return false
	}
	_, folds := m.foldedFactor(column)
	return !folds
}

// boundFloats gives the rows that add nothing to their bias that value.
func (a *channelAnalysis) boundFloats(m *mixer, addsNothing func(row int) bool) {
	var biases []span
	for row := range m.rows {
		if !addsNothing(row) {
			continue
		}
		if biases == nil {
			bias := m.layer.Inputs[m.Bias]
			biases = a.constantSpans(bias, bias.Rank()-1, m.out)
		}
		m.out.spans[row] = biases[row]
	}
}

// entries lists some of a matrix's entries by the position of their first tap.
type entries struct{ first, count, step int }

func (m *mixer) floatRow(row int) entries {
	return entries{m.first(row, 0), m.columns, m.first(0, 1)}
}

// ignores reports whether the products of a finite number with float entries are all zero.
func (m *mixer) ignores(x float64, e entries) bool {
	w := m.weights()
	for i := range e.count {
		for tap := range m.taps {
			if weight := w.Float(e.first + i*e.step + tap); weight != 0 && (x != 0 || math.IsNaN(x*weight)) {
				return false
			}
		}
	}
	return true
}

// floatReads is true of a column of zeros too, unless its input is constant: zero times infinity is NaN. Constants
// are not folded, since the sum would round differently.
func (m *mixer) floatReads(column int) bool {
	x := m.in.spans[m.in.at(column)]
	return !x.isConstant() || !m.ignores(x.least, entries{m.first(0, column), m.rows, m.first(1, 0)})
}
