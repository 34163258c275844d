package floats

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// channelwise is a depthwise convolution or a pool: a window that slides over each channel alone.
type channelwise struct {
	Machine
	layers.Window
	layer *layers.Layer
	// width is the axis along which a tile has several pixels. Boxes have all of it.
	width int
}

// rowSweep is what float_channelwise.c.tmpl sees.
type rowSweep struct {
	// Rows are the loops over all axes but the channels and the width.
	Rows     vec.Nest
	Segments []segment
}

// segment is tiles of a row that have the same code.
type segment struct {
	// Tiles are the loops over them and over the channels, and Taps those over the taps that Step does not spell out.
	Tiles, Taps vec.Nest
	// Biases has the vector that the sums start from, if there is one.
	Biases []vec.Access
	// X and Weights are where a round of the loops reads. Step has nothing if the tiles see only padding.
	X, Weights vec.Pointer
	Step       step
	// Divisors has, for each pixel of an average pool, the factors of its divisor.
	Divisors [][]symbolic.Int
	Finish   finish
}

func (m Machine) parseDepthwise(l *layers.Layer, plan *targets.Plan) error {
	if !gemm.Of(l).IsDepthwise() {
		return errors.New("it is not depthwise")
	}
	m.planChannelwise(l, plan, l.Op.(layers.Conv).Window)
	plan.In[1] = outputsLast(l.Inputs[1].Rank())
	return checkProduct(l)
}

func (m Machine) parsePool(l *layers.Layer, plan *targets.Plan) error {
	if x := l.Inputs[0].Shape; x.Size() == 0 || l.Outputs[0].Shape.Size() == 0 || x[1] < fewChannels {
		return errors.New("it has too few channels, or is empty")
	}
	if op, ok := l.Op.(layers.MaxPool); ok {
		m.planChannelwise(l, plan, op.Window)
	} else {
		m.planChannelwise(l, plan, l.Op.(layers.AveragePool).Window)
	}
	return nil
}

func (m Machine) planChannelwise(l *layers.Layer, plan *targets.Plan, w layers.Window) {
	y := l.Outputs[0].Shape
	k := channelwise{Machine: m, Window: w, layer: l, width: len(y) - 1}
	for k.width > 2 && y[k.width] == 1 {
		k.width--
	}
	askChannelsLast(l, plan)
	plan.Splits[k.width].Granule = y[k.width]
	plan.Splits[1] = targets.Split{Granule: m.Lanes, Static: true}
	plan.Params = func(c *targets.Call) any { return k.sweep(c) }
}

// span is pixels from one position to another, in tiles of a size.
type span struct {
	from, to, tile int
	// spelled has all taps of the width in one step, less those in the padding.
	spelled bool
}

// cutRow cuts a row into spans. Tiles that touch the padding get code of their own where that is little.
func (k channelwise) cutRow(inputs, outputs int) []span {
	const mostPixels, mostProducts, mostSpans = 12, 64, 4
	axis := k.width - 2
	taps, stride := k.Kernel[axis], k.Strides[axis]
	first := min(symbolic.CeilDiv(k.Before[axis], stride), outputs)
	end := max(min(symbolic.FloorDiv(inputs+k.Before[axis]-k.Span(axis), stride)+1, outputs), first)
	if most := min(mostPixels, k.Registers-taps-2, mostProducts/taps); most >= min(4, outputs) {
		var spans []span
		tile := vec.EvenPart(outputs, most)
		for from := 0; from < outputs && len(spans) <= mostSpans; from += tile {
			to := min(from+tile, outputs)
			if from-tile >= first && to <= end && to-from == tile {
				spans[len(spans)-1].to = to
			} else {
				spans = append(spans, span{from, to, to - from, true})
			}
		}
		if len(spans) <= mostSpans {
			return spans
		}
	}
	spans := []span{{0, first, 1, false}, {first, end, min(busySums, end-first), false}, {end, outputs, 1, false}}
	return slices.DeleteFunc(spans, func(s span) bool { return s.from == s.to })
}

// tapRange is the taps on an axis that fall before a size, and not before 0, for a window at a position.
func (k channelwise) tapRange(axis int, start, size symbolic.Int) (first, end symbolic.Int) {
	taps, dilation := k.Kernel[axis-2], k.Dilations[axis-2]
	reach := func(to symbolic.Int) symbolic.Int {
		return symbolic.Min(symbolic.Max(to.Sub(start).Plus(dilation-1).Div(dilation), vec.Zero), symbolic.Const(taps))
	}
	return reach(vec.Zero), reach(size)
}

// divisor is the factor of an average's divisor for one position of the output's box on an axis.
func (k channelwise) divisor(c *targets.Call, axis int, at symbolic.Int) symbolic.Int {
	start, size := c.Y().Origin[axis].Add(at).Times(k.Strides[axis-2]), c.X().Full[axis]
	if c.Op.(layers.AveragePool).CountPads {
		size += k.Before[axis-2] + k.After[axis-2]
	} else {
		start = start.Plus(-k.Before[axis-2])
	}
	first, end := k.tapRange(axis, start, symbolic.Const(size))
	return end.Sub(first)
}

