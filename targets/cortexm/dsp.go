package cortexm

import (
	"fmt"

	"github.com/smelt/smelt/targets"
)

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

// dspRequantize is the plan of the template "dsp requantize", which finishes the register Sum in place.
type dspRequantize struct {
	thumb
	scaling
	Sum, Multiplier, Addend string
	// Spare is overwritten where ties go to even, there are offsets, or int16 is clamped.
	Spare string
}

func (s scaling) onDSP(sum, multiplier, addend, spare string) dspRequantize {
	return dspRequantize{scaling: s, Sum: sum, Multiplier: multiplier, Addend: addend, Spare: spare}
}

// dspLimit replaces a result that compares with it by the Condition. One that is too Large for an immediate is first
// put in the spare register.
type dspLimit struct {
	Condition, Operand string
	Value              int
	Large              bool
}

// Limits are those that the saturating shift does not apply.
func (r dspRequantize) Limits() []dspLimit {
	var limits []dspLimit
	add := func(condition string, value int) {
		limit := dspLimit{condition, fmt.Sprint("#", value), value, value < -255 || value > 255}
		if limit.Large {
			limit.Operand = r.Spare
		}
		limits = append(limits, limit)
	}
	if r.Min != 0 && r.Min != int(r.Type.Min()) {
		add("lt", r.Min)
	}
	if r.Max != int(r.Type.Max()) {
		add("gt", r.Max)
	}
	return limits
}
