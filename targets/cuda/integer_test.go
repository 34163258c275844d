package cuda_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

func qNorm(g *kerneltest.Gen, x *layers.Value, axis int) *layers.Value {
	op := layers.QNorm{Axes: []int{axis}, Centered: g.OneIn(2), InputZero: g.Between(-128, 127), Range: g.Range()}
	parameter := func() *layers.Value {
		v := g.Constant(tensor.Float32, tensor.Shape{1, 1, 1}.With(axis, x.Shape[axis])...)
		return g.Mul(v, layers.Like(v, 30))
	}
	return g.QNorm(op, x, 0.02, 1e-5, parameter(), parameter())
}

func longQNorms(g *kerneltest.Gen) []*layers.Value {
	x, axis := longRows(g, tensor.Int8)
	return []*layers.Value{qNorm(g, g.Apply(layers.Neg, x), axis)} // in a buffer that the output may take
}

// longQAttention has the most keys, and sees nearly all.
func longQAttention(depth int) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		const keys = layers.MostIntegerKeys
		operand := func(rows int) *layers.Value { return dense(g, g.Random(tensor.Int8, tensor.Shape{1, 1, rows, depth})) }
		op, err := layers.NewQAttention(layers.Attention{Scale: 0.05, Causal: true, Past: keys - 2}, depth, 4e-4, 2,
			g.Between(-20, 20), g.Between(-20, 20), layers.FullRange(tensor.Int8, 3))
		g.Check(err)
		return g.Layer(op, operand(2), operand(keys), operand(keys))
	}
}

var integerLayers = []kerneltest.Generator{
	longQNorms, trials.QNorms, trials.QNorms, longQAttention(64), trials.QAttentions, trials.QAttentions, trials.Gates,
	trials.Gates, trials.ExactQConvs, trials.Widened(trials.QConvs),
}

func TestIntegerTransformersAndCells(t *testing.T) {
	inBothOrders(t, integerLayers, "qnorm_teams", "qattention_rows", "qgates_units", "qconv_int16_vector")
}

func TestPortableKernels(t *testing.T) {
	inBothOrders(t, []kerneltest.Generator{
		trials.Forests, trials.Resizes, trials.Bilinears, trials.QInterpolations, trials.Overwrites, trials.FFTs,
	}, "forest")
}
