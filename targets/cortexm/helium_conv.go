package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// heliumPatches is the most that is gathered for one call of the routine.
type heliumPatches struct{ bytes, pixels int }

// heliumConv is one layer for helium_conv.c.tmpl.
type heliumConv struct {
	integerConv
	most  heliumPatches
	strip heliumStrip
}

func (most heliumPatches) parse(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	h := heliumConv{integerConv: c, most: most}
	if h.widens() && !h.isGemm8() {
		return errors.New("it widens bytes to int16, and is too large for the routine that does so")
	}
	merged, _ := h.cheapestMerge()
	h.Product = h.MergeGroups(merged)
	h.strip = h.bestStrip()
	panels := splitPanels(h.Product, h.panelWidth(), plan)
	plan.Overread = vectorBytes - 1
	plan.Pack = func() ([]targets.Packed, error) { return h.pack(panels) }
	plan.Params = h.params
	plan.Scratch = func(tensor.Shape) int {
		if h.strip.Pixels > 0 {
			return h.strip.bytes() + plan.Overread
		}
		return (h.tilePixels()-1)*h.patchPitch() + h.patchBytes() + plan.Overread
	}
	return nil
}

func (h heliumConv) lanes() int      { return vectorBytes / h.inputSize() }
func (h heliumConv) patchBytes() int { return h.Depth() * h.inputSize() }

// patchPitch keeps the gathered patches aligned, since other vectors take a cycle longer to load.
func (h heliumConv) patchPitch() int { return symbolic.RoundUp(h.patchBytes(), 4) }

// isGemm8 says that the layer suits the faster routine.
func (h heliumConv) isGemm8() bool {
	const mostCounted = 1 << 18 // its counters have 16 bits
	return h.inputSize() == 1 && !h.Exact && !h.IsAsymmetric() && max(h.Outputs, h.Depth()) <= mostCounted
}

func (h heliumConv) panelWidth() int {
	if h.isGemm8() {
		return gemm8Layout(h.scaling, h.IsOnePixel()).NR
	}
	return heliumChannels
}

// cheapestMerge returns how many groups are best computed as one, with zeros for the weights between them, and about
// how many instructions a pixel then takes. Small groups alone would leave most lanes idle.
func (h heliumConv) cheapestMerge() (best, least int) {
	const (
		mostMerged           = 16
		perChunk, perPass    = 7, 12
		perVector, perGather = 2, 10
		// A pixel at the border takes a call of its own.
		perBorder, perBorderSegment = 50, 10
	)
	kernel := h.Filter.Kernel
	for merged := 1; merged <= min(h.Groups, mostMerged); merged++ {
		if h.Groups%merged != 0 {
			continue
		}
		p := h.MergeGroups(merged)
		cost := symbolic.CeilDiv(p.Outputs, 4) * (symbolic.CeilDiv(p.Depth(), h.lanes())*perChunk + perPass)
		if taps, inputs := p.Taps, p.Inputs; taps > 1 {
			if p.Groups == 1 && h.Filter.Dilations[len(kernel)-1] == 1 { // the taps of a row join
				taps, inputs = kernel[0], inputs*taps/kernel[0]
			}
			cost += taps*symbolic.CeilDiv(inputs, h.lanes())*perVector + perGather
			cost += int(h.borderShare() * float64(perBorder+taps*perBorderSegment))
		}
		// The zeros take flash, so the gain must be clear.
		if cost *= p.Groups; merged == 1 || 10*cost < 9*least {
			best, least = merged, cost
		}
	}
	return best, least
}

// tilePixels is how many patches are gathered for one call of the routine: more where they are small.
func (h heliumConv) tilePixels() int {
	if h.IsOnePixel() {
		return 1
	}
	return min(max(h.most.bytes/h.patchPitch()/2*2, 2), h.most.pixels)
}