// addTaps adds the loop over the taps of an axis, for a position of the output's box.
func (k channelwise) addTaps(c *targets.Call, s *segment, axis int, at symbolic.Int) {
	x := c.X()
	start := at.Times(k.Strides[axis-2]).Sub(x.Before[axis])
	first, end := k.tapRange(axis, start, x.Shape[axis])
	tap := s.Taps.Span(fmt.Sprint("tap", axis), first, end, 1)
	s.X = s.X.Add(start.Add(tap.Times(k.Dilations[axis-2])).Times(x.Strides[axis]))
	if len(c.Inputs) > 1 {
		s.Weights = s.Weights.Add(tap.Times(c.In(1).Strides[axis]))
	}
}

func (k channelwise) sweep(c *targets.Call) rowSweep {
	x, y, sides := c.X(), c.Y(), sidesOf(c, k.layer)
	_, averages := c.Op.(layers.AveragePool)
	var r rowSweep
	row := segment{X: vec.Pointer{Name: "x"}, Weights: vec.Pointer{Name: "x1"}}
	var divisors []symbolic.Int
	for axis, extent := range y.Shape {
		if axis == 1 || axis == k.width {
			continue
		}
		at := r.Rows.Span(fmt.Sprint("i", axis), vec.Zero, extent, 1)
		if sides = sides.moved(at, sides.on(axis)); axis == 0 {
			row.X.Offset = at.Times(x.Strides[0])
			continue
		}
		if k.addTaps(c, &row, axis, at); averages {
			divisors = append(divisors, k.divisor(c, axis, at))
		}
	}
	channels := y.Shape[1].High()
	lanes := min(channels, k.Lanes)
	for _, span := range k.cutRow(x.Full[k.width], y.Full[k.width]) {
		s := row
		s.Taps = slices.Clone(row.Taps)
		at := s.Tiles.Pieces("w", vec.Zero, symbolic.Const(span.to-span.from), span.tile, span.to-span.from).Plus(span.from)
		channel := s.Tiles.Pieces("c", vec.Zero, y.Shape[1], lanes, channels)
		s.X, s.Weights = s.X.Add(channel), s.Weights.Add(channel)
		k.addStep(c, &s, span, at, vec.Partial(symbolic.Const(lanes), k.Lanes))
		across := sides.on(k.width)
		results := k.newResults(sides.moved(at, across).moved(channel, sides.on(1)), shape{1, span.tile}, nil, across, lanes)
		s.Biases = results.takeBias(k.Lanes)
		s.Finish = k.finish(k.layer, results, sumNames(span.tile))
		for pixel := 0; averages && pixel < span.tile; pixel++ {
			s.Divisors = append(s.Divisors, append(slices.Clone(divisors), k.divisor(c, k.width, at.Plus(pixel))))
		}
		r.Segments = append(r.Segments, s)
	}
	return r
}

// addStep gives a segment the taps along the width, for a tile at a position.
func (k channelwise) addStep(c *targets.Call, s *segment, span span, at symbolic.Int, count *symbolic.Int) {
	x, axis := c.X(), k.width-2
	pitch, stride, dilation := x.Strides[k.width], k.Strides[axis], k.Dilations[axis]
	input := vec.Access{Type: x.Type, Stride: 1, Count: count}
	loadWeights := func(tap int) {
		if len(c.Inputs) > 1 {
			at := vec.Fixed("b", tap*c.In(1).Strides[k.width])
			s.Step.Weights = append(s.Step.Weights, vec.Access{At: at, Type: c.In(1).Type, Stride: 1, Count: count})
		}
	}
	if !span.spelled {
		k.addTaps(c, s, k.width, at)
		loadWeights(0)
		for pixel := range span.tile {
			s.Step.Reads = append(s.Step.Reads, read{input, []multiply{{sumName(pixel, 0, 0), 0}}})
			s.Step.Reads[pixel].From.At = vec.Fixed("a", pixel*stride*pitch)
		}
		return
	}
	// Offsets count from the first position that is no padding.
	start := span.from*stride - k.Before[axis]
	base := max(start, 0)
	s.X = s.X.Add(at.Plus(-span.from).Times(stride).Plus(base).Times(pitch))
	var used []int
	for _, index := range (tensor.Shape{span.tile, k.Kernel[axis]}).Indices() {
		pixel, tap := index[0], index[1]
		position := start + pixel*stride + tap*dilation
		if position < 0 || position >= x.Full[k.width] {
			continue
		}
		if !slices.Contains(used, tap) {
			used = append(used, tap)
			loadWeights(tap)
		}
		s.Step.multiply(input, (position-base)*pitch, sumName(pixel, 0, 0), slices.Index(used, tap))
	}
}
