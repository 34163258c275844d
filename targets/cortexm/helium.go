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

// heliumScaling makes the plans of the templates in helium/scaling.tmpl.
type heliumScaling struct{ scaling }

// HeldZero is the zero point as the routines add it: to narrowed bytes, but to the high word for int16.
func (s heliumScaling) HeldZero() int {
	if s.Size() == 1 {
		return s.Zero
	}
	return s.Zero << s.After
}

// narrowing takes the vector From, which is lost, to the Half ("b" or "t") lanes of To. ZeroRegister has the HeldZero.
type narrowing struct {
	scaling
	From, To, Half, ZeroRegister string
	// Requantising also needs the Multipliers and, where ties go to even or there are offsets, two spare vectors.
	Multipliers, Low, Spare string
}

func (s heliumScaling) Narrow(from, to, half, zero string) narrowing {
	return narrowing{scaling: s.scaling, From: from, To: to, Half: half, ZeroRegister: zero}
}

// By adds what "helium requantize" needs.
func (n narrowing) By(multipliers, low, spare string) narrowing {
	n.Multipliers, n.Low, n.Spare = multipliers, low, spare
	return n
}

// vectorLimit bounds the Results by a number, whose Low byte and High part are put in the vector Spare.
type vectorLimit struct {
	Mnemonic, Results, Spare string
	Bits, Low, High          int
}

// Clamp returns the limits that saturation does not apply.
func (s heliumScaling) Clamp(results, spare string) []vectorLimit {
	var limits []vectorLimit
	add := func(mnemonic string, value int) {
		bits := value & (1<<s.Type.Bits() - 1)
		limits = append(limits, vectorLimit{mnemonic, results, spare, s.Type.Bits(), bits & 0xff, bits &^ 0xff})
	}
	if s.Min != int(s.Type.Min()) {
		add("vmax", s.Min)
	}
	if s.Max != int(s.Type.Max()) {
		add("vmin", s.Max)
	}
	return limits
}
