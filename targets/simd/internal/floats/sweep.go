package floats

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// sweep computes the pixels of a box that have the same taps; see float_product.c.tmpl.
type sweep struct {
	// Blocks are the loops over phases, outer axes and blocks of pixels. Stage may be nil.
	Blocks vec.Nest
	Stage  *stage
	Groups vec.Nest
	Panels []panel
}

// panel computes a block of pixels for each panel of one width.
type panel struct {
	Columns vec.Nest
	// Weights is where the panel begins. If there is a Copy, it is first gathered in the scratch.
	Weights    vec.Pointer
	WeightType tensor.Type
	Copy       *panelCopy
	// Ahead is the bytes from the panel to those that are prefetched.
	Ahead int
	Tiles vec.Nest
	// Rows is where those of a tile begin.
	Rows    vec.Pointer
	Fetches []fetch
	Tile    tile
	Finish  finish
}

// panelCopy gathers a Row of weights on each round of its Loops. It first clears the Last vector, unless that is full.
type panelCopy struct {
	Loops vec.Nest
	Last  *vec.Pointer
	Row   *vec.Copy
}

// line is a pixelAxis within a box and a run of phases.
type line struct {
	stagedAxis
	// limit is the pixels at run time.
	limit symbolic.Int
	// rows, weights and sides are the strides from pixel to pixel, and rowTaps and weightTaps those from tap to tap.
	rows, weights       int
	sides               []int
	rowTaps, weightTaps int
}

// sweeper builds a sweep, from the outside in.
type sweeper struct {
	*product
	call *targets.Call
	sweep
	lines []line
	sides sides
	// rowsAt and weightsAt are offsets so far, and tapsBefore counts the taps that earlier phases have packed.
	rowsAt, weightsAt, tapsBefore symbolic.Int
	channelStride                 int
}

func (p *product) sweeps(c *targets.Call) []sweep {
	runs, counts := make([][]phaseRun, len(p.axes)), make(tensor.Shape, len(p.axes))
	for i, a := range p.axes {
		extent := 1
		if a.output >= 0 {
			extent = c.Y().Shape[a.output].High()
		}
		runs[i] = a.runs(extent)
		counts[i] = len(runs[i])
	}
	var sweeps []sweep
	for _, choice := range counts.Indices() {
		s := sweeper{product: p, call: c, sides: sidesOf(c, p.layer), channelStride: c.X().Strides[p.channelAxis]}
		tapsOutside, tapsInside := 1, p.allTaps()
		for i, a := range p.axes {
			run := runs[i][choice[i]]
			tapsInside /= a.tapsBefore(len(a.phases))
			s.addLine(a, run, tapsOutside*tapsInside)
			tapsOutside *= run.taps
		}
		s.build()
		sweeps = append(sweeps, s.sweep)
	}
	return sweeps
}

// addLine adds an axis and the loop over a run of its phases. Each of its taps stands for so many packed ones.
func (s *sweeper) addLine(a pixelAxis, run phaseRun, packedTaps int) {
	x, w, y := s.call.X(), s.call.In(1), s.call.Y()
	turn := s.Blocks.Count(fmt.Sprint("phase", len(s.lines)), run.count)
	l := line{limit: symbolic.Const(run.pixels), sides: make([]int, len(s.sides))}
	l.Axis, l.pixels, l.In = a.window(run.taps), run.pixels, l.limit
	s.tapsBefore = s.tapsBefore.Add(turn.Times(run.taps).Plus(a.tapsBefore(run.first)).Times(packedTaps))
	if a.output >= 0 {
		l.sides = s.sides.on(a.output)
		s.sides = s.sides.moved(turn.Plus(run.first), l.sides)
		for i := range l.sides {
			l.sides[i] *= len(a.phases)
		}
		if extent := y.Shape[a.output]; !extent.IsConst() {
			l.limit = extent
		}
	}
	if a.input >= 0 {
		l.InPitch, l.In = x.Strides[a.input], x.Shape[a.input]
		l.start = run.lead(turn).Sub(x.Before[a.input])
	}
	l.rows, l.rowTaps = l.Step(), l.TapPitch()
	if a.batch >= 0 {
		l.weights = w.Strides[a.batch]
	}
	if a.kernel >= 0 {
		l.weightTaps = w.Strides[a.kernel]
	}
	s.lines = append(s.lines, l)
}

