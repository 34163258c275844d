package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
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

func TestRowsAndStates(t *testing.T) {
	generators := []kerneltest.Generator{
		trials.ShortQSoftmaxes, trials.StateQConvs, trials.StateQConvs, trials.WholeExtremes, trials.ShortQSoftmaxes,
		trials.Curves, trials.QSoftmaxes16, trials.ChannelMaps,
	}
	for target, kernels := range map[string][]string{
		"cortex-m4":  {"fpu/short_softmax", "fpu/extreme", "fpu/integer_map", "dsp/dense", "generic/curve", "generic/qsoftmax"},
		"cortex-m55": {"helium/short_softmax", "helium/extreme", "helium/integer_map", "helium/dense", "vector/curve", "vector/wide_softmax"},
	} {
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			next := -1
			kerneltest.Suite{Target: target, Cases: 24, Kernels: kernels, Generate: func(g *kerneltest.Gen) []*layers.Value {
				next++
				return generators[next%len(generators)](g)
			}}.Run(t)
		})
	}
}
