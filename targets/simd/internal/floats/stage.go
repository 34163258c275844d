package floats

import (
	"fmt"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// stage copies what a block of pixels reads to the scratch, as float32 and with zeros for padding; see the template
// "float stage". It does so a line at a time, along the width.
type stage struct {
	// Each of the Lines is all padding unless it is Inside. Otherwise it has padding Before and After what it reads.
	Lines         vec.Nest
	Line          vec.Run
	Inside        vec.Inside
	Before, After vec.Run
	From          vec.Pointer
	Type          tensor.Type
	// Each round of the Pixels makes a Copy or the Roundings or, with neither, puts one Element at an offset.
	Pixels    vec.Nest
	Roundings []rounding
	Copy      *vec.Copy
	Element   vec.Access
	Offset    symbolic.Int
}

// stagedRuns says how a stage holds what some pixels read: as one run of positions, or as a run for each tap where
// that takes less room.
func stagedRuns(a gemm.Axis, pixels int) (runs, length int) {
	if length = (pixels-1)*a.Stride + 1; a.Taps > 1 && a.Span(pixels) <= a.Taps*length {
		return 1, a.Span(pixels)
	}
	return max(a.Taps, 1), length
}

// stageFloats is the room that staging takes for a box of the output.
func (p *product) stageFloats(box tensor.Shape) int {
	if !p.staged {
		return 0
	}
	floats := p.channels
	if p.groups > 1 {
		floats *= symbolic.CeilDiv(box[p.columnAxis], p.columns)
	}
	if p.isPointwise() { // Its lines are joined as far as their strides allow.
		return floats * min(p.room.height*p.room.width, box.With(p.columnAxis, 1).Size())
	}
	for i, a := range p.axes {
		pixels := 1
		if tiled := i + 2 - len(p.axes); tiled >= 0 && a.output >= 0 {
			pixels = min(a.pixels(box[a.output]), []int{p.room.height, p.room.width}[tiled])
		}
		runs, length := stagedRuns(a.window(a.mostTaps()), pixels)
		floats *= runs * length
	}
	return floats
}

// stagedAxis is one axis of a block of some pixels, the first of which has its first tap at start.
type stagedAxis struct {
	gemm.Axis
	pixels int
	start  symbolic.Int
}

// stagedStrides are the floats between the channels of a stage, and between the pixels and the taps of each axis.
type stagedStrides struct {
	channel      int
	pixels, taps []int
}

// newStage lays a block of so many groups out in the scratch. Planes of channels stay planes if they may.
func (p *product) newStage(x targets.Operand, groups int, axes []stagedAxis) (*stage, stagedStrides) {
	last, step, channels := len(axes)-1, x.Strides[p.channelAxis], groups*p.channels
	s := &stage{Line: vec.Run{At: vec.Fixed("staged", p.copyFloats())}, From: vec.Pointer{Name: x.Name}, Type: x.Type}
	together := channels
	if p.fold == 1 && p.paired == 0 && axes[last].InPitch == 1 {
		together = 1
	}
	strides := stagedStrides{1, make([]int, len(axes)), make([]int, len(axes))}
	size, steps := together, make([]int, len(axes))
	for i := last; i >= 0; i-- {
		runs, length := stagedRuns(axes[i].Axis, axes[i].pixels)
		steps[i], strides.pixels[i], strides.taps[i] = size, size*axes[i].Stride, size*axes[i].Dilation
		if runs > 1 {
			strides.taps[i] = size * length
		}
		size *= runs * length
	}
	if together < channels {
		c := s.Lines.Count("c", channels)
		strides.channel, s.Line.At, s.From = size, s.Line.At.Add(c.Times(size)), s.From.Add(c.Times(step))
	}
	for i, a := range axes {
		runs, length := stagedRuns(a.Axis, a.pixels)
		run := s.Lines.Count(fmt.Sprint("tap", i), runs)
		at := a.start.Add(run.Times(a.Dilation))
		if s.Line.At = s.Line.At.Add(run.Times(strides.taps[i])); i == last {
			to, pixels := s.padLine(a.Axis, at, length, together)
			if p.paired > 0 {
				s.roundLine(to, pixels, a.InPitch, groups*p.paired, p.Lanes)
			} else {
				s.copyLine(to, pixels, a.InPitch, together, step, p.Lanes)
			}
			break
		}
		line := s.Lines.Count(fmt.Sprint("line", i), length)
		s.Line.At, s.From = s.Line.At.Add(line.Times(steps[i])), s.From.Add(at.Add(line).Times(a.InPitch))
		if a.Padded {
			s.Inside.Require(at.Add(line), a.In)
		}
	}
	return s, strides
}

// padLine plans the padding of a line of some length from a position on, whose pixels take so many floats. It returns
// where the other pixels go, and how many there are.
func (s *stage) padLine(a gemm.Axis, start symbolic.Int, length, floats int) (to vec.Pointer, pixels symbolic.Int) {
	first, end := s.Lines.Unpadded(start, symbolic.Const(length), a.In)
	s.Inside.Require(vec.Zero, end.Sub(first))
	s.Line.Count, s.From = symbolic.Const(length*floats), s.From.Add(start.Add(first).Times(a.InPitch))
	s.Before, to, s.After = vec.Margins(vec.Pointer{Name: "to"}, first, end, symbolic.Const(length), floats, floats)
	return to, end.Sub(first)
}

// copyLine copies pixels that lie a pitch apart. They have so many channels, a step apart.
func (s *stage) copyLine(to vec.Pointer, pixels symbolic.Int, pitch, channels, step, lanes int) {
	from, adjacent := vec.Pointer{Name: "from"}, step == 1 || channels == 1
	if adjacent && pitch == channels {
		s.Copy = vec.NewCopy(to, from, s.Type, pixels.Times(channels), lanes)
		return
	}
	pixel := s.Pixels.Span("p", vec.Zero, pixels, 1)
	if to, from = to.Add(pixel.Times(channels)), from.Add(pixel.Times(pitch)); adjacent {
		s.Copy = vec.NewCopy(to, from, s.Type, symbolic.Const(channels), lanes)
		return
	}
	i := s.Pixels.Count("i", channels)
	s.Element, s.Offset = vec.Access{At: from.Add(i.Times(step)), Type: s.Type}, to.Offset.Add(i)
}

// roundLine is copyLine for adjacent channels that become pairs.
func (s *stage) roundLine(to vec.Pointer, pixels symbolic.Int, pitch, channels, lanes int) {
	from, count := vec.Pointer{Name: "from"}, pixels.Times(channels)
	if pitch != channels || channels%2 != 0 {
		pixel := s.Pixels.Span("p", vec.Zero, pixels, 1)
		to, from = to.Add(pixel.Times(symbolic.CeilDiv(channels, 2))), from.Add(pixel.Times(pitch))
		count = symbolic.Const(channels)
	}
	s.Roundings = newRoundings(to, from, s.Type, count, lanes)
}
