package simd_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestCurvesAndSoftmaxOfInt16(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{Cases: 6, Generate: inTurn(trials.Curves, trials.QSoftmaxes16)}
	})
}

func TestIntegerTransformerLayers(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 8, Generate: trials.QTransformers, Kernels: []string{"integer/qattention", "integer/qnorm"},
		}
	})
}
