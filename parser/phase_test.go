package parser_test

import (
	"math"
	"testing"

	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/tensor"
)

func TestAnEmptyBinHasThePhaseZero(t *testing.T) {
	phases := listing("x -> y", onnxtest.Ints("column", 1, 4, 1), line("signal = Reshape x column"),
		line("bins = STFT signal 4 _ 4"), line("re = Gather bins 0", "axis", 3), line("im = Gather bins 1", "axis", 3),
		line("slope = Div im re"), line("y = Atan slope"))
	quotient := listing("x -> y", line("slope = Div x x"), line("angle = Atan slope"), line("y = IsNaN angle"))
	checkListings(t, map[string]listingCase{
		"constant":     {graph: phases, in: []*tensor.Tensor{realList(1, 1, 1, 1)}, want: []float64{0, 0, 0}},
		"step":         {graph: phases, in: []*tensor.Tensor{realList(1, 1, 0, 0)}, want: []float64{0, -math.Pi / 4, 0}},
		"any quotient": {graph: quotient, in: []*tensor.Tensor{realList(0, 1)}, want: []float64{1, 0}},
	})
}
