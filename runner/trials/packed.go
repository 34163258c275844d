package trials

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// PackedWeights returns the weights, scales and zero points of a packed layer, and whether they are ternary.
func (g *Gen) PackedWeights(outputs, depth, block int) (operands []*layers.Value, ternary bool) {
	t := Pick(g, tensor.Int2, tensor.Int2, tensor.Uint2, tensor.Int4, tensor.Uint4, anyByte(g), anyByte(g))
	w, blocks := g.Random(t, tensor.Shape{outputs, depth}), tensor.Shape{outputs, (depth + block - 1) / block}
	middle := layers.Scalar(t, float64(t.Min()+1<<(t.Bits()-1)))
	zero := Pick(g, middle, g.Constant(Pick(g, t, t, tensor.Float32), g.Stretchable(blocks)...))
	if ternary = t == tensor.Int2 && !g.OneIn(4); ternary {
		zero = middle
		for i := range w.Size() {
			w.SetInt(i, int64(g.Between(-1, 1)))
		}
	}
	// Kernels store scales in 16 bits where that is exact.
	scale := g.Cast(g.Constant(Pick(g, tensor.Float32, tensor.Float16), blocks...), tensor.Float32)
	scale = g.Mul(scale, layers.Like(scale, 1/float64(int(2)<<t.Bits())))
	if g.OneIn(2) {
		scale = g.Cast(g.Cast(scale, tensor.Float16), tensor.Float32)
	}
	return []*layers.Value{layers.NewLiteral(w), layers.NewLiteral(g.Data(scale)), g.Broadcast(zero, blocks...)}, ternary
}

func PackedMatMuls(g *Gen) []*layers.Value {
	depth, columns := Pick(g, g.Between(1, 40), 64, 100), Pick(g, g.Between(1, 27), g.Between(28, 80))
	op := layers.PackedMatMul{Block: Pick(g, 1, 5, 16, 32, 40, depth)}
	x := g.Operand(tensor.Float32, append(g.Shape(g.Between(0, 1), 3), Pick(g, 1, g.Between(1, 9)), depth)...)
	w, ternary := g.PackedWeights(columns, depth, op.Block)
	if op.Ternary, op.Epilogue = ternary, epilogue(g, x.Type); g.OneIn(4) {
		op.Epilogue = g.Apply(layers.Abs, x).Producer.Op.(layers.Elementwise).Program
	}
	bias := Pick(g, g.Constant(x.Type, columns), g.Operand(x.Type, g.Stretchable(x.Shape.With(x.Rank()-1, columns))...))
	return g.Layer(op, x, w[0], w[1], w[2], bias)
}

func PackedGathers(g *Gen) []*layers.Value {
	rows, depth := g.Between(1, 80), Pick(g, g.Between(1, 40), 64, 96)
	op := layers.PackedGather{Block: Pick(g, 16, 32, 40, depth)}
	w, _ := g.PackedWeights(rows, depth, op.Block)
	indices := tensor.New(tensor.Int64, g.Shape(g.Between(0, 2), 4))
	for i := range indices.Size() {
		indices.SetInt(i, int64(g.Between(-rows, rows-1)))
	}
	return g.Layer(op, w[0], g.Feed(indices), w[1], w[2])
}

// PackedConvs generates PackedConv and PackedConvTranspose.
func PackedConvs(g *Gen) []*layers.Value { return g.PackedLike(floatConv(g)) }

// PackedLike adds a packed layer with the input and the shapes of a Conv or a ConvTranspose.
func (g *Gen) PackedLike(conv *layers.Layer) []*layers.Value {
	x, shape := conv.Inputs[0], conv.Inputs[1].Shape
	block := Pick(g, shape[1:].Size(), shape[1:].Size(), shape[1], 8, 2)
	if shape[1]%block != 0 {
		block = shape[1:].Size()
	}
	w, ternary := g.PackedWeights(shape[0], shape[1:].Size(), block)
	packed := layers.PackedConv{Block: block, Ternary: ternary, Epilogue: epilogue(g, x.Type)}
	in := []*layers.Value{x, w[0], g.Cast(w[1], x.Type), w[2], g.Constant(x.Type, shape[0])}
	if op, ok := conv.Op.(layers.ConvTranspose); ok {
		packed.Filter = op.Filter
		return g.Layer(layers.PackedConvTranspose(packed), in...)
	}
	packed.Filter = conv.Op.(layers.Conv).Filter
	return g.Layer(packed, in...)
}

// floatConv returns a Conv or a ConvTranspose of float32.
func floatConv(g *Gen) *layers.Layer {
	return g.Float32(Pick(g, Convs, usualConvs, usualConvs, ConvTransposes))
}

// NarrowWeights generates products of float32 whose weights have 16 bits.
func NarrowWeights(g *Gen) []*layers.Value {
	if g.OneIn(2) {
		return g.NarrowLike(floatConv(g))
	}
	const t = tensor.Float32
	narrow := Pick(g, tensor.Float16, tensor.BFloat16)
	rows, depth, columns := Pick(g, 1, g.Between(1, 9)), g.Between(1, 40), g.Between(1, 70)
	return g.Layer(layers.MatMul{Epilogue: epilogue(g, t)},
		g.Operand(t, slices.Concat(g.Shape(g.Between(0, 1), 3), []int{rows, depth})...),
		g.Constant(narrow, depth, columns), g.Constant(t, g.Stretchable(tensor.Shape{rows, columns})...))
}

// NarrowLike adds a product like another of float32, but with constant weights of 16 bits.
func (g *Gen) NarrowLike(product *layers.Layer) []*layers.Value {
	in := slices.Clone(product.Inputs)
	in[1] = g.Constant(Pick(g, tensor.Float16, tensor.BFloat16), in[1].Shape...)
	in[2] = g.Constant(in[2].Type, in[2].Shape...)
	return g.Layer(product.Op, in...)
}

// Float32 draws from a generator until its layer's first input is of float32.
func (g *Gen) Float32(generate Generator) *layers.Layer {
	for {
		if l := generate(g)[0].Producer; l.Inputs[0].Type == tensor.Float32 {
			return l
		}
	}
}
