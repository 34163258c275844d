package simd_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// bytewiseMatMuls have inputs that lose nothing in int8, so that they are held to float32's tolerance. Some are all at
// the end of the range, where sums in 16 bits are nearest to overflowing.
func bytewiseMatMuls(g *kerneltest.Gen) []*layers.Value {
	depth, columns := kerneltest.Pick(g, 32, 96, 160), kerneltest.Pick(g, g.Between(1, 27), g.Between(28, 150))
	op := layers.PackedMatMul{Block: kerneltest.Pick(g, 32, 64, depth)}
	x := tensor.New(tensor.Float32, append(g.Shape(g.Between(0, 1), 2), kerneltest.Pick(g, 1, 3, 19, 131), depth))
	for first := 0; first < x.Size(); first += layers.RoundedGroup {
		step, extreme := math.Ldexp(float64(g.Between(-1, 1)), g.Between(-9, -6)), g.OneIn(4)
		for i := range layers.RoundedGroup {
			if x.SetFloat(first+i, step*float64(g.Between(-127, 127))); extreme || i == 5 {
				x.SetFloat(first+i, 127*step)
			}
		}
	}
	w, _ := g.PackedWeights(columns, depth, op.Block)
	if data := w[0].Literal(); g.OneIn(3) {
		for i := range depth {
			data.SetInt(i, int64(data.Type.Max()))
		}
	}
	return g.Layer(op, g.Feed(x), w[0], w[1], w[2], g.Constant(x.Type, columns))
}

func TestPackedWeightsInInt8(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 8, Flags: lightChecks(), Kernels: []string{"packed/packed_bytes", "packed/packed_gather"},
			Generate: inTurn(bytewiseMatMuls, bytewiseMatMuls, bytewiseMatMuls, trials.PackedGathers),
			Configure: func(_ *kerneltest.Gen, o *deployer.Options) {
				var err error
				if o.Target, err = o.Target.InInt8(); err != nil {
					t.Error(err)
				}
			},
		}
	})
}
