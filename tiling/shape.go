package tiling

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const (
	copyCost = 48 // to start a copy
	runCost  = 12 // for each run of bytes in it
	forkCost = 96 // to start the cores and wait for them
	// mostShapes bounds the shapes of tile that are tried for a layer.
	mostShapes = 3000
	// never is the size of what cannot be brought into a scratchpad at all.
	never = math.MaxInt32
)

// staging is a way to compute a box on the scratchpad.
type staging struct {
	grid
	// double gives each operand that changes two slots: one to compute on, and one to copy.
	double bool
	cores  int
	cost   float64
}

// isStaged reports whether an operand must be copied to or from the scratchpad, or ram if the work is outer.
func (w *work) isStaged(o *operand) bool {
	if w.outer {
		return o.mentioned && w.isOuter(o.first.Buffer)
	}
	return o.mentioned && o.first.Buffer.Memory != w.Scratchpad.Name && o.first.Buffer.Source == nil
}

// room is the shape of an operand's slot for tiles of a shape. It appends to a buffer.
func (w *work) room(o *operand, tile, room tensor.Shape) tensor.Shape {
	for axis, stride := range o.strides {
		room = append(room, w.span(o, axis, tile))
		if stride == 0 {
			room[axis] = min(room[axis], 1)
		}
	}
	if o.layout.Need == targets.Dense {
		// The slot keeps the tensor's strides on every axis along which the kernel moves.
		if i := slices.IndexFunc(o.layout.Order, func(axis int) bool { return room[axis] > 1 }); i >= 0 {
			for _, axis := range o.layout.Order[i+1:] {
				room[axis] = o.full[axis]
			}
		}
	}
	return room
}

// slotBytes is the size of an operand's slot, and how many runs of bytes fill it.
func (o *operand) slotBytes(room tensor.Shape) (bytes, runs int) {
	t, elements := o.first.Type, room.Size()
	if elements == 0 {
		return 0, 0
	}
	if t.Bits() < 8 {
		// No address reaches a narrow element, so a slot has all the bytes from the first to the last.
		reach := 1
		for axis, stride := range o.strides {
			reach += (room[axis] - 1) * max(stride, -stride)
		}
		if o.isWritten() && reach != elements {
			return never, 1
		}
		return symbolic.RoundUp(t.Bytes(reach)+1, scratchAlign), 1
	}
	run := 1
	for grown := true; grown; {
		grown = false
		for axis, stride := range o.strides {
			if room[axis] > 1 && max(stride, -stride) == run {
				run, grown = run*room[axis], true
			}
		}
	}
	return symbolic.RoundUp(t.Bytes(elements), scratchAlign), max(elements/run, 1)
}

// follows reports whether the part of the operand that a tile needs depends on its place along an axis.
func (o *operand) follows(axis int) bool {
	for own, reach := range o.reaches {
		if !reach.IsWhole() && reach.Axis == axis && o.strides[own] != 0 {
			return true
		}
	}
	return false
}

// period is for how many tiles in a row an operand's part stays the same.
func (g grid) period(o *operand) int {
	period := 1
	for _, axis := range slices.Backward(g.axes) {
		if o.follows(axis) {
			break
		}
		period *= g.count(axis)
	}
	return period
}

// need is the bytes of scratchpad with which one core computes tiles of a shape, one at a time.
func (w *work) need(tile tensor.Shape) int {
	need := symbolic.RoundUp(w.scratch(tile), scratchAlign) + w.match.Plan.Overread
	var room [8]int
	for i := range w.operands {
		if o := &w.operands[i]; w.isStaged(o) {
			bytes, _ := o.slotBytes(w.room(o, tile, room[:0]))
			need += bytes
		}
	}
	return need
}

func (w *work) leastTile() tensor.Shape {
	tile := w.out.bounds()
	for axis, split := range w.splits {
		tile[axis] = min(tile[axis], split.Granule)
	}
	return tile
}

// stage finds the cheapest way to compute the box in so many bytes, which must be enough for the least tile.
func (w *work) stage(capacity int) staging {
	best, tile := staging{cost: math.Inf(1)}, w.out.bounds()
	if w.need(tile) <= capacity {
		if w.consider(&best, tile, [][]int{w.order}, capacity); best.cores == w.worthwhileCores(tile) {
			return best
		}
	}
	sizes, orders, least := w.tileSizes(), w.loopOrders(), w.leastTile()
	var try func(axis int)
	try = func(axis int) {
		if axis == len(tile) {
			w.consider(&best, tile, orders, capacity)
			return
		}
		for _, tile[axis] = range sizes[axis] {
			if copy(tile[axis+1:], least[axis+1:]); w.need(tile) <= capacity {
				try(axis + 1)
			}
		}
	}
	try(0)
	return best
}