func (h heliumConv) pack(panels gemm.Panels) ([]targets.Packed, error) {
	filters, err := h.Filters(0)
	if err != nil {
		return nil, err
	}
	if inPatches := filters; h.strip.Pixels > 0 {
		filters = func(channel int) gemm.Filter { return h.strip.reorder(inPatches(channel), h.Inputs) }
	}
	var w gemm.Writer
	for _, panel := range gemm.Fill(panels, filters) {
		// Narrowing interleaves the results of two vectors of sums.
		first, second := everyNth(panel, 0, 2), everyNth(panel, 1, 2)
		if h.scaling.Raw {
			first, second = panel[:len(panel)/2], panel[len(panel)/2:]
		}
		if h.isGemm8() {
			if h.IsOnePixel() {
				panel = slices.Concat(first, second)
			}
			gemm8Layout(h.scaling, h.IsOnePixel()).Append(&w, panel)
			continue
		}
		if h.IsOnePixel() {
			h.packPass(&w, slices.Concat(first, second))
		} else if panel[4].Weights == nil {
			start := len(w)
			h.packPass(&w, panel[:4])
			w.Zeros(len(w) - start)
		} else {
			h.packPass(&w, first)
			h.packPass(&w, second)
		}
	}
	return packedPanels(w, panels.Count(), panels.Reach(), nil), nil
}

// packPass writes the starts of eight sums, and then the weights and scales of the four or eight filters.
func (h heliumConv) packPass(w *gemm.Writer, filters []gemm.Filter) {
	sums := slices.Repeat(filters, heliumChannels/len(filters))
	if w.Fields(sums, gemm.Bias); h.Exact {
		w.Fields(sums, gemm.Carry)
	}
	gemm.Layout{NR: len(filters), KR: h.lanes(), Bits: 8, Shift: gemm.Zero}.Append(w, filters)
	for four := range slices.Chunk(filters, 4) {
		if w.Fields(four, h.scaling.multiplier); h.IsAsymmetric() {
			w.Fields(four, gemm.NegatedZero)
		}
	}
}

// heliumConvCall is the plan of helium_conv.c.tmpl.
type heliumConvCall struct {
	convCall
	// Direct says that patches are multiplied where they lie. Otherwise they are gathered, in tiles or Strips.
	Direct bool
	Strips *stripWalk
	// Gemm is the plan of the template Routine.
	Routine string
	Gemm    any
	// Gather and Border copy a patch, or a column of a strip.
	Gather heliumGather
	Border heliumBorder
	// PatchPitch is the elements from one gathered patch to the next.
	PatchPitch int
}

func (h heliumConv) params(call *targets.Call) any {
	p, size := heliumConvCall{convCall: h.describe(call, h.panelWidth(), h.tilePixels())}, h.inputSize()
	g := heliumGemm{
		heliumScaling: heliumScaling{h.scaling}, Depth: h.Depth(), inputSize: size, Channels: p.Outputs,
		InPitch: h.patchPitch(), OutPitch: p.Result.Bytes(p.Columns.OutPitch),
		Single: h.IsOnePixel(), pixels: p.RunLength(), Asymmetric: h.IsAsymmetric(), Exact: h.Exact,
	}
	copied, plane, pitch := p.Patch.inBytes(size), p.Plane, h.patchPitch()
	if s := h.strip; s.Pixels > 0 {
		p.Strips, g.Depth, g.InPitch, g.pixels = s.walk(plane), s.depth(), s.Pitch*plane.Columns.Stride, p.Columns.Out
		copied = patch{plane.Rows.Taps, 1, h.Inputs, plane.Rows.TapPitch(), h.Inputs}
		plane.Columns.Taps, plane.Columns.Stride, pitch = 1, 1, s.Pitch
	} else if p.Direct = p.liesInPlace(); p.Direct {
		g.InPitch, g.pixels = size*p.Columns.Step(), p.Columns.Out
	}
	p.PatchPitch = pitch / size
	p.Gather = heliumGather{patch: copied, step: size * plane.Columns.Step(), Gap: pitch - copied.Length()}
	p.Border = heliumBorder{
		patch: copied, Bits: 8 * size, Zero: h.InputZero, Plane: plane,
		RowBytes: size * p.Rows.InPitch, ColumnBytes: size * p.Columns.InPitch,
	}
	if p.Routine, p.Gemm = "helium_gemm.S.tmpl", g; h.isGemm8() {
		p.Routine, p.Gemm = "helium_gemm8.S.tmpl", newHeliumGemm8(g)
	}
	return p
}
