package tiling

import (
	"slices"
	"sort"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// cellOf is the part of a work's output that a tile of the chain is.
func (ch *chain) cellOf(w *work, tile tensor.Shape) tensor.Shape {
	cell := w.out.bounds()
	for axis, extent := range ch.works[0].out.bounds() {
		if tile[axis] < extent {
			cell[axis] = tile[axis]
		}
	}
	return cell
}

// tile returns the largest tile, cut along the outer axes first, with which every work fits so many bytes, or nil.
func (ch *chain) tile(capacity int) tensor.Shape {
	fits := func(tile tensor.Shape) bool {
		for k, w := range ch.works {
			need := w.need(ch.cellOf(w, tile))
			for _, r := range ch.passed {
				if r.from < k && k < r.until {
					need += r.first.Type.Bytes(ch.cellOf(ch.works[r.from], tile).Size())
				}
			}
			if need > capacity {
				return false
			}
		}
		return true
	}
	tile := ch.works[0].out.bounds()
	for _, axis := range ch.works[0].order {
		sizes := cellSizes(tile[axis], ch.splits[axis].Granule, tile[axis])
		i := sort.Search(len(sizes), func(i int) bool { return fits(tile.With(axis, sizes[i])) })
		if tile[axis] = sizes[min(i, len(sizes)-1)]; i < len(sizes) {
			return tile
		}
	}
	return nil
}

// loop returns the loop over a chain's tiles. Its calls are still to be distributed.
func (c chainer) loop(ch chain, tile tensor.Shape) (schedule.Step, error) {
	g := newGrid(ch.works[0].out, tile, ch.works[0].order)
	loop := &schedule.For{Var: c.variable("block"), Count: symbolic.Const(g.size())}
	var err error
	loop.Body, err = c.visit(g, counter(loop.Var, g.size()), ch.splits, func(cell box) ([]schedule.Step, error) {
		var calls []schedule.Step
		sites := map[*schedule.Buffer]site{}
		for _, whole := range ch.works {
			w := ch.narrowed(whole, cell, g.axes, sites)
			call := &schedule.Call{Layer: w.layer}
			for _, o := range w.operands {
				if o.mentioned {
					call.Pointers = append(call.Pointers, schedule.Pointer{Ref: o.first, Written: o.isWritten()})
				}
			}
			c.works[call], calls = w, append(calls, call)
		}
		return calls, nil
	})
	return loop, err
}

// narrowed returns a work for one cell, which is cut along some axes. Sites has where the passed results lie that stand
// for each buffer so far, and gets those of this work.
func (ch *chain) narrowed(whole *work, cell box, axes []int, sites map[*schedule.Buffer]site) *work {
	w := *whole
	w.operands = slices.Clone(w.operands)
	for _, axis := range axes {
		w.out = w.out.with(axis, cell.origin[axis], cell.shape[axis])
	}
	for i := range w.operands {
		o, buffer := &w.operands[i], w.operands[i].first.Buffer
		if o.isWritten() {
			delete(sites, buffer)
		}
		if slices.ContainsFunc(ch.passed, func(r result) bool { return r.operand == &whole.operands[i] }) {
			room := w.out.bounds()
			small := schedule.Ref{Buffer: newBuffer(buffer.Name, o.first.Type, room.Size())}
			small.Buffer.Overread = buffer.Overread
			sites[buffer] = site{small, w.out.origin, tensor.Dense(room, o.axisOrder()).Strides, room}
		}
		if passed, ok := sites[buffer]; ok {
			o.moveTo(passed)
		}
	}
	return &w
}

// moveTo has an operand lie at another site. It stays stretched along the axes along which it was.
func (o *operand) moveTo(to site) {
	to.strides, to.first.Type = slices.Clone(to.strides), o.first.Type
	for axis, stride := range o.strides {
		if stride == 0 {
			to.strides[axis] = 0
		}
	}
	o.site = to
}
