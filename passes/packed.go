package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// leastBlock is the fewest weights with one scale that are worth keeping packed, unless they are a whole row.
const leastBlock = 4

// packWeights keeps the narrow or quantised weights of a float product as they are, for its kernel to unpack.
func packWeights(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	y := old.Outputs[0]
	if op, ok := old.Op.(layers.PackedMatMul); ok {
		m := matrix{in[1], in[2], in[3], op.Block}
		op.Ternary = m.makeTernary(b) || op.Ternary
		return b.Layer(op, in[0], m.w, m.scale, m.zero, in[4])
	}
	p, ok := productOf(y)
	if !ok || in[0].IsConstant() || !isPacked(in[1]) {
		return nil
	}
	if narrow := narrowOf(in[1].Root()); narrow != nil {
		return attempt(y, func() *layers.Value { return b.One(old.Op, with(in, 1, viewLike(b, in[1], narrow))...) })
	}
	return attempt(y, func() *layers.Value {
		m, ok := matrixOf(b, in[1], p)
		if !ok {
			return nil
		}
		m.w = layers.NewLiteral(b.Data(m.w)) // or each later look at them would transpose them again
		ternary := m.makeTernary(b)
		var packed layers.Op = layers.PackedMatMul{Block: m.block, Ternary: ternary}
		switch op := old.Op.(type) {
		case layers.Conv:
			packed = layers.PackedConv{Filter: op.Filter, Block: m.block, Ternary: ternary}
		case layers.ConvTranspose:
			packed = layers.PackedConvTranspose{Filter: op.Filter, Block: m.block, Ternary: ternary}
		}
		return b.One(packed, in[0], m.w, m.scale, m.zero, in[2])
	})
}

// openRecurrence spells out a recurrent layer with packed weights, so that its products can keep them so.
func openRecurrence(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	if op, ok := old.Op.(layers.Recurrent); ok && (isPacked(in[1]) || isPacked(in[2])) {
		return op.Decompose(b, in)
	}
	return nil
}

// isPacked reports whether constant floats are stored as something smaller.
func isPacked(v *layers.Value) bool {
	return v.IsConstant() && v.Type.IsFloat() && v.Shape.Size() > 0 &&
		(narrowOf(v.Root()) != nil || integersOf(v.Root()) != nil)
}

// narrowOf returns the floats of 16 bits of which v is a cast to float32, or nil.
func narrowOf(v *layers.Value) *layers.Value {
	if in := operandsOf(v, layers.Cast); in != nil && layers.IsNarrowWeights(v, in[0]) {
		return in[0]
	}
	return nil
}

// integersOf returns the integers of up to 8 bits that v dequantises, or nil. That may be spelled out as
// (cast(integers) - zero) * scale, with or without the zero point and the scale.
func integersOf(v *layers.Value) *layers.Value {
	integers, _, _ := dequantization(v)
	return integers
}

// dequantization is integersOf with the operands that are the scale and the zero point, which are nil if there are
// none. Those of a Dequantize are as that takes them.
func dequantization(v *layers.Value) (integers, scale, zero *layers.Value) {
	if _, ok := layers.ProducedBy[layers.Dequantize](v); ok {
		in := v.Producer.Inputs
		integers, scale, zero = in[0], in[1], in[2]
	} else {
		for steps, factor := range eitherOrder(operandsOf(v, layers.Mul)) {
			if factor.Shape.Size() < steps.Shape.Size() && steps.Shape.Equal(v.Shape) {
				v, scale = steps, factor
				break
			}
		}
		if in := operandsOf(v, layers.Sub); in != nil && in[0].Shape.Equal(v.Shape) {
			v, zero = in[0], in[1]
		}
		if in := operandsOf(v, layers.Cast); in != nil {
			integers = in[0]
		}
	}
	if integers == nil || !integers.Type.IsInteger() || integers.Type.Bits() > 8 {
		return nil, nil, nil
	}
	return integers, scale, zero
}

// matrix is weights as the packed layers take them.
type matrix struct {
	w, scale, zero *layers.Value
	block          int
}

