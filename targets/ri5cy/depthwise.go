package ri5cy

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// depthwise is what depthwise.c.tmpl sees.
type depthwise struct {
	gemm.Plane
	// The frame has FrameWords, in rows of Pitch bytes. Padding is a word of zero points.
	FrameWords, Pitch int
	Padding           uint32
	Routine           *routine
	// Counts are those of the routine's loops that are not constant.
	Counts []symbolic.Int
}

// frameOf is the pitch and the words of the padded plane under so many outputs. A block may load a word more.
func frameOf(p gemm.Plane, rows, columns int) (pitch, words int) {
	pitch = symbolic.RoundUp(p.Columns.Span(max(columns, 1)), word)
	return pitch, p.Rows.Span(max(rows, 1))*pitch/word + 1
}

func parseDepthwise(l *layers.Layer, plan *targets.Plan) error {
	p, x := gemm.Of(l), l.Inputs[0]
	if err := checkProduct(p); err != nil {
		return err
	}
	w, columns := p.Filter.Window, gemm.ColumnAxis(p.Filter.Window, x.Shape)
	axes := gemm.AnyPlane(w, columns)
	switch {
	case !p.IsDepthwise():
		return errors.New("it is not depthwise")
	case axes.Columns.Dilation > word || p.Taps > word*len(registers) || !newBlock(axes, 1, 1).fits():
		return errors.New("its window is too large or too dilated for the registers")
	}
	plan.In[0].Order = tensor.RowMajor(x.Rank())
	plan.Scratch = func(tile tensor.Shape) int {
		height, width := gemm.PlaneExtents(tile, columns)
		_, words := frameOf(axes, height, width)
		return word * words
	}
	plan.Pack = func() ([]targets.Packed, error) {
		return pack(p, p.PanelsAcrossGroups(1), axes, axes.Columns.Dilation, layers.Follow(1))
	}
	plan.Params = func(c *targets.Call) any {
		d := depthwise{Plane: gemm.PlaneAlong(w, c.X(), c.Y(), columns), Padding: wordOf(p.InputZero)}
		d.Pitch, d.FrameWords = frameOf(axes, d.Rows.Out.High(), d.Columns.Out.High())
		(&channelLoop{depthwise: &d, requantizer: requantizerOf(c)}).plan(c.X().Strides[1], c.Y().Strides[1])
		return d
	}
	return nil
}

// channelLoop plans the routine, which copies each channel into the frame and then computes it block by block.
type channelLoop struct {
	*depthwise
	requantizer
	*routine
	in, weights, out *pointer
	counts           slot
	bias             string
	// held are the requantizer's, and loaded take words of the frame in turn.
	held, loaded, sums []string
	vectors            map[vector]string
}

func (l *channelLoop) plan(inStride, outStride int) {
	b := bestBlock(l.Plane)
	l.routine = newRoutine("const int8_t *x, const uint32_t *weights, int8_t *y, int channels, const void *frame, "+
		"int8_t *interior, const int *counts",
		fmt.Sprintf("Depthwise %d x %d, in blocks of %d x %d.", l.Rows.Taps, l.Columns.Taps, b.height, b.width))
	l.Routine = l.routine
	r := l.take(fixedRegisters)
	l.in, l.weights, l.out = &pointer{register: r[0]}, &pointer{register: r[1]}, &pointer{register: r[2]}
	l.spare, l.bias, l.loaded, l.held = r[3], r[4], r[5:7], r[7:]
	l.sums, l.vectors = l.take(b.live), map[vector]string{}
	for _, v := range b.vectors {
		l.vectors[v] = l.take(1)[0]
	}
	input, output, channels := l.spill("a0"), l.spill("a2"), l.spill("a3")
	frame, interior := l.spill("a4"), l.spill("a5")
	l.counts = l.spill("a6")
	l.prepare(l.routine, l.held)
	l.countDown(channels, func() {
		l.reload(l.in, input)
		l.reload(l.out, interior)
		l.bump(l.in, input, inStride)
		l.copyPlane()
		l.loadFilter(b.vectors)
		l.reload(l.out, output)
		l.reload(l.in, frame)
		l.bump(l.out, output, outStride)
		l.cover(outer, l.Rows.Out, b.height, func(height int) {
			l.row(l.Columns.Out, l.Columns.Stride, l.Columns.OutPitch,
				height*l.Rows.Stride*l.Pitch, height*l.Rows.OutPitch, b.width, func(width int) {
					l.compute(newBlock(l.Plane, height, width))
				})
		})
	})
}

// bump stores a pointer plus a distance.
func (l *channelLoop) bump(p *pointer, to slot, distance int) {
	if fitsImmediate(distance) {
		l.emit("addi", l.spare, p.register, distance)
	} else {
		l.set(l.spare, distance)
		l.emit("add", l.spare, l.spare, p.register)
	}
	l.emit("sw", l.spare, to)
}

