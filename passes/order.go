package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// What a choice of order may cost, in no unit.
const (
	stridedReadCost  = 1
	stridedWriteCost = 2
	copyCost         = 5
	// lookAhead is how many layers downstream a choice is followed, and widestLook how many readers of each value.
	lookAhead  = 4
	widestLook = 6
)

// bestOrder chooses the order in which a layer writes an output, by what each candidate costs it and its readers.
func (a *arranger) bestOrder(y *layers.Value, wanted targets.Layout) tensor.Order {
	if wanted.Order != nil && wanted.Need != targets.Preferred {
		return wanted.Order
	}
	natural := wanted.Order
	if natural == nil {
		natural = inheritedOrder(y)
	}
	candidates := []tensor.Order{natural, tensor.RowMajor(y.Rank()), tensor.ChannelsLast(y.Rank())}
	for _, r := range a.someReaders(y) {
		if r.layer == nil {
			continue
		}
		if op, ok := r.layer.Op.(layers.Transpose); ok {
			candidates = append(candidates, op.Perm)
		}
	}
	cost := func(order tensor.Order) int {
		place := tensor.Dense(y.Shape, order)
		if place.IsDense(natural) {
			return a.readCost(y, place, lookAhead)
		}
		return stridedWriteCost + a.readCost(y, place, lookAhead)
	}
	return slices.MinFunc(candidates, func(p, q tensor.Order) int { return cost(p) - cost(q) })
}

// inheritedOrder is the order of the first input of y's producer that is no constant and has y's rank and no
// stretched axis, or else row-major.
func inheritedOrder(y *layers.Value) tensor.Order {
	for _, x := range y.Producer.Inputs {
		stretched := x.Rank() != y.Rank()
		for axis := 0; axis < x.Rank() && !stretched; axis++ {
			stretched = y.Shape[axis] > 1 && (x.Shape[axis] == 1 || x.Place.Strides[axis] == 0)
		}
		if !stretched && !x.IsConstant() {
			return x.Place.Order()
		}
	}
	return tensor.RowMajor(y.Rank())
}

func (a *arranger) someReaders(v *layers.Value) []reader {
	return a.readers[v][:min(len(a.readers[v]), widestLook)]
}

// readCost estimates what it costs the readers of v that it lies in a given place.
func (a *arranger) readCost(v *layers.Value, place tensor.View, depth int) int {
	cost := 0
	for _, r := range a.someReaders(v) {
		cost += a.readerCost(r, place, depth)
	}
	return cost
}

func (a *arranger) readerCost(r reader, place tensor.View, depth int) int {
	layout := targets.Layout{Order: tensor.RowMajor(len(place.Shape)), Need: targets.Dense}
	if r.layer != nil {
		if depth == 0 {
			return 0
		}
		y := r.layer.Outputs[0]
		if op, ok := r.layer.Op.(layers.View); ok {
			viewed, ok := op.View(place, y.Shape)
			if r.input > 0 {
				return 0
			} else if !ok {
				return copyCost
			}
			return a.readCost(y, viewed, depth-1)
		}
		if layout = a.demands[r.layer].in[r.input]; layout.Order == nil && y.Shape.Equal(place.Shape) {
			// The reader passes the order on, or changes it as it writes.
			return min(a.readCost(y, tensor.Dense(y.Shape, place.Order()), depth-1), stridedWriteCost+1)
		}
	}
	switch {
	case !layout.Allows(place):
		return copyCost
	case !layout.Suits(place):
		return stridedReadCost
	}
	return 0
}

// layoutForView chooses how to copy x where its place does not allow the view y. A channel shuffle thus takes one copy.
func (a *arranger) layoutForView(op layers.View, x, y *layers.Value) targets.Layout {
	best := rowMajor(x)
	if _, isReshape := op.(layers.Reshape); !isReshape {
		return best
	}
	wanted := tensor.Dense(y.Shape, tensor.ChannelsLast(y.Rank()))
	source, ok := wanted.Reshape(x.Shape)
	if ok && source.IsDense(source.Order()) &&
		a.readCost(y, wanted, lookAhead) < a.readCost(y, tensor.Contiguous(y.Shape), lookAhead) {
		best.Order = source.Order()
	}
	return best
}
