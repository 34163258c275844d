package simd_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
)

func packedLike(generate kerneltest.Generator) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value { return g.PackedLike(generate(g)[0].Producer) }
}

func narrowLike(generate kerneltest.Generator) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value { return g.NarrowLike(g.Float32(generate)) }
}

func TestPackedWeights(t *testing.T) {
	generators := []kerneltest.Generator{
		trials.PackedMatMuls, trials.PackedMatMuls, trials.PackedConvs, packedLike(floatConvs),
		packedLike(floatDepthwises), packedLike(floatConvTransposes),
		narrowLike(floatMatMuls), narrowLike(floatConvs), narrowLike(floatDepthwises), trials.PackedGathers,
	}
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: len(generators), Flags: lightChecks(),
			Kernels: []string{
				"packed/packed_matmul", "packed/packed_conv", "packed/packed_depthwise", "packed/packed_conv_transpose",
				"packed/packed_gather", "float/float_matmul", "float/float_conv", "float/float_depthwise",
			},
			Generate: inTurn(generators...),
		}
	})
}
