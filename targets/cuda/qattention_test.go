package cuda_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestIntegerTransformerLayers(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{Target: "cuda-sim", Cases: 8, Generate: trials.QTransformers}.Run(t)
}
