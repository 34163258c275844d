package cortexm

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// heliumPatches is the most that is gathered for one call of the routine.
type heliumPatches struct{ bytes, pixels int }

// heliumConv is one layer for helium_conv.c.tmpl.
type heliumConv struct {
	integerConv
	most heliumPatches
}

func (most heliumPatches) parse(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	h := heliumConv{c, most}
	merged, _ := h.cheapestMerge()
	h.Product = h.MergeGroups(merged)
	panels := splitPanels(h.Product, h.panelWidth(), plan)
	plan.Overread = vectorBytes - 1
	plan.Pack = func() ([]targets.Packed, error) { return h.pack(panels) }
	plan.Params = h.params
	plan.Scratch = func(tensor.Shape) int { return h.tilePixels()*h.patchBytes() + vectorBytes }
	return nil
}

func (h heliumConv) lanes() int      { return vectorBytes / h.scaling.Size() }
func (h heliumConv) patchBytes() int { return h.Depth() * h.scaling.Size() }

// isGemm8 says that the layer suits the faster routine.
func (h heliumConv) isGemm8() bool {
	const mostCounted = 1 << 18 // its counters have 16 bits
	return h.scaling.Size() == 1 && !h.Exact && !h.IsAsymmetric() && max(h.Outputs, h.Depth()) <= mostCounted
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
		// A pixel at the border is copied by C.
		perBorder, perBorderSegment = 50, 10
	)
	kernel := h.Filter.Kernel
	for merged := 1; merged <= min(h.Groups, mostMerged); merged++ {
		if h.Groups%merged != 0 {
			continue
		}
		p := h.MergeGroups(merged)
		cost := gemm.CeilDiv(p.Outputs, 4) * (gemm.CeilDiv(p.Depth(), h.lanes())*perChunk + perPass)
		if taps, inputs := p.Taps, p.Inputs; taps > 1 {
			if p.Groups == 1 && h.Filter.Dilations[len(kernel)-1] == 1 { // the taps of a row join
				taps, inputs = kernel[0], inputs*taps/kernel[0]
			}
			cost += taps*gemm.CeilDiv(inputs, h.lanes())*perVector + perGather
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
	return min(max(h.most.bytes/h.patchBytes()/2*2, 2), h.most.pixels)
}

func (h heliumConv) pack(panels gemm.Panels) ([]targets.Packed, error) {
	filters, err := h.Filters(0)
	if err != nil {
		return nil, err
	}
	var w gemm.Writer
	for _, panel := range gemm.Fill(panels, filters) {
		if h.isGemm8() {
			packGemm8(&w, gemm8Layout(h.scaling, h.IsOnePixel()), panel)
			continue
		}
		even, odd := everyNth(panel, 0, 2), everyNth(panel, 1, 2)
		if h.IsOnePixel() {
			h.packPass(&w, slices.Concat(even, odd))
		} else if panel[4].Weights == nil {
			start := len(w)
			h.packPass(&w, panel[:4])
			w.Zeros(len(w) - start)
		} else {
			h.packPass(&w, even)
			h.packPass(&w, odd)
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
	// Direct says that patches are multiplied where they lie. Otherwise they are gathered, a tile at a time.
	Direct bool
	// Gemm is the plan of the template Routine.
	Routine string
	Gemm    any
	Gather  heliumGather
}

func (h heliumConv) params(call *targets.Call) any {
	p, size := heliumConvCall{convCall: h.describe(call, h.panelWidth(), h.tilePixels())}, h.scaling.Size()
	p.Gather = heliumGather{patch: p.Patch.inBytes(size), step: size * p.Columns.Step()}
	length, pitch := p.RunLength(), h.Depth()
	if p.Direct = p.liesInPlace(); p.Direct {
		length, pitch = p.Columns.Out, p.Columns.Step()
	}
	g := heliumGemm{
		heliumScaling: heliumScaling{h.scaling}, Depth: h.Depth(), Channels: p.Outputs,
		InPitch: size * pitch, OutPitch: size * p.Columns.OutPitch,
		Single: h.IsOnePixel(), pixels: length, Asymmetric: h.IsAsymmetric(), Exact: h.Exact,
	}
	if p.Routine, p.Gemm = "helium_gemm.S.tmpl", g; h.isGemm8() {
		p.Routine, p.Gemm = "helium_gemm8.S.tmpl", newHeliumGemm8(g)
	}
	return p
}

// heliumGather is the plan of helium_gather.S.tmpl. Its patch is in bytes, as is the step from one to the next.
type heliumGather struct {
	thumb
	patch
	step int
}

// segmentCopy copies whole Vectors and then the Last bytes, with which the input moves by Advance.
type segmentCopy struct {
	thumb
	Vectors       unrolling
	Last, Advance int
}

// Near says that the load can move its pointer.
func (c segmentCopy) Near() bool { return max(c.Advance, -c.Advance) <= 127 }

// Copy takes a segment, and then skips some of the input.
func (g heliumGather) Copy(skip int) segmentCopy {
	whole := (g.Segment - 1) / vectorBytes
	last := g.Segment - whole*vectorBytes
	return segmentCopy{Vectors: unroll(whole, 19, 4), Last: last, Advance: last + skip}
}

// PixelSkip is what remains to the next patch after the last RowSkip.
func (g heliumGather) PixelSkip() int { return g.step - g.Rows*g.RowPitch }

// Unrolled has all segments of a patch, unless they take too much code.
func (g heliumGather) Unrolled() []segmentCopy {
	const mostVectors = 20
	segments := g.Rows * g.Cols
	if segments*gemm.CeilDiv(g.Segment, vectorBytes) > mostVectors {
		return nil
	}
	var copies []segmentCopy
	for done := 1; done <= segments; done++ {
		skip := g.ColSkip()
		if done%g.Cols == 0 {
			skip += g.RowSkip()
		}
		if done == segments {
			skip += g.PixelSkip()
		}
		copies = append(copies, g.Copy(skip))
	}
	return copies
}