// joinLines makes one line of those that follow on from each other in every operand. Two remain at least.
func (s *sweeper) joinLines() []line {
	var lines []line
	for _, l := range s.lines {
		if l.limit.Is(1) {
			continue
		}
		if n := len(lines) - 1; n >= 0 && l.continues(lines[n]) {
			l.pixels, l.limit, lines = l.pixels*lines[n].pixels, lines[n].limit.Times(l.pixels), lines[:n]
		}
		lines = append(lines, l)
	}
	for len(lines) < 2 || lines[len(lines)-2].weights != 0 {
		unit := line{stagedAxis: stagedAxis{pixels: 1}, limit: symbolic.Const(1), sides: make([]int, len(s.sides))}
		at := len(lines)
		if at > 0 && lines[at-1].weights == 0 {
			at--
		}
		lines = slices.Insert(lines, at, unit)
	}
	return lines
}

func (l line) continues(outer line) bool {
	follows := func(outer, inner int) bool { return outer == inner*l.pixels }
	return l.limit.IsConst() && follows(outer.rows, l.rows) && follows(outer.weights, l.weights) &&
		slices.EqualFunc(outer.sides, l.sides, follows)
}

// block is the pixels of a line that go through the panels together.
type block struct {
	line
	from, to   symbolic.Int
	size, tile int
}

func (s *sweeper) build() {
	lines, q, room := s.lines, s.problem(), s.room
	if !s.staged || s.isPointwise() {
		for _, l := range s.lines {
			s.rowsAt = s.rowsAt.Add(l.start.Times(l.InPitch))
		}
		lines = s.joinLines()
	}
	corner := s.rowsAt
	outer, h, w := lines[:len(lines)-2], lines[len(lines)-2], lines[len(lines)-1]
	q.height, q.width = h.pixels, w.pixels
	q.columns = min(q.columns, s.call.Y().Shape[s.columnAxis].High())
	if !s.staged {
		room = shape{q.height, q.width}
	} else if s.isPointwise() {
		pixels := room.height * room.width
		s.lines, room = asRuns(lines), shape{max(pixels/q.width, 1), min(pixels, q.width)}
	}
	t, _ := s.chooseTile(q, s.packing, room)
	if !s.staged {
		room = s.blockRoom(q)
		room = shape{symbolic.RoundUp(room.height, t.height), symbolic.RoundUp(room.width, t.width)}
	}

	var firsts []symbolic.Int
	for i, l := range outer {
		at := s.Blocks.Span(fmt.Sprint("i", i), vec.Zero, l.limit, 1)
		s.sides, firsts = s.sides.moved(at, l.sides), append(firsts, at)
		s.rowsAt, s.weightsAt = s.rowsAt.Add(at.Times(l.rows)), s.weightsAt.Add(at.Times(l.weights))
	}
	blocks := [2]block{s.cut("top", h, t.height, room.height), s.cut("left", w, t.width, room.width)}
	if s.staged {
		s.stage(corner, firsts, &blocks)
	}
	s.addPanels(blocks)
}

// asRuns describes joined lines as a stage reads them: each has one row for each pixel, from its start on.
func asRuns(lines []line) []line {
	lines = slices.Clone(lines)
	for i, l := range lines {
		lines[i].Axis, lines[i].start = gemm.UnitAxis(), vec.Zero
		lines[i].In, lines[i].InPitch = l.limit, l.rows
	}
	return lines
}

