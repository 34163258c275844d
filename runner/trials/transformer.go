package trials

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// UsualAttentions generates attention of float32 with heads of whole vectors. Its scores are mild or far apart.
func UsualAttentions(g *Gen) []*layers.Value {
	in := attentionInputs(g, tensor.Float32, tensor.Float32, g.Between(1, 11), g.Between(1, 30), Pick(g, 6, 16, 20),
		4*g.Between(1, 5))
	op := layers.Attention{Scale: Pick(g, 0.25, 0.25, 4), Causal: g.OneIn(3), Past: g.Between(-1, 9), NaNIfBlind: g.OneIn(3)}
	return g.Layer(op, in...)
}

// QAttentions generates integer attention, from almost even weights to a single key.
func QAttentions(g *Gen) []*layers.Value {
	depth := Pick(g, 1, 8, 16, 32, g.Between(1, 70))
	in := attentionInputs(g, tensor.Int8, tensor.Bool, Pick(g, 1, 4, g.Between(1, 11)), Pick(g, 16, g.Between(1, 70)),
		depth, Pick(g, 16, g.Between(1, 35)))
	float := layers.Attention{Scale: Pick(g, 0.01, 0.2, 3) * (0.5 + g.Float64()), Causal: g.OneIn(3), Past: g.Between(-1, 9)}
	op, err := layers.NewQAttention(float, depth, 4e-4, Pick(g, 0.3, 1, 1, 2, 50)*(0.5+g.Float64()),
		Pick(g, 0, g.Between(-128, 127)), Pick(g, 0, g.Between(-128, 127)), g.Range())
	g.Check(err)
	return g.Layer(op, in...)
}

// QNorms generates integer LayerNorm and RMSNorm: over the last axis, as GroupNorm has it, or over any axes.
func QNorms(g *Gen) []*layers.Value {
	shape := append(g.Shape(g.Between(1, 3), 4), Pick(g, 16, 64, g.Between(1, 70)))
	x, last := g.Operand(tensor.Int8, shape...), len(shape)-1
	op := layers.QNorm{Axes: []int{last}, Centered: !g.OneIn(3), InputZero: g.Between(-128, 127), Range: g.Range()}
	gains, biases := shape[last:], Pick(g, shape[last:], shape[last:], nil)
	switch g.IntN(4) {
	case 0:
		op.Axes, gains, biases = someAxes(g, x), g.Stretchable(shape), g.Stretchable(shape)
	case 1:
		op.Axes, gains = []int{last - 1, last}, shape.With(last, 1)
		biases = gains
	}
	parameter := func(shape tensor.Shape) *layers.Value {
		return g.Mul(g.Constant(tensor.Float32, shape...), layers.Scalar(tensor.Float32, 30))
	}
	return []*layers.Value{g.QNorm(op, x, 0.02, Pick(g, 0, 1e-5, 0.5), parameter(gains), parameter(biases))}
}

// QTransformers generates either.
func QTransformers(g *Gen) []*layers.Value { return Pick(g, QAttentions, QNorms)(g) }
