package parser

import (
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func init() {
	register(onnxDomain, map[string]operator{
		"ReduceSum":       reduction(plainly(layers.Add)),
		"ReduceProd":      reduction(plainly(layers.Mul)),
		"ReduceMin":       reduction(plainly(layers.Min)),
		"ReduceMax":       reduction(plainly(layers.Max)),
		"ReduceSumSquare": reduction((*node).sumOfSquares),
		"ReduceL1":        reduction((*node).normL1),
		"ReduceL2":        reduction((*node).normL2),
		"ReduceLogSumExp": reduction((*node).logSumExp),
		"ReduceMean": reduction(func(n *node, x *layers.Value, axes ...int) *layers.Value {
			return n.Mean(x, axes...)
		}),
		"ReduceLogSum": reduction(func(n *node, x *layers.Value, axes ...int) *layers.Value {
			return n.Apply(layers.Log, n.Reduce(layers.Add, n.real(x), axes...))
		}),
		"ArgMin":  argReduction(layers.Min),
		"ArgMax":  argReduction(layers.Max),
		"CumSum":  cumulation(layers.Add),
		"CumProd": cumulation(layers.Mul),
		"Det":     single(parseDet),
	})
}

// reducer combines x along axes that it keeps. Its result may be of a wider type.
type reducer func(n *node, x *layers.Value, axes ...int) *layers.Value

func plainly(op layers.ScalarOp) reducer {
	return func(n *node, x *layers.Value, axes ...int) *layers.Value { return n.Reduce(op, x, axes...) }
}

func reduction(reduce reducer) operator {
	return single(func(n *node) *layers.Value {
		x := n.in(0)
		axes := n.reducedAxes(x)
		return n.keptIfAsked(n.Cast(reduce(n, x, axes...), x.Type), axes...)
	})
}

// reducedAxes lists the axes of x that the node names, in an attribute or an input.
func (n *node) reducedAxes(x *layers.Value) []int {
	axes := n.ints("axes", nil)
	if n.has(1) && n.in(1).Shape.Size() > 0 {
		axes = n.constInts(1)
	}
	if len(axes) == 0 && !n.flag("noop_with_empty_axes", false) {
		axes = tensor.RowMajor(x.Rank())
	}
	for i, axis := range axes {
		axes[i] = n.axis(axis, x.Rank())
	}
	return slices.Compact(slices.Sorted(slices.Values(axes)))
}

func argReduction(op layers.ScalarOp) operator {
	return single(func(n *node) *layers.Value {
		x := n.in(0)
		axis := n.axis(n.int("axis", 0), x.Rank())
		pick := layers.ArgReduce{Op: op, Axis: axis, Last: n.flag("select_last_index", false)}
		return n.keptIfAsked(n.One(pick, x), axis)
	})
}

func cumulation(op layers.ScalarOp) operator {
	return single(func(n *node) *layers.Value {
		return n.One(layers.Cumulate{
			Op: op, Axis: n.axis(int(n.constScalar(1).Int()), n.in(0).Rank()),
			Exclusive: n.flag("exclusive", false), Reverse: n.flag("reverse", false),
		}, n.in(0))
	})
}

func parseDet(n *node) *layers.Value {
	y := n.One(layers.Determinant{}, n.in(0))
	return n.withoutAxes(y, y.Rank()-2, y.Rank()-1)
}

// keptIfAsked drops the reduced axes of y, unless the attribute keepdims keeps them.
func (n *node) keptIfAsked(y *layers.Value, axes ...int) *layers.Value {
	if n.flag("keepdims", true) {
		return y
	}
	return n.withoutAxes(y, axes...)
}

// withoutAxes drops axes that have an extent of 1.
func (n *node) withoutAxes(y *layers.Value, axes ...int) *layers.Value {
	var kept []layers.Extent
	for axis, extent := range y.Extents() {
		if !slices.Contains(axes, axis) {
			kept = append(kept, extent)
		}
	}
	return n.ReshapeTo(y, kept...)
}

func (n *node) sumOfSquares(x *layers.Value, axes ...int) *layers.Value {
	x = n.wide(x)
	return n.Reduce(layers.Add, n.Mul(x, x), axes...)
}

func (n *node) normL1(x *layers.Value, axes ...int) *layers.Value {
	return n.Reduce(layers.Add, n.Apply(layers.Abs, n.wide(x)), axes...)
}

func (n *node) normL2(x *layers.Value, axes ...int) *layers.Value {
	return n.Apply(layers.Sqrt, n.sumOfSquares(n.real(x), axes...))
}

func (n *node) logSumExp(x *layers.Value, axes ...int) *layers.Value {
	x = n.real(x)
	// Shifting by the greatest element keeps exp from overflowing, but an infinite shift would give NaN.
	greatest := n.Reduce(layers.Max, x, axes...)
	finite := n.Apply(layers.Less, n.Apply(layers.Abs, greatest), layers.Like(x, math.Inf(1)))
	shift := n.Apply(layers.Select, finite, greatest, layers.Like(x, 0))
	return n.Add(n.Apply(layers.Log, n.Reduce(layers.Add, n.Apply(layers.Exp, n.Sub(x, shift)), axes...)), shift)
}