// cut adds the loop over the blocks of a line.
func (s *sweeper) cut(name string, l line, tile, room int) block {
	b := block{line: l, size: blockSize(l.pixels, tile, room), tile: tile, to: l.limit}
	if b.size < l.pixels {
		b.from = s.Blocks.Span(name, vec.Zero, l.limit, b.size)
		if b.to = b.from.Plus(b.size); l.pixels%b.size != 0 || !l.limit.IsConst() {
			b.to = symbolic.Min(b.to, l.limit)
		}
	}
	return b
}

// stage copies the rows of a block, which count from a corner of the input, and makes the lines lead through the copy.
func (s *sweeper) stage(corner symbolic.Int, firsts []symbolic.Int, blocks *[2]block) {
	axes := make([]stagedAxis, len(s.lines))
	for i, l := range s.lines {
		axes[i] = l.stagedAxis
		if axes[i].pixels = 1; i == len(firsts) {
			b := blocks[i+2-len(s.lines)]
			first := b.from
			if (b.pixels-1)%b.size+1 < b.tile { // The last block is one tile, which moves back.
				first = symbolic.Min(first, symbolic.Const(b.pixels-b.tile))
			}
			// A block may end after the line does.
			axes[i].pixels, axes[i].Padded, firsts = b.size, l.Padded || b.pixels%b.size != 0, append(firsts, first)
		}
		axes[i].start = l.start.Add(firsts[i].Times(l.Stride))
	}
	var strides stagedStrides
	s.Stage, strides = s.newStage(s.call.X(), s.boxGroups(), axes)
	s.Stage.From = s.Stage.From.Add(corner)
	s.rowsAt, s.channelStride = symbolic.Const(s.copyFloats()), strides.channel
	for i := range s.lines {
		s.lines[i].rowTaps = strides.taps[i]
		if tiled := i + 2 - len(s.lines); tiled >= 0 {
			blocks[tiled].rows = strides.pixels[i]
			s.rowsAt = s.rowsAt.Sub(firsts[i].Times(strides.pixels[i]))
		}
	}
}

func (s *sweeper) boxGroups() int {
	return symbolic.CeilDiv(s.call.Y().Shape[s.columnAxis].High(), s.columns)
}

// panelRun is a count of panels of one width, from the one numbered first.
type panelRun struct{ first, count, columns int }

// panelRuns cuts columns into whole panels and a narrower one.
func panelRuns(columns, width int) []panelRun {
	runs := []panelRun{{0, columns / width, width}, {columns / width, 1, columns % width}}
	return slices.DeleteFunc(runs, func(r panelRun) bool { return r.count*r.columns == 0 })
}

func (s *sweeper) addPanels(blocks [2]block) {
	columns := min(s.columns, s.call.Y().Shape[s.columnAxis].High())
	group := s.Groups.Count("group", s.boxGroups())
	s.rowsAt = s.rowsAt.Add(group.Times(s.channels * s.channelStride))
	width := s.panelColumns()
	for _, run := range panelRuns(columns, width) {
		var p panel
		number := p.Columns.Count("n", run.count).Plus(run.first)
		column := group.Times(s.columns).Add(number.Times(width))
		if s.packed {
			p.Weights.Offset = group.Times(s.packedSize(s.columns)).Add(number.Times(s.packedSize(width)))
		} else {
			p.Weights.Offset = s.weightsAt.Add(column)
		}
		s.fill(&p, blocks, s.sides.moved(column, s.sides.on(s.columnAxis)), run.columns)
		p.Fetches = append(p.Fetches, s.fetchRows(p.Rows, number, blocks[0], blocks[1])...)
		s.Panels = append(s.Panels, p)
	}
}

