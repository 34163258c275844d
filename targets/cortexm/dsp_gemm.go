package cortexm

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
)

// The DSP convolution works on tiles of two channels by three pixels, or by one in a matrix-vector product. A step is
// one SMLAD for each of them: two products.
const (
	dspChannels = 2
	dspPixels   = 3
	// dspSumBytes is room before the widened pixels for the sum of each, which asymmetric weights need.
	dspSumBytes = 4 * dspPixels
	// dspMostUnrolled keeps a loop under a kilobyte, the size of the flash cache of common Cortex-M4 parts.
	dspMostUnrolled = 24
)

// dspGemm is the plan of dsp_gemm.S.tmpl.
type dspGemm struct {
	thumb
	scaling
	// Pixels is how many the widened buffer interleaves, and Used how many of them are wanted.
	Pixels, Used               int
	Channels, OutPitch         int
	Stacked, Asymmetric, Exact bool
	// The Steps are head, in which the first starts from the bias, and then body, Loops times.
	Steps, head, body, Loops int
}

// variants returns a routine for each number of pixels that a tile can have, in runs of a length.
func (g dspGemm) variants(length symbolic.Int) []dspGemm {
	var gemms []dspGemm
	g.unroll()
	for g.Used = g.Pixels; g.Used > 0; g.Used-- {
		whole := g.Used == g.Pixels && length.High() >= g.Pixels
		if whole || !length.IsConst() || g.Used == length.High()%g.Pixels {
			gemms = append(gemms, g)
		}
	}
	return gemms
}

// unroll cuts the steps into a head and a loop, so that the code stays small and the loop's overhead does too.
func (g *dspGemm) unroll() {
	most := dspMostUnrolled * dspPixels / (g.Pixels + 1)
	most = max(most, dspMostUnrolled) / g.batch() * g.batch()
	if g.head = g.Steps; g.Steps <= most+most/3 {
		return
	}
	for body := most; body > most/2; body -= g.batch() {
		loops := (g.Steps - 1) / body
		if head := g.Steps - loops*body; g.Loops == 0 || head+body < g.head+g.body && g.head+g.body > most+most/3 {
			g.head, g.body, g.Loops = head, body, loops
		}
	}
}

// dspRegisters has the operands of the steps, and the sums of the first and the second channel of each pixel.
type dspRegisters struct{ inputs, weights, Firsts, Seconds registers }

func (g dspGemm) Registers() dspRegisters {
	if g.Pixels == 1 {
		return dspRegisters{consecutive("r", 2, 5), consecutive("r", 7, 5), registers{"r12"}, registers{"lr"}}
	}
	return dspRegisters{
		inputs: consecutive("r", 2, 3), weights: consecutive("r", 5, 3),
		Firsts: consecutive("r", 8, g.Used), Seconds: registers{"r11", "r12", "lr"}[:g.Used],
	}
}

// batch is how many steps' weights are loaded at once. Unless they are stacked, widening them takes the last register.
func (g dspGemm) batch() int {
	if g.Stacked {
		return len(g.Registers().weights)
	}
	return len(g.Registers().weights) - 1
}

// dspFrame has offsets from the stack pointer. The carries of exact sums lie at 0.
type dspFrame struct {
	CarryBytes int
	// LoopEnd holds the end of the widened pixels if there is a loop, and Output holds y and then its end.
	LoopEnd, Output int
}

func (g dspGemm) Frame() dspFrame {
	var f dspFrame
	if g.Exact {
		f.CarryBytes = 4 * dspChannels * g.Used
	}
	if f.LoopEnd, f.Output = f.CarryBytes, f.CarryBytes; g.Loops > 0 {
		f.Output += 4
	}
	return f
}

// WideBytes is the size of the widened pixels, and OutputBytes that of one pixel's results.
func (g dspGemm) WideBytes() int   { return 4 * g.Steps * g.Pixels }
func (g dspGemm) OutputBytes() int { return g.Result().Bytes(g.Channels) }

// OddChannels says that the last pair of filters has only one.
func (g dspGemm) OddChannels() bool { return g.Channels%dspChannels != 0 }

// dspSteps is a stretch of steps with no branch. Starts says that its first takes the biases.
type dspSteps struct {
	dspGemm
	Starts bool
	List   []dspStep
}

