package cortexm

import "github.com/smelt/smelt/targets"

// dspParsers are those of the engines "dsp" and "fpu", which the Cortex-M4 brings.
var dspParsers = map[string]targets.Parser{
	"dsp_conv":             parseDSPConv,
	"dsp_winograd":         winograd{isStored: true}.parse,
	"dsp_lean_winograd":    winograd{}.parse,
	"dsp_depthwise":        parseDSPDepthwise,
	"dsp_matmul":           parseDSPMatMul,
	"dsp_move":             parseScalarRows,
	"dsp_add16":            parseDSPAdd16,
	"dsp_qattention":       parseDSPAttention,
	"dsp_qnorm":            dspSet.ParseNorm,
	"dsp_fixed_matmul":     dspFixed.parse,
	"fpu_attention":        parseFPUAttention,
	"fpu_short_softmax":    shortSoftmaxBy("fpu short softmax"),
	"fpu_extreme":          extremeBy("fpu"),
	"fpu_normalize":        parseNormalization,
	"dsp_mul":              parseDSPMul,
	"fpu_conv":             fpu.parseConv,
	"fpu_depthwise":        fpu.parseDepthwise,
	"fpu_matmul":           fpu.parseMatMul,
	"fpu_packed_depthwise": fpu.parsePackedDepthwise,
	"fpu_packed_conv":      fpu.parsePackedConv,
	"fpu_packed_matmul":    fpu.parsePackedMatMul,
	"fpu_quantize":         parseQuantize,
	"fpu_filter_bank":      fpuBank.parse,
	"fpu_experts":          fpuBank.parseExperts,
	"fpu_fft":              parseFPUFFT,
	"fpu_integer_map":      parseIntegerMap,
	"fpu_map":              parseFPUMap,
}