// fill adds the tiles of a block to a panel.
func (s *sweeper) fill(p *panel, blocks [2]block, sides sides, columns int) {
	h, w := blocks[0], blocks[1]
	if p.Rows = (vec.Pointer{Name: "x", Offset: s.rowsAt}); s.staged {
		p.Rows.Name = "staged"
	}
	for i, b := range blocks {
		at := p.Tiles.Pieces([]string{"h", "w"}[i], b.from, b.to, b.tile, b.pixels)
		p.Rows, sides = p.Rows.Add(at.Times(b.rows)), sides.moved(at, b.sides)
	}
	results := s.newResults(sides, shape{h.tile, w.tile}, h.sides, w.sides, columns)
	spec := tileSpec{
		height: h.tile, width: w.tile, down: h.rows, across: w.rows,
		vectors: symbolic.CeilDiv(columns*s.fold, s.Lanes), fold: s.fold, slides: s.slides, widest: s.vectors,
	}
	if s.fold == 1 {
		spec.biases = results.takeBias(s.Lanes)
	}
	elements := s.findWeights(p, &spec, columns)
	p.Tile, p.Fetches = s.newTile(spec), s.fetchSides(results, columns, elements/(spec.vectors*s.Lanes))
	p.Finish = s.finish(s.layer, results, p.Tile.results)
	if bytes := p.WeightType.Bytes(elements); s.packed && len(p.Tile.Steps) > 0 {
		p.Ahead = s.prefetch(&p.Tile, bytes, symbolic.CeilDiv(h.size, h.tile)*symbolic.CeilDiv(w.size, w.tile))
	}
}

// findWeights says where a panel lies and how a tile walks it, and returns its elements.
func (s *sweeper) findWeights(p *panel, spec *tileSpec, columns int) int {
	w, width := s.call.In(1), spec.vectors*s.Lanes
	p.Weights.Name, p.WeightType, spec.weightType = w.Name, s.weightType(), s.weightType()
	var taps []depthAxis
	for _, l := range s.lines {
		taps = append(taps, depthAxis{l.Taps, l.rowTaps, l.weightTaps})
	}
	channels := depthAxis{s.channels / s.fold, s.channelStride * s.fold, w.Strides[s.weightChannels]}
	switch {
	case s.packed:
		p.Weights = vec.Pointer{Name: "weights", Offset: p.Weights.Offset.Add(s.tapsBefore.Times(channels.count * width))}
	case s.copiesPanels:
		p.Copy = s.copyPanel(w.Type, columns, channels.weights, width)
		channels.weights, spec.weightType = width, tensor.Float32
	default:
		spec.lastLanes = columns % s.Lanes
	}
	spec.depth = withChannels(taps, channels, s.slides)
	elements := width
	for i := len(spec.depth) - 1; i >= 0; i-- {
		if s.packed {
			spec.depth[i].weights = elements
		}
		elements *= spec.depth[i].count
	}
	if elements == 0 {
		spec.depth = nil
	}
	return elements
}

// copyPanel gathers some columns, whose rows lie a pitch apart, in rows of some width.
func (s *sweeper) copyPanel(t tensor.Type, columns, pitch, width int) *panelCopy {
	c := &panelCopy{}
	k := c.Loops.Count("k", s.channels)
	to, from := vec.Pointer{Name: "panel", Offset: k.Times(width)}, vec.Pointer{Name: "columns", Offset: k.Times(pitch)}
	if c.Row = vec.NewCopy(to, from, t, symbolic.Const(columns), s.Lanes); columns < width {
		c.Last = new(to.Add(symbolic.Const(width - s.Lanes)))
	}
	return c
}

// prefetch makes the tiles of a block fetch the next panel while they work on this one, and returns its distance.
// The last panel is most likely followed by the weights of the next layer.
func (m Machine) prefetch(t *tile, panelBytes, tiles int) int {
	const leastBytes = 4 << 10
	if panelBytes < leastBytes || tiles < 2 {
		return 0
	}
	t.prefetch(panelBytes, tiles)
	return panelBytes
}
