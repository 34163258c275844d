package cortexm

import (
	"cmp"
	"slices"

	"github.com/smelt/smelt/symbolic"
)

// stacking is how the weights of two channels share a word, and so how their accumulators come apart.
type stacking int

const (
	// unshared gives each channel a word of two halfwords.
	unshared stacking = iota
	// interleaved has four bytes, which two SXTB16 widen.
	interleaved
	// stacked has 256 times the second channel's weight plus the first's in each halfword. SMLAD takes the word as it
	// is, and the first channel's accumulator is subtracted at the end: one SXTB16 less in each step.
	stacked
	// stackedWithBias starts from both biases, and requantises 256 times the second accumulator without shifting it.
	stackedWithBias
)

// slideTile is the accumulators that a routine holds, and how its window slides along a line of widened columns.
type slideTile struct {
	Channels, Pixels int
	Stacking         stacking
	// The window has taps that lie a dilation apart, and moves by a stride, all in columns.
	taps, dilation, stride int
}

// weightWords is the words of weights for each tap of each input word.
func (t slideTile) weightWords() int {
	if t.Stacking == unshared {
		return t.Channels
	}
	return symbolic.CeilDiv(t.Channels, 2)
}

// tapOrder puts those taps next to each other that read the same columns for neighbouring pixels.
func (t slideTile) tapOrder() []int {
	order := make([]int, t.taps)
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return a*t.dilation%t.stride - b*t.dilation%t.stride })
	return order
}

// columns is how many lie under so many pixels.
func (t slideTile) columns(pixels int) int { return (pixels-1)*t.stride + (t.taps-1)*t.dilation + 1 }

// dspFree has the registers that hold no pointer: operands take the first, and accumulators the last.
var dspFree = append(consecutive("r", 2, 11), "lr")

func (t slideTile) sums(channel int) registers {
	return dspFree[len(dspFree)-(t.Channels-channel)*t.Pixels:][:t.Pixels]
}

// pool has the registers for operands, less the spare one if that is needed.
func (t slideTile) pool(needsSpare bool) (pool registers, spare string) {
	if pool = dspFree[:len(dspFree)-t.Channels*t.Pixels]; needsSpare {
		return pool[:len(pool)-1], pool.Last()
	}
	return pool, ""
}

// slideWalk is what a routine's tiles follow on each of its lines.
type slideWalk int

const (
	oneTile slideWalk = iota
	alongPixels
	alongPanels
)

// slideRoutine is the plan of dsp_slide.S.tmpl. Its distances are in bytes.
type slideRoutine struct {
	thumb
	slideTile
	// scaling is nil where the accumulators start from 0 and are stored as they are.
	scaling *scaling
	walk    slideWalk
	// panels is how many a walk alongPanels takes.
	panels int
	// Each window has Words of input under each tap, which lie a WordPitch apart. At most `unrolled` are in the code.
	Words, WordPitch, unrolled int
	// channelPitch and pixelPitch lead from one result to the next.
	channelPitch, pixelPitch int
	slideList
	dualIssue bool
}

// slideList says which words each entry of the list of lines has, after the offsets of its input and its output and
// the length of the latter.
type slideList struct {
	// Selects adds which of several panels the line takes.
	Selects bool
	// Clips adds instead the first and the end of the words that it takes, and how many of them the first round of the
	// loop leaves out.
	Clips bool
}

// Fields has the registers into which an entry is loaded.
func (l slideList) Fields() registers {
	const first = 2 // r4
	switch {
	case l.Clips:
		return dspFree[first : first+6]
	case l.Selects:
		return dspFree[first : first+4]
	}
	return dspFree[first : first+3]
}

// slideFrame has offsets from the stack pointer, at which the four arguments lie.
type slideFrame struct{ Filter, Output, OutputEnd, LoopEnd, Wide, Weights, Entry, Locals int }

func (r slideRoutine) Frame() slideFrame {
	f := slideFrame{Filter: 4, Output: 16, OutputEnd: 20, LoopEnd: 24, Wide: 28, Weights: 32, Entry: 36, Locals: 12}
	if r.Clips {
		f.Locals += 12
	}
	return f
}

// BiasBytes, WeightBytes and tailBytes are the parts of a panel. WordBytes is the weights of one input word.
func (r slideRoutine) BiasBytes() int {
	if r.scaling == nil {
		return 0
	}
	return 4 * r.Channels
}

func (r slideRoutine) WordBytes() int   { return 4 * r.taps * r.weightWords() }
func (r slideRoutine) WeightBytes() int { return r.Words * r.WordBytes() }

func (r slideRoutine) tailBytes() int {
	if r.scaling == nil {
		return 0
	}
	words := r.Channels + 1
	switch r.Stacking {
	case stacked:
		words += r.Channels / 2
	case stackedWithBias:
		words += min(r.Channels/2, 1)
	}
	return 4 * words
}

func (r slideRoutine) PanelBytes() int { return r.BiasBytes() + r.WeightBytes() + r.tailBytes() }