// times is repeat for a count that may be known only at run time.
func (l *channelLoop) times(level int, count symbolic.Int, body func()) {
	if count.IsConst() {
		l.repeat(level, count.High(), body)
		return
	}
	l.emit("lw", l.spare, l.counts)
	l.emit("lw", l.spare, fmt.Sprintf("%d(%s)", word*len(l.Counts), l.spare))
	l.Counts = append(l.Counts, count)
	l.repeatAny(level, l.spare, body)
}

// cover cuts an extent into pieces of a size, and then what is left.
func (l *channelLoop) cover(level int, extent symbolic.Int, size int, piece func(size int)) {
	l.times(level, extent.Div(size), func() { piece(size) })
	if rest := extent.Mod(size); !rest.IsConst() {
		l.times(level, rest, func() { piece(1) })
	} else if rest.High() > 0 {
		piece(rest.High())
	}
}

// row covers a row with pieces. The pointers move by their steps for each position, and end a pitch past their start.
func (l *channelLoop) row(length symbolic.Int, inStep, outStep, inPitch, outPitch, size int, piece func(size int)) {
	var input, output slot
	if !length.IsConst() {
		input, output = l.spill(l.in.register), l.spill(l.out.register)
		l.in.last, l.out.last = 0, 0
	}
	l.cover(inner, length, size, func(size int) {
		piece(size)
		l.advance(l.in, size*inStep)
		l.advance(l.out, size*outStep)
	})
	if length.IsConst() {
		inPitch, outPitch = inPitch-length.High()*inStep, outPitch-length.High()*outStep
	} else {
		l.reload(l.in, input)
		l.reload(l.out, output)
	}
	l.advance(l.in, inPitch)
	l.advance(l.out, outPitch)
}

// copyPlane copies a channel's inputs into the frame, by words if a row is a run of bytes.
func (l *channelLoop) copyPlane() {
	pitch := l.Columns.InPitch
	l.times(outer, l.Rows.In, func() {
		l.row(l.Columns.In, pitch, 1, l.Rows.InPitch, l.Pitch, 2*word, func(size int) {
			var stores []func()
			for at := 0; at < size; {
				load, store, bytes := "p.lb", "p.sb", 1
				if pitch == 1 && at+word <= size {
					load, store, bytes = "p.lw", "p.sw", word
				}
				register, to := l.loaded[len(stores)%2], at
				l.access(load, register, l.in, at*pitch)
				if len(stores) > 0 {
					stores[len(stores)-1]()
				}
				stores, at = append(stores, func() { l.access(store, register, l.out, to) }), at+bytes
			}
			stores[len(stores)-1]()
		})
	})
}

// loadFilter reads a channel's weights. A vector that does not begin at one of their words is made of two.
func (l *channelLoop) loadFilter(vectors []vector) {
	l.access("p.lw", l.bias, l.weights, 0)
	rowWords := symbolic.CeilDiv(l.Columns.Span(1), word)
	for i := range l.Rows.Taps * rowWords {
		l.access("p.lw", l.vectors[vector{i / rowWords, i % rowWords * word}], l.weights, word*(1+i))
	}
	taps := word * (1 + l.Rows.Taps*rowWords)
	l.load(l.routine, l.held, l.weights, taps)
	l.advance(l.weights, taps+word*l.fields())
	for _, v := range slices.DeleteFunc(slices.Clone(vectors), func(v vector) bool { return v.first%word == 0 }) {
		to, shift := l.vectors[v], 8*(v.first&(word-1))
		low, high := l.vectors[vector{v.row, v.first &^ (word - 1)}], l.vectors[vector{v.row, v.first&^(word-1) + word}]
		switch {
		case low == "":
			l.emit("slli", to, high, 32-shift)
		case high == "":
			l.emit("srli", to, low, shift)
		default:
			l.emit("slli", to, high, 32-shift)
			l.emit("srli", l.spare, low, shift)
			l.emit("or", to, to, l.spare)
		}
	}
}

// compute loads each word of a block a turn ahead, and stores each output once it is whole.
func (l *channelLoop) compute(b block) {
	load := func(i int) { l.access("p.lw", l.loaded[i%2], l.in, b.words[i].row*l.Pitch+b.words[i].column) }
	free, sums := slices.Clone(l.sums), map[position]string{}
	load(0)
	for i, w := range b.words {
		if i+1 < len(b.words) {
			load(i + 1)
		}
		for _, p := range w.products {
			if sums[p.output] == "" {
				sums[p.output], free = free[0], free[1:]
				l.emit("mv", sums[p.output], l.bias)
			}
			sum := sums[p.output]
			if l.emit("pv.sdotsp.b", sum, l.loaded[i%2], l.vectors[p.vector]); p.last {
				l.apply(l.routine, l.held, sum)
				l.access("p.sb", sum, l.out, p.output.row*l.Rows.OutPitch+p.output.column*l.Columns.OutPitch)
				free = append(free, sum)
			}
		}
	}
}
