package streaming

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
)

// Chain is tasks that run interleaved, a few rows at a time, with no row computed twice.
//
// One clock drives them. At each tick the stages are visited in order, and each computes its next tile if that is due.
// Tiles are due as late as their readers allow, which keeps the fewest rows waiting.
type Chain struct {
	Stages []*Stage
	Ticks  int
	// Overlap, if not nil, has the last stage's output overwrite one of the chain's inputs as that is used up.
	Overlap *Overlap
}

// Stage is one task of a chain.
type Stage struct {
	Task
	// Axis is the output's axis of Rows rows, of RowSize elements each. A tile has Height of them, but for the last.
	Axis, Rows, RowSize, Height int
	// Tile number j is due at tick Delay + j*Period.
	Delay, Period int
	// Window is nil if the output exists whole.
	Window *Window

	reads []read
	// scratch is the bytes for one tile, and delay the cycles that all tiles take more than the whole task.
	scratch int
	delay   float64
}

// Window is the rows of an output that exist at one time: Kept older ones, and then room for Tiles tiles.
// When that is full, the newest Kept rows slide to the start.
type Window struct{ Kept, Tiles int }

// Overlap places an input Gap bytes into a buffer of Bytes bytes, at whose start the output is written.
type Overlap struct {
	Input      *layers.Value
	Gap, Bytes int
}

// Tiles is how many tiles the stage computes.
func (s *Stage) Tiles() int { return symbolic.CeilDiv(s.Rows, s.Height) }

// WindowRows is the room of the window, in rows.
func (s *Stage) WindowRows() int { return s.Window.Kept + s.Window.Tiles*s.Height }

func (s *Stage) tile(rows int) tensor.Shape { return s.Outputs[0].Shape.With(s.Axis, rows) }

func (s *Stage) due(tile int) int { return s.Delay + tile*s.Period }

func (s *Stage) rowBytes() int { return s.Outputs[0].Type.Bytes(s.RowSize) }

// eachRead calls visit for each tile of the stages that needs rows of root, with the tick and those rows.
// It reports false if one of them needs the value whole.
func eachRead(stages []*Stage, root *layers.Value, visit func(s *Stage, tick, start, end int)) bool {
	for _, s := range stages {
		for _, r := range s.reads {
			if r.root != root {
				continue
			}
			if r.reach.IsWhole() {
				return false
			}
			for tile := range s.Tiles() {
				if start, end := r.span(tile*s.Height, min(s.Height, s.Rows-tile*s.Height)); start < end {
					visit(s, s.due(tile), start, end)
				}
			}
		}
	}
	return true
}

// mostTiles bounds the work of planning a stage. More tiles would save under half a percent of the output.
const mostTiles = 256

// newStage cuts a task into tiles of at least some pixels, where a pixel is a run along the innermost axis.
func newStage(task Task, out rows, reads []read, pixels int) *Stage {
	y, pixelsPerRow := task.Outputs[0], out.size
	for axis, extent := range y.Shape {
		if axis != out.axis && y.Place.Strides[axis] == 1 {
			pixelsPerRow = min(pixelsPerRow, out.size/extent)
		}
	}
	height := max((pixels+pixelsPerRow-1)/pixelsPerRow, (out.count+mostTiles-1)/mostTiles)
	granule := max(task.Plan.Splits[out.axis].Granule, 1)
	height = symbolic.RoundUp(height, granule)
	return &Stage{Task: task, Axis: out.axis, Rows: out.count, RowSize: out.size, Height: min(height, out.count), reads: reads}
}

// setPeriods paces the stages so that each makes rows as fast as its readers use them. Any pace gives right results;
// a wrong one only makes windows larger.
func (c *Chain) setPeriods() {
	const finest = 720720 // ticks for a row of the first stage: divisible by every likely ratio
	rowPeriods := map[*layers.Value]int{}
	common := 0
	for _, s := range c.Stages {
		period := 0
		for _, r := range s.reads {
			if known := rowPeriods[r.root]; period == 0 && !r.reach.IsWhole() {
				period = known * r.reach.Scale * r.reach.Block / r.reach.Divisor
			}
		}
		if period <= 0 || period > math.MaxInt32 {
			period = max(finest*c.Stages[0].Rows/s.Rows, 1)
		}
		for _, r := range s.reads {
			if rowPeriods[r.root] == 0 && r.reach.Scale*r.reach.Block > 0 {
				rowPeriods[r.root] = period * r.reach.Divisor / (r.reach.Scale * r.reach.Block)
			}
		}
		rowPeriods[s.Outputs[0]], s.Period = period, period*s.Height
		common = symbolic.GCD(common, s.Period)
	}
	// Idle ticks cost time, so a pace that needs many of them is rounded.
	shortest := slices.MinFunc(c.Stages, func(a, b *Stage) int { return a.Period - b.Period }).Period
	unit := max(common, shortest/8)
	for _, s := range c.Stages {
		s.Period = (s.Period + unit/2) / unit
	}
}

// setDelays makes each tile due as late as its readers allow. It fails if a stage needs another's output whole.
func (c *Chain) setDelays() bool {
	earliest := 0
	for i, s := range slices.Backward(c.Stages) {
		s.Delay = math.MaxInt
		if !eachRead(c.Stages[i+1:], s.Outputs[0], func(_ *Stage, tick, _, end int) {
			s.Delay = min(s.Delay, tick-(end-1)/s.Height*s.Period)
		}) {
			return false
		}
		if s.Delay == math.MaxInt {
			s.Delay = 0
		}
		earliest = min(earliest, s.Delay)
	}
	for _, s := range c.Stages {
		s.Delay -= earliest
		c.Ticks = max(c.Ticks, s.due(s.Tiles()-1)+1)
	}
	return true
}

// setWindow finds how few rows of a stage's output its readers in the chain can do with.
func (c *Chain) setWindow(i int) {
	s := c.Stages[i]
	kept := 0
	eachRead(c.Stages[i+1:], s.Outputs[0], func(_ *Stage, tick, start, _ int) {
		newest := min((tick-s.Delay)/s.Period, s.Tiles()-1)
		kept = max(kept, newest*s.Height-start)
	})
	// Rows that wait long would be moved many times over, so their window slides less often.
	const mostMovesPerRow = 4
	tiles := symbolic.CeilDiv(kept, mostMovesPerRow*s.Height)
	if s.Window = (&Window{Kept: kept, Tiles: max(tiles, 1)}); s.WindowRows() >= s.Rows {
		s.Window = nil
	}
}

// overlapWith finds how far ahead of the chain's last output an input must lie, so that no row is overwritten before
// its last use. It returns nil if the input is not read row by row.
func (c *Chain) overlapWith(input *layers.Value) *Overlap {
	stack, ok := rowsOf(input)
	if !ok {
		return nil
	}
	last, gap := c.Stages[len(c.Stages)-1], 0
	if !eachRead(c.Stages, input, func(reader *Stage, tick, start, _ int) {
		if reader != last {
			tick-- // the last stage has not yet had its turn
		}
		if tick >= last.Delay {
			written := min(((tick-last.Delay)/last.Period+1)*last.Height, last.Rows)
			gap = max(gap, written*last.rowBytes()-input.Type.Bytes(start*stack.size))
		}
	}) {
		return nil
	}
	const align = 8
	gap = symbolic.RoundUp(gap, align)
	return &Overlap{Input: input, Gap: gap, Bytes: max(gap+sizeOf(input), sizeOf(last.Outputs[0]))}
}
