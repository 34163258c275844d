package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/runner/trials"
)

func TestIntegerTransformerLayers(t *testing.T) {
	for engine, target := range map[string]string{"dsp": "cortex-m4", "helium": "cortex-m55"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			kerneltest.Suite{
				Target: target, Generate: trials.QTransformers, Cases: 20,
				Kernels: []string{engine + "/qattention", engine + "/qnorm"},
			}.Run(t)
		})
	}
}

func TestFloatAttention(t *testing.T) {
	for engine, target := range map[string]string{"fpu": "cortex-m4", "helium": "cortex-m55"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			kerneltest.Suite{
				Target: target, Generate: trials.UsualAttentions, Cases: 14, Kernels: []string{engine + "/float_attention"},
			}.Run(t)
		})
	}
}
