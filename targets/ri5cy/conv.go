package ri5cy

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

const (
	// A tile has up to mostPixels by tileLanes accumulators, or mostLanes if the layer has one pixel.
	mostPixels, tileLanes, mostLanes = 5, 4, 16
	// mostStep is how far a post-increment reaches.
	mostStep = 2044
)

// conv is what conv.c.tmpl sees.
type conv struct {
	gemm.Product
	Plane  gemm.Plane
	Panels gemm.Panels
	// Direct says that a pixel's patch is its channels, where they lie. Otherwise patches are gathered in scratch.
	Direct bool
	// Contiguous says that the taps of a row of the window are a run of bytes in the input, and Planar that not even
	// a tap's channels are.
	Contiguous, Planar bool
	// Lines stretches of Length pixels are each cut into tiles: first of Main pixels, and then of Rest.
	Lines, Length symbolic.Int
	Main, Rest    *tiles
}

// tiles is a routine, and the pixels that it computes at once.
type tiles struct {
	Pixels  int
	Routine *routine
}

// RowBytes is the inputs under a row of the window, RowWords holds them, and Words a whole patch.
func (c conv) RowBytes() int { return c.Plane.Columns.Taps * c.Inputs }
func (c conv) RowWords() int { return symbolic.CeilDiv(c.RowBytes(), word) }
func (c conv) Words() int    { return c.Plane.Rows.Taps * c.RowWords() }

// HasWordTaps reports whether each tap's channels can be gathered as words.
func (c conv) HasWordTaps() bool { return !c.Planar && c.Inputs%word == 0 }

// Padding is a word of zero points.
func (c conv) Padding() uint32 { return wordOf(c.InputZero) }

func wordOf(each int) uint32 { return uint32(uint8(each)) * 0x01010101 }

// PatchPitch is the bytes from one word of a gathered patch to the next.
func (c conv) PatchPitch() int { return word * c.Main.Pixels }

func parseConv(l *layers.Layer, plan *targets.Plan) error {
	p, x := gemm.Of(l), l.Inputs[0]
	if err := checkProduct(p); err != nil {
		return err
	}
	lanes, pixels := min(tileLanes, p.Outputs), mostPixels
	if p.IsOnePixel() {
		lanes, pixels = symbolic.CeilDiv(p.Outputs, symbolic.CeilDiv(p.Outputs, mostLanes)), 1
	}
	w, columns := p.Filter.Window, gemm.ColumnAxis(p.Filter.Window, x.Shape)
	c := conv{Product: p, Panels: p.Panels(lanes), Plane: gemm.AnyPlane(w, columns)}
	c.Direct = p.Taps == 1 && !w.HasPadding() && p.Inputs%word == 0 && (pixels-1)*p.Inputs <= mostStep
	plan.In[0].Order = tensor.ChannelsLast(x.Rank())
	if c.Direct {
		plan.In[0].Need = targets.Innermost
	} else {
		plan.Overread = word*c.RowWords() - c.RowBytes()
		plan.Scratch = func(tile tensor.Shape) int { return min(tile[2:].Size(), pixels) * word * c.Words() }
	}
	reach := c.Panels.Split(plan)
	plan.Splits[1].Static = !c.Panels.Grouped
	plan.Pack = func() ([]targets.Packed, error) { return pack(p, c.Panels, c.Plane, 1, reach) }
	plan.Params = func(call *targets.Call) any {
		return c.over(call, gemm.PlaneAlong(w, call.X(), call.Y(), columns).Tight(), pixels)
	}
	return nil
}

// over plans the kernel for a box, with tiles of at most so many pixels.
func (c conv) over(call *targets.Call, plane gemm.Plane, pixels int) conv {
	t := convTile{
		requantizer: requantizerOf(call), panels: c.Panels, words: c.Words(), channels: call.Y().Shape[1].High(),
		inPitch: word, outPitch: plane.Columns.OutPitch, channelPitch: call.Y().Strides[1],
	}
	if c.Panels.Grouped {
		t.channels = c.Outputs
	}
	c.Plane, c.Lines, c.Length = plane, plane.Runs(), plane.RunLength()
	c.Planar = c.Inputs > 1 && call.X().Strides[1] != 1
	c.Contiguous = !c.Planar && (plane.Columns.Taps == 1 || plane.Columns.TapPitch() == c.Inputs)
	if c.Direct {
		c.Plane = plane.JoinRows()
		c.Lines, c.Length, t.inPitch = c.Plane.Rows.Out, c.Plane.Columns.Out, plane.Columns.Step()
		pixels = min(pixels, 1+mostStep/max(t.inPitch, -t.inPitch, 1))
	}
	pixels = pixelsAtOnce(c.Length.High(), pixels)
	if t.wordPitch = word * pixels; c.Direct {
		t.wordPitch = word
	}
	c.Main = t.plan(pixels)
	if rest := c.Length.Mod(pixels); rest.IsConst() && rest.High() > 0 {
		c.Rest = t.plan(rest.High())
	} else if rest.High() > 0 {
		c.Rest = t.plan(1)
	}
	return c
}

