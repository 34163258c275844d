package layers

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// Forest sends each row of x [N, features] down some decision trees, and combines the leaves at which it arrives
// into scores [N, Targets].
type Forest struct {
	Trees     []Tree
	Decisions []Decision
	// Leaves has the type of x, and a row for each leaf: its weights for adjacent targets.
	Leaves  *tensor.Tensor
	Targets int
	// Op is Add, Min or Max. A target that no tree reaches keeps its identity.
	Op ScalarOp
}

// Tree is a root, numbered as the children of a Decision are, and the target at which its leaves' weights begin.
type Tree struct{ Root, Target int }

// Decision goes to Low if a feature is at most a threshold, and otherwise to High. Those number an earlier decision
// or, as ^row, a leaf.
type Decision struct {
	Feature int
	// Threshold is a value of the features' type.
	Threshold float64
	Low, High int
	// MissingLow sends a NaN to Low.
	MissingLow bool
}

func (Forest) Kind() string    { return "Forest" }
func (Forest) HonoursLengths() {}

func (op Forest) String() string {
	return fmt.Sprintf("%s trees=%d decisions=%d leaves=%v", op.Op, len(op.Trees), len(op.Decisions), op.Leaves)
}

// Identity is the score that no tree has changed.
func (op Forest) Identity() tensor.Scalar { return Reduce{Op: op.Op}.Identity(op.Leaves.Type) }

func (op Forest) Infer(in []*Value) ([]Info, error) {
	if err := checkCount(in, 1); err != nil {
		return nil, err
	}
	x := in[0]
	if x.Rank() != 2 || x.Length(1) != nil || x.Type != op.Leaves.Type || len(op.Leaves.Shape) != 2 ||
		!slices.Contains([]ScalarOp{Add, Min, Max}, op.Op) {
		return nil, fmt.Errorf("trees with leaves %v cannot take %s", op.Leaves, x.Describe())
	}
	exists := func(child, decisions int) bool { return child < decisions && ^child < op.Leaves.Shape[0] }
	for i, d := range op.Decisions {
		if d.Feature < 0 || d.Feature >= x.Shape[1] {
			return nil, fmt.Errorf("a tree reads feature %d, but its input is %s", d.Feature, x.Describe())
		}
		if !exists(d.Low, i) || !exists(d.High, i) {
			return nil, errors.New("a decision leads to neither a leaf nor an earlier decision")
		}
	}
	for _, tree := range op.Trees {
		if !exists(tree.Root, len(op.Decisions)) || tree.Target < 0 || tree.Target+op.Leaves.Shape[1] > op.Targets {
			return nil, errors.New("a tree's root or targets are out of range")
		}
	}
	return []Info{x.withAxis(1, op.Targets, nil)}, nil
}

// Footprint follows the rows. All the scores of a row come from the same walks, so no box cuts a row.
func (Forest) Footprint(*Layer) [][]Reach { return [][]Reach{wholeAlong(2, 1)} }

func (op Forest) Eval(in, out []*tensor.Tensor) error {
	x, y, combine, width := in[0], out[0], arithmetics[op.Op], op.Leaves.Shape[1]
	for i := range y.Size() {
		y.Set(i, op.Identity())
	}
	for row := range x.Shape[0] {
		for _, tree := range op.Trees {
			at := tree.Root
			for at >= 0 {
				d := op.Decisions[at]
				if v := x.Float(row*x.Shape[1] + d.Feature); v <= d.Threshold || d.MissingLow && math.IsNaN(v) {
					at = d.Low
				} else {
					at = d.High
				}
			}
			for k := range width {
				score := row*op.Targets + tree.Target + k
				y.Set(score, combine.apply(y.Type, y.At(score), op.Leaves.At(^at*width+k)))
			}
		}
	}
	return nil
}
