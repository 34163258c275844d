package cortexm

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// dspConv is one layer for dsp_conv.c.tmpl, in tiles of so many pixels.
type dspConv struct {
	integerConv
	pixels int
}

// dspFormat is what packing decides. See canStack.
type dspFormat struct{ stacked bool }

func parseDSPConv(l *layers.Layer, plan *targets.Plan) error {
	c, err := parseIntegerConv(l)
	if err != nil {
		return err
	}
	if s := newSlideConv(c); s != nil && !c.scaling.Raw {
		s.plan(plan)
		return nil
	}
	d := dspConv{c, dspPixels}
	if c.IsOnePixel() {
		d.pixels = 1
	}
	panels := splitPanels(c.Product, dspChannels, plan)
	plan.Overread = 3
	plan.Pack = func() ([]targets.Packed, error) { return d.pack(panels) }
	plan.Params = d.params
	plan.Scratch = func(tensor.Shape) int {
		if c.Filter.HasPadding() {
			return d.patchesOffset() + d.pixels*c.Depth()*c.scaling.Size() + plan.Overread
		}
		return d.patchesOffset()
	}
	return nil
}

// steps lists which two elements of a patch each step multiplies, or -1 for none.
func (d dspConv) steps() [][2]int {
	p := d.patchShape()
	var steps [][2]int
	for start := 0; start < p.Length(); start += p.Segment {
		steps = append(steps, widenedOrder(start, p.Segment, d.scaling.Size())...)
	}
	return steps
}

func (d dspConv) wideOffset() int {
	if d.IsAsymmetric() {
		return dspSumBytes
	}
	return 0
}

func (d dspConv) patchesOffset() int { return d.wideOffset() + 4*d.pixels*len(d.steps()) }

// canStack reports whether each halfword may hold 256 times the second channel's weight plus the first's. SMLAD then
// takes the word as it is, and the first channel's sum is taken out at the end: one SXTB16 less in each step.
func (d dspConv) canStack(panels [][]gemm.Filter) bool {
	const leastSteps = 8 // below that, taking the sums apart costs more than is saved
	if d.IsAsymmetric() || d.scaling.Size() > 1 || len(d.steps()) < leastSteps {
		return false
	}
	return !slices.ContainsFunc(panels, func(panel []gemm.Filter) bool {
		magnitude := 0
		for k, second := range panel[1].Weights {
			if magnitude += max(second, -second); 256*second+panel[0].Weights[k] < -1<<15 {
				return true
			}
		}
		return 128*magnitude >= 1<<23 // the second channel's sum has 24 bits
	})
}

func (d dspConv) pack(cut gemm.Panels) ([]targets.Packed, error) {
	filters, err := d.Filters(0)
	if err != nil {
		return nil, err
	}
	panels, steps := gemm.Fill(cut, filters), d.steps()
	stacked := d.canStack(panels)
	var w gemm.Writer
	for _, panel := range panels {
		first, second := panel[0], panel[1]
		if w.Words(first.Bias); !stacked {
			w.Words(second.Bias)
		}
		for _, step := range steps {
			for _, k := range step {
				if stacked {
					w.Halves(256*second.Stored(k) + first.Stored(k))
				} else {
					w.Bytes(first.Stored(k), second.Stored(k))
				}
			}
		}
		if d.IsAsymmetric() {
			w.Fields(panel, gemm.NegatedZero)
		} else if d.Exact {
			w.Fields(panel, gemm.Carry)
		}
		w.Fields(panel, d.scaling.multiplier)
		if w.Words(d.scaling.Addend()); stacked {
			w.Words(second.Bias)
		}
	}
	return packedPanels(w, len(panels), cut.Reach(), dspFormat{stacked}), nil
}

// dspConvCall is the plan of dsp_conv.c.tmpl.
type dspConvCall struct {
	convCall
	// Pixel takes all Pixels that a tile has room for.
	Pixels int
	Pixel  loop
	// WideOffset is in words, and PatchesOffset in elements.
	WideOffset, PatchesOffset int
	// Widen reads patches where they lie in the input, and WidenGathered once they are copied together.
	Widen, WidenGathered dspWiden
	Multiply             dspTile
}

func (d dspConv) params(call *targets.Call) any {
	size := d.scaling.Size()
	p := dspConvCall{
		convCall: d.describe(call, dspChannels, d.pixels), Pixels: d.pixels,
		Pixel:      loopTo("pixel", d.pixels).unrolled(),
		WideOffset: d.wideOffset() / 4, PatchesOffset: d.patchesOffset() / size,
	}
	p.Widen = dspWiden{patch: p.Patch.inBytes(size), Pixels: d.pixels, Size: size}
	p.WidenGathered = dspWiden{patch: p.Widen.gathered(), Pixels: d.pixels, Size: size}
	routine := dspGemm{
		scaling: d.scaling, Pixels: d.pixels, Channels: p.Outputs, OutPitch: p.Result.Bytes(p.Columns.OutPitch),
		Stacked: call.Packed["weights"].Format.(dspFormat).stacked, Asymmetric: d.IsAsymmetric(), Exact: d.Exact,
		Steps: len(d.steps()),
	}
	p.Multiply = dspTile{call, routine.variants(p.RunLength()), loopOver("pixel", p.Tile.Count), p.TileOutput()}
	return p
}

// Template names the template that prints the plan.
func (dspConvCall) Template() string { return "gather conv" }

// Gathered points to each of the patches that are copied together.
func (p dspConvCall) Gathered() []string {
	pointers := make([]string, p.Pixels)
	for pixel := range pointers {
		pointers[pixel] = sum("patches", pixel*p.Patch.Length())
	}
	return pointers
}
