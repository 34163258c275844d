package simd_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestIntegerTransformerLayers(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 8, Generate: trials.QTransformers, Kernels: []string{"integer/qattention", "integer/qnorm"},
		}
	})
}
