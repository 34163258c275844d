package cortexm_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// packedProduct returns a matrix product or a convolution of any packed weights but ternary ones, or of only those.
func packedProduct(g *kerneltest.Gen, t tensor.Type, ternary bool) []*layers.Value {
	w, space := g.Window(g.Between(1, 2), kerneltest.Pick(g, 1, 3))
	f := layers.Filter{Window: w, Groups: kerneltest.Pick(g, 1, 1, 2)}
	inputs, outputs, isConv := kerneltest.Pick(g, g.Between(1, 19), 16, 40), f.Groups*g.Between(4, 20), g.OneIn(2)
	depth, block := inputs*w.Kernel.Size(), kerneltest.Pick(g, inputs, inputs*w.Kernel.Size())
	if !isConv {
		block = kerneltest.Pick(g, 5, 16, 32, depth)
	}
	in, isTernary := g.PackedWeights(outputs, depth, block)
	for isTernary != ternary {
		in, isTernary = g.PackedWeights(outputs, depth, block)
	}
	in[1] = g.Cast(in[1], t)
	bias := g.Constant(t, outputs)
	if isConv {
		x := g.Operand(t, slices.Concat([]int{g.Between(1, 2), f.Groups * inputs}, space)...)
		op := layers.PackedConv{Filter: f, Block: block, Ternary: ternary, Epilogue: clamp(g, t)}
		return g.Layer(op, x, in[0], in[1], in[2], bias)
	}
	x := g.Operand(t, append(g.Shape(g.Between(0, 1), 3), g.Between(1, 7), depth)...)
	if t == tensor.Float32 && g.OneIn(3) {
		bias = g.Operand(t, g.Stretchable(x.Shape.With(x.Rank()-1, outputs))...)
	}
	op := layers.PackedMatMul{Block: block, Ternary: ternary, Epilogue: clamp(g, t)}
	return g.Layer(op, x, in[0], in[1], in[2], bias)
}

func TestPackedWeights(t *testing.T) {
	checkFloats(t, 20, true, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		return packedProduct(g, element, false)
	}, "packed_conv", "packed_matmul")
}

func TestPackedDepthwise(t *testing.T) {
	checkFloats(t, 8, true, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 4)
		for {
			y := g.PackedLike(floatConv(g, element, w, space, max(g.Channels(), 2), 1, 1)[0].Producer)
			if op := y[0].Producer.Op.(layers.PackedConv); !op.Ternary && op.Block == w.Kernel.Size() {
				op.Epilogue = clamp(g, element)
				return g.Layer(op, y[0].Producer.Inputs...)
			}
		}
	}, "packed_depthwise")
}

func TestTernaryWeights(t *testing.T) {
	checkFloats(t, 10, false, func(g *kerneltest.Gen, element tensor.Type) []*layers.Value {
		return packedProduct(g, element, true)
	}, "packed_conv", "packed_matmul")
}

func TestNarrowWeights(t *testing.T) {
	const element = tensor.Float32
	checkFloats(t, 15, true, func(g *kerneltest.Gen, _ tensor.Type) []*layers.Value {
		w, space := g.Window(g.Between(1, 2), 3)
		inputs, outputs := g.Between(2, 19), g.Between(1, 25)
		var product []*layers.Value
		switch g.IntN(3) {
		case 0:
			product = floatConv(g, element, w, space, 1, inputs, outputs)
		case 1:
			product = floatConv(g, element, w, space, inputs, 1, 1)
		default:
			product = g.Layer(layers.MatMul{Epilogue: clamp(g, element)}, g.Operand(element, g.Between(1, 7), 2*inputs),
				g.Constant(element, 2*inputs, outputs), g.Constant(element, outputs))
		}
		return g.NarrowLike(product[0].Producer)
	}, "narrow_conv", "narrow_matmul", "float_depthwise")
}

// fixedProducts have the blocks and the types that are multiplied in fixed point.
func fixedProducts(g *kerneltest.Gen) []*layers.Value {
	const t = tensor.Float32
	depth, outputs := kerneltest.Pick(g, 32, 61, 96, 160), kerneltest.Pick(g, 8, 32, g.Between(8, 70))
	op := layers.PackedMatMul{Block: kerneltest.Pick(g, 32, 64, depth), Epilogue: clamp(g, t)}
	in, _ := g.PackedWeights(outputs, depth, op.Block)
	element := kerneltest.Pick(g, tensor.Int4, tensor.Uint4, tensor.Int4, tensor.Int8, tensor.Uint8)
	zeros := g.Constant(element, in[1].Shape...)
	if element.Min() < 0 && g.OneIn(2) {
		zeros = g.Copy(g.Broadcast(layers.Scalar(element, 0), in[1].Shape...))
	}
	// Half of the rows get an outlier, which must not spoil the columns in which its weight is 0.
	rows := g.Random(t, tensor.Shape{g.Between(1, 2), g.Between(1, 3), depth})
	for first := 0; first < rows.Size(); first += depth {
		if g.OneIn(2) {
			rows.SetFloat(first+g.IntN(depth), kerneltest.Pick(g, 1e12, -1e20, 1e35, math.Inf(1), math.Inf(-1), math.NaN()))
		}
	}
	x, bias := g.Feed(rows), g.Constant(t, outputs)
	if g.OneIn(3) {
		bias = g.Operand(t, g.Stretchable(x.Shape.With(2, outputs))...)
	}
	// The scales were drawn for another type, and a trial's weights must be about 1.
	scales := g.Mul(g.Cast(in[1], t), layers.Scalar(t, math.Ldexp(1, in[0].Type.Bits()-element.Bits())))
	return g.Layer(op, x, g.Constant(element, outputs, depth), scales, zeros, bias)
}

func TestFixedPointProducts(t *testing.T) {
	for engine, target := range map[string]string{"fpu": "cortex-m4", "helium": "cortex-m55"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			kerneltest.Suite{
				Target: target, Generate: fixedProducts, Cases: 12, Kernels: []string{engine + "/fixed_matmul"},
			}.Run(t)
		})
	}
}
