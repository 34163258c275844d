package parser

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"Gather": single(func(n *node) *layers.Value { return n.Gather(n.in(0), n.in(1), n.dataAxis(0)) }),
		"GatherElements": single(func(n *node) *layers.Value {
			return n.GatherElements(n.in(0), n.in(1), n.dataAxis(0))
		}),
		"GatherND":        single(parseGatherND),
		"Scatter":         single(parseScatterElements),
		"ScatterElements": single(parseScatterElements),
		"ScatterND":       single(parseScatterND),
		"TensorScatter":   single(parseTensorScatter),
		"ReverseSequence": single(parseReverseSequence),
	})
}

// dataAxis returns the attribute "axis" as an axis of the first input.
func (n *node) dataAxis(fallback int) int { return n.axis(n.int("axis", fallback), n.in(0).Rank()) }

// pointedRows prepares GatherND and ScatterND, whose indices have a last axis that points into the first axes of x,
// after some batch axes. It returns x with all those axes as one, and the numbers of the rows that are pointed at.
func (n *node) pointedRows(x, indices *layers.Value, batch int) (rows, numbers *layers.Value) {
	last := indices.Rank() - 1
	if batch < 0 || batch > last || batch+indices.Shape[last] > x.Rank() || !indices.Type.IsInteger() {
		n.Failf("indices of %s with %d batch axes do not fit %s", indices.Describe(), batch, x.Describe())
	}
	n.needFixed(indices, last)
	pointed, list := batch+indices.Shape[last], indices.Extents()[:last]
	column := func(i int) *layers.Value { return n.ReshapeTo(n.Slice(indices, last, i, 1, 1), list...) }
	if batch == 0 && pointed == 1 {
		return x, column(0)
	}
	if !x.Shape[:batch].Equal(indices.Shape[:batch]) {
		n.Failf("the first %d axes of %s and %s differ", batch, x.Describe(), indices.Describe())
	}
	numbers, valid := integer(0), layers.Scalar(tensor.Bool, 1)
	for axis, e := range x.Extents()[:pointed] {
		var at *layers.Value
		if axis < batch {
			at = n.Positions(e, axis, last)
		} else {
			at = n.fromStart(n.Cast(column(axis-batch), tensor.Int64), e)
			inside := n.Apply(layers.And, n.Apply(layers.LessEqual, integer(0), at),
				n.Apply(layers.Less, at, e.Value()))
			valid = n.Apply(layers.And, valid, inside)
		}
		numbers = n.Add(n.Mul(numbers, integer(e.Bound)), at)
	}
	// One index out of its own axis must not pass for another row.
	count := x.Shape[:pointed].Size()
	numbers = n.Cast(n.Apply(layers.Select, valid, numbers, integer(count)), tensor.Int32)
	whole := n.Unlimit(x, tensor.RowMajor(pointed)...)
	return n.ReshapeTo(whole, slices.Insert(x.Extents()[pointed:], 0, fixed(count))...), n.Expand(numbers, list...)
}

// fromStart turns int64 indices that may count from the end of an axis into ones that count from its start.
func (n *node) fromStart(indices *layers.Value, e layers.Extent) *layers.Value {
	return n.Apply(layers.Select, n.Apply(layers.Less, indices, integer(0)), n.Add(indices, e.Value()), indices)
}

func parseGatherND(n *node) *layers.Value {
	rows, numbers := n.pointedRows(n.in(0), n.in(1), n.int("batch_dims", 0))
	return n.Gather(rows, numbers, 0)
}

var scatterReductions = map[string]layers.ScalarOp{
	"add": layers.Add, "mul": layers.Mul, "min": layers.Min, "max": layers.Max,
}

func (n *node) scatterReduction() layers.ScalarOp {
	return scatterReductions[n.choice("reduction", "none", "add", "mul", "min", "max")]
}