// dspStep multiplies a word of weights by a word of each pixel.
type dspStep struct {
	// LoadWeights and LoadInputs, if any, are loaded first.
	LoadWeights, LoadInputs registers
	// Second gets the second channel's halfwords, unless Weights are stacked.
	Weights, Second string
	Firsts, Seconds []multiplyAdd
}

type multiplyAdd struct{ To, Input, From string }

func (g dspGemm) Head() dspSteps { return g.steps(g.head, true) }
func (g dspGemm) Body() dspSteps { return g.steps(g.body, false) }

func (g dspGemm) steps(count int, starts bool) dspSteps {
	r, steps := g.Registers(), dspSteps{dspGemm: g, Starts: starts}
	// The biases wait in the last pixel's sums, which are written last.
	firstBias, secondBias := r.Firsts.Last(), r.Seconds.Last()
	if g.Stacked {
		secondBias = firstBias
	}
	for _, batch := range batches(count, g.batch()) {
		for i, weights := range r.weights[:batch] {
			step, inputs := dspStep{Weights: weights, Second: r.weights.Last()}, r.inputs
			if g.Stacked {
				step.Second = weights
			}
			if i == 0 {
				step.LoadWeights, step.LoadInputs = r.weights[:batch], r.inputs[:batch]
			}
			if g.Pixels == 1 {
				inputs = inputs[i:]
			} else {
				step.LoadInputs = inputs
			}
			for pixel := range g.Used {
				first := multiplyAdd{r.Firsts[pixel], inputs[pixel], r.Firsts[pixel]}
				second := multiplyAdd{r.Seconds[pixel], inputs[pixel], r.Seconds[pixel]}
				if starts && len(steps.List) == 0 {
					first.From, second.From = firstBias, secondBias
				}
				step.Firsts, step.Seconds = append(step.Firsts, first), append(step.Seconds, second)
			}
			steps.List = append(steps.List, step)
		}
	}
	return steps
}

// dspPixel has the sums of a pixel's two channels. Total gets the sum of its inputs, if the weights are asymmetric.
type dspPixel struct{ First, Second, Total string }

func (g dspGemm) EachPixel() []dspPixel {
	r, pixels := g.Registers(), make([]dspPixel, g.Used)
	for i := range pixels {
		pixels[i] = dspPixel{r.Firsts[i], r.Seconds[i], register("r", 2+i)}
	}
	return pixels
}

// dspCarry is the upper bits of an exact Sum. They lie at Slot, and pass through Register. Bias has the bias's.
type dspCarry struct {
	Sum, Register, Bias string
	Slot                int
}

func (g dspGemm) CarryRegisters() registers { return consecutive("r", 2, dspChannels*g.Used) }

func (g dspGemm) Carries() []dspCarry {
	var carries []dspCarry
	for i, sum := range slices.Concat(g.Registers().Firsts, g.Registers().Seconds) {
		carries = append(carries, dspCarry{sum, g.CarryRegisters()[i], register("r", 5+i/g.Used), 4 * i})
	}
	return carries
}

// dspResult is one channel of one pixel, which goes to Offset from the first pixel's. A store cannot reach a Far one.
type dspResult struct {
	dspRequantize
	Offset int
	Far    bool
}

// Store is the instruction that stores it.
func (r dspResult) Store() string { return "str" + strings.TrimPrefix(r.Letter(r.Result()), "w") }

// Results are those of the first channel, 0, or of the second.
func (g dspGemm) Results(channel int) []dspResult {
	const farthest = 4095
	var results []dspResult
	for pixel, sum := range []registers{g.Registers().Firsts, g.Registers().Seconds}[channel] {
		scale, offset := g.onDSP(sum, register("r", 2+channel), "r4", "r5"), pixel*g.OutPitch
		results = append(results, dspResult{scale, offset, offset > farthest})
	}
	return results
}

// dspTile is the plan of the C template "multiply tile", which multiplies the pixels in `wide` by `filters`.
type dspTile struct {
	Call *targets.Call
	// Gemms has a routine for each number of pixels that the tile can have.
	Gemms  []dspGemm
	Pixel  loop
	Output string
}

// Total is where a pixel's sum of inputs goes, and Inputs where its first one is.
func (t dspTile) Total() string  { return sum(t.Pixel, -dspSumBytes/4) }
func (t dspTile) Inputs() string { return sum("wide", t.Pixel) }
