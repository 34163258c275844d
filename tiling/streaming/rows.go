package streaming

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
)

// rows sees a dense value as a stack of rows: the positions of the outermost axis that has several.
type rows struct {
	axis, count int
	// size is the elements of one row.
	size int
}

func rowsOf(root *layers.Value) (rows, bool) {
	if root.Shape.Size() == 0 || root.IsDynamic() || root.Type.Bits() < 8 {
		return rows{}, false
	}
	for _, axis := range root.Place.Order() {
		if count := root.Shape[axis]; count > 1 {
			return rows{axis, count, root.Shape.Size() / count}, true
		}
	}
	return rows{}, false
}

// outputRows returns the rows in which a task can be computed.
func outputRows(task Task) (rows, bool) {
	_, local := task.Op.(layers.Local)
	if !local || task.Plan == nil || len(task.Outputs) != 1 || slices.ContainsFunc(task.Inputs, (*layers.Value).IsDynamic) {
		return rows{}, false
	}
	r, ok := rowsOf(task.Outputs[0])
	if !ok {
		return r, false
	}
	// A kernel that constrains the cuts of a lone vector is no use on parts of it.
	split := task.Plan.Splits[r.axis]
	return r, !split.Static && split.Granule <= 1 || r.size > 1 && split.Granule < r.count
}

// read says which rows of a root value a task reads for rows of its output.
type read struct {
	root *layers.Value
	// reach is whole if the task does not go through the value row by row.
	reach layers.Reach
	// first and count are the rows of the root that the task's view of it has.
	first, count int
}

func readsOf(task Task, out rows) []read {
	var reads []read
	for i, reaches := range task.Op.(layers.Local).Footprint(task.Layer) {
		v := task.Inputs[i]
		r := read{root: v.Root()}
		if r.root.IsLiteral() || v.Shape.Size() == 0 {
			continue
		}
		if stack, ok := rowsOf(r.root); ok {
			if axis, ok := rowAxis(v, stack); ok && !reaches[axis].IsWhole() && reaches[axis].Axis == out.axis {
				r.reach, r.first, r.count = reaches[axis], v.Place.Offset/stack.size, v.Shape[axis]
			}
		}
		reads = append(reads, r)
	}
	return reads
}

// rowAxis finds the axis of a view that steps through the rows of its root, while all others stay within a row.
func rowAxis(v *layers.Value, stack rows) (int, bool) {
	found, low, high := -1, v.Place.Offset%stack.size, v.Place.Offset%stack.size
	for axis, extent := range v.Shape {
		if stride := v.Place.Strides[axis]; found < 0 && extent > 1 && stride == stack.size {
			found = axis
		} else {
			low, high = low+min(stride, 0)*(extent-1), high+max(stride, 0)*(extent-1)
		}
	}
	return found, found >= 0 && low >= 0 && high < stack.size
}

// span is the half-open range of the root's rows that some rows of the output need. It may be empty.
func (r read) span(origin, extent int) (start, end int) {
	from, to := r.reach.Span(symbolic.Const(origin), symbolic.Const(extent))
	return r.first + max(from.High(), 0), r.first + min(to.High(), r.count)
}