func parseScatterElements(n *node) *layers.Value {
	return n.ScatterElements(n.in(0), n.in(1), n.in(2), n.dataAxis(0), n.scatterReduction())
}

func parseScatterND(n *node) *layers.Value {
	x, updates := n.in(0), n.in(2)
	rows, numbers := n.pointedRows(x, n.in(1), 0)
	listed := numbers.Rank()
	fits := updates.Rank() == listed+rows.Rank()-1
	for axis, e := range slices.Concat(numbers.Extents(), rows.Extents()[1:]) {
		fits = fits && (e.Length != nil || updates.Length(axis) != nil || e.Bound == updates.Shape[axis])
	}
	if !fits {
		n.Failf("updates of %s do not fit indices of %s into %s", updates.Describe(), n.in(1).Describe(), x.Describe())
	}
	row := updates.Extents()[listed:]
	updates = n.ReshapeTo(updates, slices.Insert(slices.Clone(row), 0, n.Product(updates.Extents()[:listed]...))...)
	numbers = n.onAxis(numbers, 0, rows.Rank())
	numbers = n.Expand(numbers, slices.Insert(row, 0, fixed(1))...)
	y := n.ScatterElements(rows, numbers, updates, 0, n.scatterReduction())
	if rows == x {
		return y
	}
	pointed := x.Rank() - len(rows.Shape[1:])
	y = n.ReshapeTo(y, slices.Concat(fixedAll(x.Shape[:pointed]), y.Extents()[1:])...)
	for axis, e := range x.Extents()[:pointed] {
		y = n.SliceFrom(y, axis, integer(0), e, 1)
	}
	return y
}

// onAxis returns the elements of x along one axis of a tensor whose other axes have one element.
func (n *node) onAxis(x *layers.Value, axis, rank int) *layers.Value {
	extents := slices.Repeat([]layers.Extent{fixed(1)}, rank)
	extents[axis] = n.Product(x.Extents()...)
	return n.ReshapeTo(x, extents...)
}

func parseTensorScatter(n *node) *layers.Value {
	cache, update, axis := n.in(0), n.in(1), n.dataAxis(-2)
	if axis == 0 || update.Rank() != cache.Rank() || !update.Shape.With(axis, 0).Equal(cache.Shape.With(axis, 0)) ||
		update.Shape[axis] > cache.Shape[axis] {
		n.Failf("an update of %s does not fit axis %d of %s", update.Describe(), axis, cache.Describe())
	}
	starts := n.onAxis(n.inOr(2, integer(0)), 0, cache.Rank())
	places, extent := n.Add(starts, n.Positions(update.Extents()[axis], axis, cache.Rank())),
		cache.Extents()[axis].Value()
	if n.choice("mode", "linear", "circular") == "circular" {
		places = n.Apply(layers.Rem, places, extent)
	} else {
		places = n.Apply(layers.Select, n.Apply(layers.Less, places, integer(0)), extent, places)
	}
	return n.ScatterElements(cache, n.Expand(places, update.Extents()...), update, axis, "")
}

func parseReverseSequence(n *node) *layers.Value {
	x := n.in(0)
	time, batch := n.int("time_axis", 0), n.int("batch_axis", 1)
	n.needRank(x, 2, tensor.MaxRank)
	if n.needRank(n.in(1), 1, 1); time+batch != 1 || time*batch != 0 || n.in(1).Shape[0] != x.Shape[batch] {
		n.Failf("its time and batch axes must be 0 and 1 in some order, with one length for each of the batch")
	}
	steps, lengths := n.Positions(x.Extents()[time], time, x.Rank()),
		n.onAxis(n.Cast(n.in(1), tensor.Int64), batch, x.Rank())
	sources := n.Apply(layers.Select, n.Apply(layers.Less, steps, lengths), n.Sub(n.Sub(lengths, integer(1)), steps),
		steps)
	return n.GatherElements(x, n.Expand(sources, x.Extents()...), time)
}