// cut divides the words into a head, whose first step starts the accumulators, and rounds of a body.
func (r slideRoutine) cut() (head, body, rounds int) {
	switch {
	case r.Clips:
		rounds = symbolic.CeilDiv(r.Words, r.unrolled)
		return 0, symbolic.CeilDiv(r.Words, rounds), rounds
	case r.Words <= max(r.unrolled, 2):
		return r.Words, 0, 0
	}
	for body = max(r.unrolled-1, 1); ; body-- {
		rounds = (r.Words - 1) / body
		if head = r.Words - rounds*body; head+body <= r.unrolled || body == 1 {
			return head, body, rounds
		}
	}
}

// slideSteps is a stretch of code with no branch. If it ends a loop, it also loads the pointer at which that does.
type slideSteps struct {
	Ops []scalarOp
	End *operand
}

// steps takes so many words. The first step adds to the registers that hold the biases, if it starts.
func (r slideRoutine) steps(first, words int, starts, ends bool) slideSteps {
	var uses [][]*operand
	offset := r.BiasBytes() + first*r.WordBytes()
	for word := first; word < first+words; word++ {
		var previous []*operand
		for _, tap := range r.tapOrder() {
			inputs := make([]*operand, r.Pixels)
			for pixel := range inputs {
				inputs[pixel] = &operand{Base: "r0", Offset: word*r.WordPitch + 4*(pixel*r.stride+tap*r.dilation)}
				if i := slices.IndexFunc(previous, func(o *operand) bool { return *o == *inputs[pixel] }); i >= 0 {
					inputs[pixel] = previous[i]
				}
			}
			for range r.weightWords() {
				uses, offset = append(uses, append(slices.Clone(inputs), &operand{Base: "r1", Offset: offset})), offset+4
			}
			previous = inputs
		}
	}
	steps, count := slideSteps{}, len(uses)
	if ends {
		steps.End = &operand{Base: "sp", Offset: r.Frame().LoopEnd}
		uses = append(uses, []*operand{steps.End})
	}
	pool, spare := r.pool(r.Stacking == interleaved)
	load := "ldr"
	if r.Clips { // its entry is computed, so all instructions are equally long
		load = "ldr.w"
	}
	for i, run := range feed(uses, pool) {
		if steps.Ops = append(steps.Ops, loadOps(run, load)...); i < count {
			steps.Ops = append(steps.Ops, r.step(uses[i], i%r.weightWords(), spare, starts && i < r.weightWords())...)
		}
	}
	if r.dualIssue {
		steps.Ops = inPairs(steps.Ops)
	}
	return steps
}

// step multiplies a word of each pixel by a word of weights, which is the last that it uses.
func (r slideRoutine) step(use []*operand, word int, spare string, starts bool) (ops []scalarOp) {
	multiply := func(channel int, weights string) {
		sums := r.sums(channel)
		for pixel, sum := range sums {
			op := scalarOp{Mnemonic: "smlad", To: sum, From: registers{use[pixel].Register, weights, sum}}
			if starts && r.scaling == nil {
				op.Mnemonic, op.From = "smuad", op.From[:2]
			} else if starts { // the bias waits in the last pixel's accumulator, which is written last
				op.From[2] = sums.Last()
			}
			ops = append(ops, op)
		}
	}
	weights := use[r.Pixels].Register
	if r.Stacking == unshared {
		multiply(word, weights)
		return ops
	}
	if 2*word+1 < r.Channels {
		if r.Stacking == interleaved {
			ops = append(ops, scalarOp{"sxtb16", spare, registers{weights}, "ror #8"})
		}
		multiply(2*word+1, cmp.Or(spare, weights))
		ops = append(ops, scalarOp{Mnemonic: "sxtb16", To: weights, From: registers{weights}})
	}
	multiply(2*word, weights)
	return ops
}

// slideLoop is the rounds of a routine's Body, which follow its Head.
type slideLoop struct {
	Head slideSteps
	Body []slideSteps
	// Each round moves the pointers by InputStep and WeightStep. Pointer is the one that ends at a Length from its start.
	InputStep, WeightStep int
	Pointer               string
	Length                int
	// End has where it ends.
	End string
}

func (r slideRoutine) Loop() slideLoop {
	head, body, rounds := r.cut()
	l := slideLoop{Head: r.steps(0, head, true, false), InputStep: body * r.WordPitch, WeightStep: body * r.WordBytes()}
	if l.Pointer, l.Length = "r1", rounds*l.WeightStep; r.walk == alongPanels {
		l.Pointer, l.Length = "r0", rounds*l.InputStep
	}
	if r.Clips {
		for word := range body {
			l.Body = append(l.Body, r.steps(word, 1, false, word == body-1))
		}
	} else if rounds > 0 {
		l.Body = []slideSteps{r.steps(head, body, false, true)}
	}
	if rounds > 0 {
		l.End = l.Body[len(l.Body)-1].End.Register
	}
	return l
}

// EntryBytes is the code for each word of a routine that Clips.
func (r slideRoutine) EntryBytes() int { return 4 * len(r.steps(0, 1, false, false).Ops) }

// Biases has the accumulators of each channel, of which the last gets the bias from an Offset.
func (r slideRoutine) Biases() (biases []slideBias) {
	for channel := range r.BiasBytes() / 4 {
		sums := r.sums(channel)
		biases = append(biases, slideBias{4 * channel, sums.Last(), sums[:len(sums)-1]})
	}
	return biases
}

type slideBias struct {
	Offset int
	Sum    string
	Others registers
}