// pixelsAtOnce is the height of the tile with which so many pixels take the fewest passes over the weights. It prefers
// one that leaves nothing over.
func pixelsAtOnce(count, most int) int {
	count = max(count, 1)
	return symbolic.CeilDiv(count, symbolic.CeilDiv(count, most))
}

// convTile plans a routine that multiplies tiles of pixels by all panels.
type convTile struct {
	requantizer
	panels          gemm.Panels
	words, channels int
	// These are the bytes between the patches of a tile, a patch's words, and the outputs of pixels and of channels.
	inPitch, wordPitch, outPitch, channelPitch int

	*routine
	in, weights, out *pointer
	// output keeps the pointer out, whose register is one of the operands.
	output   slot
	operands []string
	// sums has those of each pixel.
	sums [][]string
}

func (t convTile) plan(pixels int) *tiles {
	lanes := min(t.panels.Width, t.channels)
	t.routine = newRoutine("const int8_t *x, const uint32_t *weights, int8_t *y, int tiles",
		fmt.Sprintf("%d channels of %d words, in tiles of %d x %d.", t.channels, t.words, pixels, lanes))
	pointers := t.take(2)
	t.operands = t.take(requantRegisters + 2)
	t.in, t.weights = &pointer{register: pointers[0]}, &pointer{register: pointers[1]}
	t.out, t.spare = &pointer{register: t.operands[0]}, t.operands[1]
	for range pixels {
		t.sums = append(t.sums, t.take(lanes))
	}
	first, left := t.spill(t.weights.register), t.spill("a3")
	t.output = t.spill(t.out.register)
	t.countDown(left, func() {
		t.repeat(outer, t.channels/t.panels.Width, func() { t.panel(t.panels.Width) })
		if rest := t.channels % t.panels.Width; rest > 0 {
			t.panel(rest)
		}
		t.reload(t.out, t.output)
		t.reload(t.weights, first)
		t.advance(t.in, pixels*t.inPitch)
		t.advance(t.out, pixels*t.outPitch-t.channels*t.channelPitch)
		t.emit("sw", t.out.register, t.output)
	})
	return &tiles{pixels, t.routine}
}

// panel computes so many lanes of the next panel, and leaves the input where it was.
func (t convTile) panel(lanes int) {
	row := word * t.panels.Width
	for lane := range lanes {
		t.access("p.lw", t.sums[0][lane], t.weights, word*lane)
	}
	t.advance(t.weights, row)
	for _, sums := range t.sums[1:] {
		for lane := range lanes {
			t.emit("mv", sums[lane], t.sums[0][lane])
		}
	}
	t.repeat(inner, t.words, func() {
		t.multiply(lanes)
		t.advance(t.in, t.wordPitch)
		t.advance(t.weights, row)
	})
	t.reload(t.out, t.output)
	t.advance(t.in, -t.words*t.wordPitch)
	held := t.operands[2:]
	t.prepare(t.routine, held)
	for lane := range lanes {
		t.load(t.routine, held, t.weights, word*lane*t.fields())
		for pixel, sums := range t.sums {
			t.apply(t.routine, held, sums[lane])
			t.access("p.sb", sums[lane], t.out, lane*t.channelPitch+pixel*t.outPitch)
		}
	}
	t.advance(t.weights, row*t.fields())
	t.advance(t.out, lanes*t.channelPitch)
	t.emit("sw", t.out.register, t.output)
}

// multiply adds the products of one word of each patch and of each filter. It holds the words of the shorter side in
// registers, and streams the others through two, a turn ahead, since a load's result is a cycle late.
func (t convTile) multiply(lanes int) {
	type side struct {
		from         *pointer
		count, pitch int
	}
	held, streamed := side{t.weights, lanes, word}, side{t.in, len(t.sums), t.inPitch}
	sum := func(h, s int) string { return t.sums[s][h] }
	if lanes > len(t.sums) {
		held, streamed, sum = streamed, held, func(h, s int) string { return t.sums[h][s] }
	}
	stream, hold := t.operands[:2], t.operands[2:]
	for h := range held.count {
		t.access("p.lw", hold[h], held.from, h*held.pitch)
	}
	t.access("p.lw", stream[0], streamed.from, 0)
	for s := range streamed.count {
		if next := s + 1; next < streamed.count {
			t.access("p.lw", stream[next%2], streamed.from, next*streamed.pitch)
		}
		for h := range held.count {
			t.emit("pv.sdotsp.b", sum(h, s), hold[h], stream[s%2])
		}
	}
}
