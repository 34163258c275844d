package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// parseDivisors gives the template of a QAveragePool the divisor that each multiplier belongs to.
func parseDivisors(l *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(*targets.Call) any {
		return struct{ Divisors []int }{l.Op.(layers.QAveragePool).Divisors(l.Inputs[0].Shape, l.Outputs[0].Shape)}
	}
	return nil
}

// parseWeightZeros packs the zero points of a QConv's weights as "zeros".
func parseWeightZeros(l *layers.Layer, plan *targets.Plan) error {
	plan.Pack = func() ([]targets.Packed, error) {
		return []targets.Packed{gemm.List("zeros", tensor.Int16, l.Op.(layers.QConv).WeightZeros, layers.Follow(1))}, nil
	}
	return nil
}