// tileSizes lists the extents to try on each axis, thinned out evenly until their combinations are few enough.
func (w *work) tileSizes() [][]int {
	sizes := make([][]int, len(w.splits))
	for ratio := 1.05; ; ratio *= ratio {
		combinations := 1
		for axis, extent := range w.out.bounds() {
			all := cellSizes(extent, w.splits[axis].Granule, extent)
			sizes[axis] = all[:1:1]
			for i, size := range all[1:] {
				if float64(size)*ratio <= float64(sizes[axis][len(sizes[axis])-1]) || i == len(all)-2 {
					sizes[axis] = append(sizes[axis], size)
				}
			}
			combinations *= len(sizes[axis])
		}
		if combinations <= mostShapes || ratio > tensor.MaxElements {
			return sizes
		}
	}
}

// loopOrders lists the output's own order, and for each operand one in which it is copied only once.
func (w *work) loopOrders() [][]int {
	orders := [][]int{w.order}
	for i := range w.operands {
		o := &w.operands[i]
		outer := slices.DeleteFunc(slices.Clone(w.order), func(axis int) bool { return !o.follows(axis) })
		order := append(outer, slices.DeleteFunc(slices.Clone(w.order), o.follows)...)
		if w.isStaged(o) && !slices.ContainsFunc(orders, func(known []int) bool { return slices.Equal(known, order) }) {
			orders = append(orders, order)
		}
	}
	return orders
}

// consider makes a shape of tile the best, if it is cheaper in one of the orders.
func (w *work) consider(best *staging, tile tensor.Shape, orders [][]int, capacity int) {
	type load struct {
		*operand
		cost float64
	}
	var loads []load
	var room [8]int
	g, once, twice, overlaps := newGrid(w.out, tile, w.order), 0, 0, true
	for i := range w.operands {
		if o := &w.operands[i]; w.isStaged(o) {
			bytes, runs := o.slotBytes(w.room(o, tile, room[:0]))
			loads = append(loads, load{o, copyCost + runCost*float64(runs) + w.dmaOf(o).CopyCycles(bytes)})
			overlaps = overlaps && w.dmaOf(o).DoubleBuffer
			if once += bytes; slices.ContainsFunc(g.axes, o.follows) {
				twice += bytes
			}
		}
	}
	tiles, alone, scratch := g.size(), w.computeCost(tile), symbolic.RoundUp(w.scratch(tile), scratchAlign)
	for _, double := range []bool{false, true} {
		left := capacity - w.match.Plan.Overread - once
		if double {
			left -= twice
		}
		if left < scratch || double && (!overlaps || twice == 0) {
			continue
		}
		cores := w.worthwhileCores(tile)
		if scratch > 0 {
			cores = min(cores, left/scratch)
		}
		computing := float64(tiles) * w.teamCost(tile, alone, cores)
		for _, order := range orders {
			if computing >= best.cost {
				break
			}
			g, copying := newGrid(w.out, tile, order), 0.0
			for _, l := range loads {
				copying += l.cost * float64(tiles/g.period(l.operand))
			}
			cost := computing + copying
			if double {
				// Copies hide behind kernels, but for the first, the last, and the cores' part in them.
				cost -= 0.75 * min(computing, copying) * float64(tiles-1) / float64(tiles)
			}
			if cost < best.cost {
				g.cell = slices.Clone(tile)
				*best = staging{g, double, cores, cost}
			}
		}
	}
}

// teamCost estimates the time that cores take for a tile, without finding their shares.
func (w *work) teamCost(tile tensor.Shape, alone float64, cores int) float64 {
	if cores == 1 {
		return alone
	}
	granules := 1
	for axis, split := range w.splits {
		granules *= symbolic.CeilDiv(tile[axis], split.Granule)
	}
	return forkCost + callCost + alone*float64(symbolic.CeilDiv(granules, cores))/float64(max(granules, 1))
}

// mustBeStaged reports whether a layer is one of those that never run outside the scratchpad: a convolution, a
// matrix product, a pool, or an element-wise layer.
func mustBeStaged(l *layers.Layer) bool {
	if l.Role() == layers.Pointwise {
		return l.Outputs[0].Type.Bits() >= 8
	}
	_, divisible := l.Op.(layers.Divisible)
	_, reduces := l.Op.(layers.Reduce)
	return divisible && !reduces
}
