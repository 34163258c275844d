package generic

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const (
	// foldLanes is how many totals a fold keeps at once, so that no step waits for the one before.
	foldLanes = 8
	// longestSum is how many floats are added one by one before their rounding errors call for a fresh total.
	longestSum = 128
)

// fold says how the templates of fold.tmpl combine the elements of an operand along some axes.
type fold struct {
	Op layers.ScalarOp
	// Type is that of the elements and of partial totals, and Total that of the total of those.
	Type, Total tensor.Type
	// X is the operand, in which adjacent folded axes have become one.
	X    targets.Operand
	Axes []int
	// Along is the innermost of the folded axes, or -1 if there is one element to fold.
	Along int
	// Across is an axis that is kept and lies inside all folded ones, or -1. Lanes run along it, or else along Along.
	Across int
	Lanes  int
	// Block is how many positions of Along go into one partial total, or 0 for all.
	Block int
}

// Identity is the value with which a total starts.
func (f fold) Identity() tensor.Scalar { return layers.Reduce{Op: f.Op}.Identity(f.Type) }

// HasTail reports whether positions of an axis may be left over once the lanes have taken theirs.
func (f fold) HasTail(axis int) bool {
	return !f.X.Shape[axis].IsConst() || f.X.Shape[axis].High()%f.Lanes != 0
}

// Rows are the loops over the folded axes other than Along.
func (f fold) Rows() targets.Loops { return f.X.Loops("r").Only(f.Axes).Except(f.Along) }

// foldStep is what the template "fold step" sees: it combines Value into the variable Into.
type foldStep struct {
	fold
	Into, Value string
}

// Step makes a foldStep.
func (f fold) Step(into, value string) foldStep { return foldStep{f, into, value} }

// foldResult is what the template "fold" sees: it declares Name as the result for the position of the loops Outer.
type foldResult struct {
	fold
	Name  string
	Outer targets.Loops
	// term is the format that makes a term of an element.
	term string
}

// As makes a foldResult.
func (f fold) As(name string, outer targets.Loops, term string) foldResult {
	return foldResult{f, name, outer, term}
}

// Term spells the term at a position of Along, in the Rows.
func (r foldResult) Term(position string) (string, error) {
	index := r.Outer.Index
	if r.Along >= 0 {
		index = r.Outer.Nest(r.Rows()).With(r.Along, position)
	}
	element, err := r.X.Load(index)
	return fmt.Sprintf(r.term, element), err
}

// newFold plans a fold. With across, it may compute several results at once.
func newFold(op layers.ScalarOp, x targets.Operand, axes []int, across bool) fold {
	f := fold{Op: op, Type: x.Type, Axes: axes, Along: -1, Across: -1, Lanes: foldLanes}
	if x.Type.IsFloat() {
		f.Type = x.Type.Arithmetic()
	}
	f.X, f.Total = joinAxes(x, axes), f.Type
	count := 1
	for _, axis := range slices.Backward(innermostFirst(f.X)) {
		switch extent := f.X.Shape[axis].High(); {
		case slices.Contains(axes, axis):
			f.Along, f.Across, count = axis, -1, count*extent
		case across && f.Along >= 0 && extent >= foldLanes:
			f.Across = axis
		}
	}
	if f.Along < 0 {
		return f
	}
	length := f.X.Shape[f.Along].High()
	if f.Across < 0 && length < 2*foldLanes {
		f.Lanes = 1
	}
	if op == layers.Add && f.Type == tensor.Float32 && length > 0 {
		block := longestSum
		if f.Across < 0 {
			block *= f.Lanes
		}
		if length > block {
			f.Block = block
		}
		if count/min(length, block) > longestSum {
			f.Total = tensor.Float64
		}
	}
	return f
}

// innermostFirst lists the axes that need a loop, by rising stride.
func innermostFirst(x targets.Operand) []int {
	axes := slices.DeleteFunc(tensor.RowMajor(x.Rank()), func(axis int) bool { return x.Shape[axis].Is(1) })
	slices.SortStableFunc(axes, func(a, b int) int {
		return cmp.Compare(max(x.Strides[a], -x.Strides[a]), max(x.Strides[b], -x.Strides[b]))
	})
	return axes
}

// joinAxes lengthens each of the axes by those among them that continue it in memory, which are left one position.
func joinAxes(x targets.Operand, axes []int) targets.Operand {
	x.Shape = slices.Clone(x.Shape)
	inner := -1
	for _, axis := range innermostFirst(x) {
		switch {
		case !slices.Contains(axes, axis):
		case inner >= 0 && x.Shape[inner].IsConst() && x.Strides[axis] == x.Strides[inner]*x.Shape[inner].High():
			x.Shape[inner], x.Shape[axis] = x.Shape[axis].Times(x.Shape[inner].High()), symbolic.Const(1)
		default:
			inner = axis
		}
	}
	return x
}
