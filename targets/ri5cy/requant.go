package ri5cy

import (
	"cmp"
	"errors"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// checkProduct refuses what neither kernel for convolutions takes.
func checkProduct(p gemm.Product) error {
	const leastShift = 3
	switch err := cmp.Or(gemm.RequirePlane(p.Filter.Window), p.RequireFilters()); {
	case err != nil:
		return err
	case p.IsAsymmetric():
		return errors.New("its weights have zero points")
	case p.Requant.TiesToEven || p.Requant.Shift < leastShift:
		return errors.New("its requantisation rounds ties to even, or hardly shifts")
	}
	return nil
}

// requantizer turns accumulators into bytes. It is the Format of a layer's packed weights.
type requantizer struct {
	gemm.Epilogue
	// staircases is nil if the layer's own multipliers are used.
	staircases   []staircase
	fractionBits int
}

// requantRegisters is how many a requantizer needs, besides the spare one.
const requantRegisters = 4

// needsLowWord reports whether the high word of a product is not enough.
func (q requantizer) needsLowWord() bool { return q.HasOffsets() || q.Requant.Shift <= 32 }

// fields is the number of words that a channel has.
func (q requantizer) fields() int { return len(q.words(0, gemm.Filter{})) }

func (q requantizer) words(channel int, f gemm.Filter) []int {
	switch {
	case q.staircases == nil && q.needsLowWord():
		return []int{f.Multiplier, f.Offset + int(uint32(1<<(q.Requant.Shift-1)))}
	case q.staircases == nil:
		return []int{f.Multiplier}
	}
	s := q.staircases[channel]
	if q.fractionBits == 0 {
		return []int{s.span, s.whole, s.offset}
	}
	return []int{s.span, s.whole, s.offset, s.fraction}
}

// pack writes each panel as its biases, its filters interleaved word by word, and the words of each channel in turn.
// Each row of the window has whole words, in which its taps lie so many apart.
func pack(p gemm.Product, panels gemm.Panels, axes gemm.Plane, dilation int, reach layers.Reach,
) ([]targets.Packed, error) {
	// With fewer pixels, loading a staircase takes longer than it saves.
	const leastPixels = 6
	filters, err := p.Filters(0)
	if err != nil {
		return nil, err
	}
	q := requantizer{Epilogue: p.Epilogue()}
	if q.needsLowWord() || p.Layer.Outputs[0].Shape[2:].Size() >= leastPixels {
		q.staircases, q.fractionBits = fitStaircases(p.Requant, filters)
	}
	run := axes.Columns.Taps * p.Inputs
	pitch := symbolic.RoundUp((run-1)*dilation+1, word)
	source := func(k int) int {
		if at := k % pitch; at%dilation == 0 && at/dilation < run {
			return k/pitch*run + at/dilation
		}
		return -1
	}
	layout := gemm.Layout{NR: panels.Width, KR: word, Bits: 8, Head: []gemm.Field{gemm.Bias}}
	var w gemm.Writer
	for _, channels := range panels.Channels() {
		panel, tail := make([]gemm.Filter, len(channels)), make([]int, len(channels)*q.fields())
		for lane, channel := range channels {
			if channel < 0 {
				break
			}
			if panel[lane] = filters(channel).Gather(axes.Rows.Taps*pitch, source); q.staircases != nil {
				panel[lane].Bias -= q.staircases[channel].low
			}
			copy(tail[lane*q.fields():], q.words(channel, panel[lane]))
		}
		layout.Append(&w, panel)
		w.Words(tail...)
	}
	return []targets.Packed{{Name: "weights", Data: w.Rows(tensor.Uint32, panels.Count()), Reach: reach, Format: q}}, nil
}

func requantizerOf(c *targets.Call) requantizer { return c.Packed["weights"].Format.(requantizer) }

// prepare sets those of the registers that are the same for all channels.
func (q requantizer) prepare(r *routine, held []string) {
	if q.staircases == nil && !q.needsLowWord() {
		r.set(held[1], q.highRounding())
		prepareClamp(r, q.Requant.Range, held[2:])
	}
}

// highRounding is what is added to a product's high word before the rest of the shift.
func (q requantizer) highRounding() int { return gemm.Addend(q.Requant.Zero, q.Requant.Shift-32) }

// load reads a channel's words, which lie at an offset.
func (q requantizer) load(r *routine, held []string, weights *pointer, offset int) {
	for i := range q.fields() {
		r.access("p.lw", held[i], weights, offset+word*i)
	}
}

// apply leaves the result in the low byte of the accumulator.
func (q requantizer) apply(r *routine, held []string, sum string) {
	switch {
	case q.staircases != nil:
		span, whole, offset, fraction := held[0], held[1], held[2], held[3]
		if r.emit("p.clipur", sum, sum, span); q.fractionBits == 0 {
			r.emit("mul", r.spare, sum, whole)
		} else {
			r.emit("mul", r.spare, sum, fraction)
			r.emit("srli", r.spare, r.spare, q.fractionBits)
			r.emit("p.mac", r.spare, sum, whole)
		}
		r.emit("p.addn", sum, r.spare, offset, resultShift)
	case q.needsLowWord():
		q.applyWide(r, held, sum)
	default:
		r.emit("mulh", sum, sum, held[0])
		r.emit("p.addn", sum, sum, held[1], q.Requant.Shift-32)
		clamp(r, q.Requant.Range, held[2:], sum)
	}
}

// applyWide computes all 64 bits.
func (q requantizer) applyWide(r *routine, held []string, sum string) {
	multiplier, offset, low, shift := held[0], held[1], held[2], q.Requant.Shift
	r.emit("mul", low, sum, multiplier)
	r.emit("mulh", sum, sum, multiplier)
	r.emit("add", low, low, offset)
	r.emit("sltu", r.spare, low, offset)
	r.emit("add", sum, sum, r.spare)
	if shift > 32 {
		r.set(r.spare, q.highRounding())
		r.emit("p.addn", sum, sum, r.spare, shift-32)
	} else {
		if shift < 32 {
			r.emit("p.clip", sum, sum, shift-1) // far outside any byte, yet safe to shift
			r.emit("slli", sum, sum, 32-shift)
			r.emit("srli", low, low, shift)
			r.emit("or", sum, sum, low)
		}
		r.add(sum, q.Requant.Zero)
	}
	prepareClamp(r, q.Requant.Range, held[2:])
	clamp(r, q.Requant.Range, held[2:], sum)
}

func prepareClamp(r *routine, to layers.Range, limits []string) {
	if !to.IsFull() {
		r.set(limits[0], to.Min)
		r.set(limits[1], to.Max)
	}
}

// clamp limits a value to a range of int8.
func clamp(r *routine, to layers.Range, limits []string, value string) {
	if to.IsFull() {
		r.emit("p.clip", value, value, 8)
		return
	}
	r.emit("p.max", value, value, limits[0])
	r.emit("p.min", value, value, limits[1])
}
