package generic_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// statedError is the relative error of exp, log, tanh, sigmoid and erf that docs/performance.md gives.
const statedError = 5e-7

// withinError tests, in the firmware, a function at points of all magnitudes against Go's float64.
func withinError(g *kerneltest.Gen, op layers.ScalarOp, exact func(float64) float64, grows bool) *layers.Value {
	const points = 4000
	var xs, wants, limits []float64
	for len(xs) < points {
		x := kerneltest.Pick(g, 2*g.NormFloat64(), 170*g.Float64()-85, math.Ldexp(g.NormFloat64(), g.Between(-90, 90)))
		x = float64(float32(x))
		want, relative := exact(x), statedError
		if grows {
			relative *= 1 + max(-x, 0)/4
		}
		if size := math.Abs(want); size > 1e-30 && size < math.MaxFloat32 {
			xs, wants, limits = append(xs, x), append(wants, want), append(limits, relative*size)
		}
	}
	feed := func(values []float64) *layers.Value {
		return g.FeedDense(tensor.FromFloats(tensor.Float32, tensor.Shape{points}, values...), tensor.RowMajor(1))
	}
	return g.Apply(layers.LessEqual, g.Apply(layers.Abs, g.Sub(g.Apply(op, feed(xs)), feed(wants))), feed(limits))
}

func TestElementaryFunctionsKeepTheirStatedError(t *testing.T) {
	ops := []layers.ScalarOp{layers.Exp, layers.Log, layers.Tanh, layers.Erf, layers.Sigmoid}
	exact := []func(float64) float64{
		math.Exp, math.Log, math.Tanh, math.Erf, func(x float64) float64 { return 1 / (1 + math.Exp(-x)) },
	}
	for _, target := range []string{"generic", "cortex-m4", "cortex-m55"} {
		next := -1
		t.Run(target, kerneltest.Suite{
			Target: target, Cases: len(ops), Whole: true,
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				next++
				i := next % len(ops)
				return []*layers.Value{withinError(g, ops[i], exact[i], ops[i] == layers.Sigmoid && target == "cortex-m55")}
			},
		}.Run)
	}
}