// matrixOf arranges the quantised weights of a product in rows.
func matrixOf(b *layers.Builder, v *layers.Value, p product) (matrix, bool) {
	if !p.IsConvolution() && v.Rank() != 2 {
		return matrix{}, false
	}
	outputs := v.Shape[p.WeightAxis]
	depth := v.Shape.Size() / outputs
	rows := func(x *layers.Value) *layers.Value {
		if !p.IsConvolution() {
			return b.Transpose(x, 1, 0)
		}
		return b.Reshape(b.Transpose(x, tensor.ChannelsLast(x.Rank())...), outputs, depth)
	}
	switch w, ok := weightsOf(b, v, p.WeightAxis); {
	case ok && w.Block == 0:
		return matrix{rows(w.Value), b.Reshape(w.scale, outputs, 1), b.Reshape(w.zero, outputs, 1), depth}, true
	case ok && !p.IsConvolution():
		return matrix{rows(w.Value), rows(w.scale), rows(w.zero), w.Block}, true
	}

	// Whatever the views and the spelling, the blocks are the runs of weights that share a scale and a zero point.
	root := v.Root()
	integers, scale, zero := dequantization(root)
	spread := func(parameter, otherwise *layers.Value) *layers.Value {
		if op, ok := layers.ProducedBy[layers.Dequantize](root); ok {
			parameter = op.Spread(b, parameter, root)
		} else if parameter == nil {
			parameter = otherwise
		}
		return rows(viewLike(b, v, b.Broadcast(parameter, root.Shape...)))
	}
	scale, zero = spread(scale, layers.Like(v, 1)), spread(zero, layers.Like(integers, 0))
	block := symbolic.GCD(commonRun(b.Data(scale)), commonRun(b.Data(zero)))
	if block == 0 {
		block = depth
	} else if p.IsConvolution() {
		block = symbolic.GCD(block, v.Shape[1])
	}
	firsts := func(x *layers.Value) *layers.Value {
		return layers.NewLiteral(b.Data(b.Slice(x, 1, 0, (depth+block-1)/block, block)))
	}
	return matrix{rows(viewLike(b, v, integers)), firsts(scale), firsts(zero), block}, block >= min(leastBlock, depth)
}

// commonRun is the greatest divisor of all columns at which a row of a matrix changes, or 0 if none does.
func commonRun(matrix *tensor.Tensor) int {
	run := 0
	for i := range matrix.Size() {
		if column := i % matrix.Shape[1]; column > 0 && matrix.At(i) != matrix.At(i-1) {
			run = symbolic.GCD(run, column)
		}
	}
	return run
}

// makeTernary stores the weights in two bits if each lies at most one step from its zero point, and reports that.
func (m *matrix) makeTernary(b *layers.Builder) bool {
	if slices.ContainsFunc([]*layers.Value{m.w, m.zero}, func(v *layers.Value) bool { return !v.IsConstant() }) {
		return false
	}
	w, zero, depth := b.Data(m.w), b.Data(m.zero), m.w.Shape[1]
	steps := tensor.New(tensor.Int2, w.Shape)
	for i := range w.Size() {
		step := w.Float(i) - zero.Float(i/depth*zero.Shape[1]+i%depth/m.block)
		if step != -1 && step != 0 && step != 1 {
			return false
		}
		steps.SetInt(i, int64(step))
	}
	m.w = layers.NewLiteral(steps)
	m.zero = b.Broadcast(layers.Like(m.w, 0), zero.Shape...)
	return true
}

// gatherNarrow looks up a table that is stored in a narrower type, and widens only what it finds.
func gatherNarrow(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	gather, isGather := old.Op.(layers.Gather)
	if !isGather || in[1].IsConstant() || !in[0].IsConstant() {
		return nil
	}
	stored := operandsOf(in[0], layers.Cast)
	if stored == nil || stored[0].Type.Bits() >= in[0].Type.Bits() {
		return nil
	}
	b.Absorb(in[0].Producer)
	return one(b.Cast(b.Gather(stored[0], in[1], gather.Axis), in[0].Type))
}
