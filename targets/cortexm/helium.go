package cortexm

import "github.com/smelt/smelt/targets"

const vectorBytes = 16

// heliumParsers are those of the engine "helium", which the Cortex-M55 brings.
var heliumParsers = map[string]targets.Parser{
	"helium_conv":             heliumPatches{bytes: 256, pixels: 16}.parse,
	"helium_long_conv":        heliumPatches{bytes: 2048, pixels: 64}.parse,
	"helium_depthwise":        parseHeliumDepthwise,
	"helium_matmul":           parseHeliumMatMul,
	"helium_move":             parseHeliumMove,
	"helium_resize":           parseHeliumResize,
	"helium_planar":           parseHeliumPlanar,
	"helium_qattention":       parseHeliumAttention,
	"helium_qnorm":            parseHeliumQNorm,
	"helium_fixed_matmul":     heliumFixed.parse,
	"helium_attention":        parseHeliumFloatAttention,
	"helium_short_softmax":    shortSoftmaxBy("helium short softmax"),
	"helium_extreme":          extremeBy(heliumSet),
	"helium_integer_map":      parseHeliumIntegerMap,
	"helium_mul":              parseHeliumMul,
	"helium_add":              parseHeliumAdd,
	"helium_add16":            parseHeliumAdd16,
	"helium_packed_depthwise": heliumFloat.parsePackedDepthwise,
	"helium_packed_conv":      heliumFloat.parsePackedConv,
	"helium_packed_matmul":    heliumFloat.parsePackedMatMul,
	"helium_float_conv":       heliumFloat.parseConv,
	"helium_float_depthwise":  heliumFloat.parseDepthwise,
	"helium_float_matmul":     heliumFloat.parseMatMul,
	"helium_float_map":        parseFloatMap,
	"helium_filter_bank":      heliumBank.parse,
	"helium_soft_argmax":      parseHeliumSoftArgMax,
	"helium_experts":          heliumBank.parseExperts,
	"helium_fft":              parseHeliumFFT,
	"helium_normalize":        parseNormalization,
}

func vectors(first, count int) registers { return consecutive("q", first, count) }

// halves names the even and the odd lanes of a narrowed or widened vector.
var halves = [2]string{"b", "t"}

// everyNth returns the elements from first on, n apart, such as the filters that share a vector.
func everyNth[T any](all []T, first, n int) []T {
	var picked []T
	for i := first; i < len(all); i += n {
		picked = append(picked, all[i])
	}
	return picked
}
