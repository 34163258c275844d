package cortexm

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// leastRowsToPack is how many rows repay packing the second operand of a product at run time.
const leastRowsToPack = 4

var errTooFewRows = errors.New("it has too few rows to repay packing its second operand at run time")

// planProduct asks for contiguous rows in the first operand and the result of a product of matrices.
func planProduct(l *layers.Layer, plan *targets.Plan) error {
	y := l.Outputs[0]
	if slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool { return v.IsDynamic() || v.Shape.Size() == 0 }) {
		return errors.New("an operand is empty, or its size depends on the data")
	}
	plan.In[0] = targets.Layout{Order: tensor.RowMajor(l.Inputs[0].Rank()), Need: targets.Innermost}
	plan.Out[0] = targets.Layout{Order: tensor.RowMajor(y.Rank()), Need: targets.Innermost}
	return nil
}

func batchLoops(call *targets.Call) targets.Loops { return call.Y().Loops("i").Except(-2, -1) }

// product is a QMatMul, which runs on the convolutions' routines: its kernel packs a block of columns into filters,
// multiplies all rows by them, and goes on to the next.
type product struct {
	scaling           scaling
	Depth, Multiplier int
	// RowZero and ColumnZero are the zero points of the first operand and the second.
	RowZero, ColumnZero int
	// Batch and Input, which points to its first operand, are set by `in`.
	Batch targets.Loops
	Input string
}

func parseProduct(l *layers.Layer, plan *targets.Plan) (product, error) {
	op, y := l.Op.(layers.QMatMul), l.Outputs[0]
	rowZero, columnZero, err := gemm.Of(l).OperandZeros()
	if err := errors.Join(planProduct(l, plan), err); err != nil {
		return product{}, err
	} else if y.Shape[y.Rank()-2] < leastRowsToPack {
		return product{}, errTooFewRows
	}
	plan.Splits[y.Rank()-1].Static = true
	s, err := scalingOf(*op.Requant)
	return product{
		scaling: s, Depth: gemm.Of(l).Depth(), Multiplier: int(op.Requant.Multipliers[0]),
		RowZero: rowZero, ColumnZero: columnZero,
	}, err
}

// ColumnZeros is the sum of a column of zero points.
func (p product) ColumnZeros() int { return int(uint32(p.ColumnZero * p.Depth)) }

func (p product) in(call *targets.Call) product {
	p.Batch = batchLoops(call)
	p.Input = pointer(call.X(), p.Batch.Index)
	return p
}

// block is a loop that takes Width columns at a time, which are packed at once. Columns and Output point to their
// operands. The loop Column takes each, and Source points to its first element.
type block struct {
	loop
	Width           int
	Columns, Output string
	Column          loop
	Source          string
}

// blockWidth is how many columns, in whole panels, fit a small scratch.
func blockWidth(columns, panelWidth, panelBytes int) int {
	const budget = 2048
	return min(max(budget/panelBytes, 1), symbolic.CeilDiv(columns, panelWidth)) * panelWidth
}

func blocksOf(call *targets.Call, width int) []block {
	var blocks []block
	for _, n := range columnLoops(call.Y().Extent(-1).High(), width) {
		at, j := batchLoops(call).With(-1, n), loopTo("j", n.step)
		blocks = append(blocks, block{
			loop: n, Width: n.step, Columns: pointer(call.In(1), at), Output: pointer(call.Y(), at),
			Column: j, Source: sum("columns", scaled(j, call.In(1).Stride(-1))),
		})
	}
	return blocks
}
