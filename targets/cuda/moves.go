package cuda

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// gathering gives each thread a run of the output, all of which has one index.
type gathering struct {
	spread
	X, Indices, Y *access
}

func parseGather(l *layers.Layer, plan *targets.Plan) error {
	x, y, at := l.Inputs[0], l.Outputs[0], l.Op.(layers.Gather).Axis
	perByte := max(8/x.Type.Bits(), 1)
	if perByte > 1 {
		if last := x.Rank() - 1; at == last || x.Shape[last]%perByte != 0 || x.Place.Offset%perByte != 0 {
			return errors.New("its rows share bytes")
		}
		plan.In[0] = targets.Layout{Order: tensor.RowMajor(x.Rank()), Need: targets.Dense}
		plan.Out[0] = targets.Layout{Order: tensor.RowMajor(y.Rank()), Need: targets.Dense}
	}
	cooperate(plan, func(c *targets.Call) gathering {
		x, indices, y := inBytes(c.X(), perByte), c.In(1), inBytes(c.Y(), perByte)
		own, order := axesOf(x, x.Full), y.Order()
		first := func(axes ...[]axis) counter {
			return count("first", tensor.Permute(slices.Concat(axes...), order)...)
		}
		before, after := still(x.Full[:at]...), still(x.Full[at+1:]...)
		g := gathering{
			X:       reach(x, count("position", own[at]), first(own[:at], still(indices.Full...), own[at+1:])),
			Indices: reach(indices, first(before, axesOf(indices, indices.Full), after)),
			Y:       reach(y, first(axesOf(y, y.Full))),
		}
		most := 1
		if g.Indices.Step() == 0 {
			most = lowestBit(g.Indices.inner().extent)
		}
		g.spread = threadEach(y.Full.Size() / inRuns(most, g.X, g.Y))
		g.Fallible = true
		return g
	})
	return requireStatic(x, l.Inputs[1], y)
}

// inBytes sees the elements that share a byte as one. They lie in dense rows of whole bytes.
func inBytes(o targets.Operand, perByte int) targets.Operand {
	if perByte == 1 {
		return o
	}
	shape := o.Full.With(o.Rank()-1, o.Full[o.Rank()-1]/perByte)
	bytes := array(o.Name, tensor.Uint8, 1)
	if bytes.Align = o.Align; !o.Offset.Is(0) {
		bytes.Name, bytes.Align = "("+o.Name+" + "+o.Offset.Factor()+" / "+sum(perByte)+")", 1
	}
	bytes.Shape, bytes.Full, bytes.Strides = o.Shape, shape, tensor.Contiguous(shape).Strides
	return bytes
}

// rotation gives each thread a run of the Pairs of a row, or of the rest of the row, which is only copied.
type rotation struct {
	spread
	Pairs   int
	HasRest bool
	// Row and Pair are the thread's, and Start spells where the run `half` of its two begins.
	Row, Pair symbolic.Int
	Start     string
	// First and Second index the elements of a lane's pair in those two runs.
	First, Second string
	// X and Y are at the counters `row` and `k`, and Cos and Sin at `row` and `pair`.
	X, Y, Cos, Sin *access
}

// findPairs says where the two elements of each pair lie.
func (r *rotation) findPairs(interleaved bool) {
	width, lane := r.Y.Width, r.Y.Lanes().Index()
	index := func(i symbolic.Int) string { return fmt.Sprintf("[%v][%v]", i.Div(width), i.Mod(width)) }
	r.Start, r.First, r.Second = "pair + "+templates.Scaled("half", r.Pairs), index(lane), index(lane.Plus(width))
	if interleaved {
		r.Start = "2 * pair + " + templates.Scaled("half", width)
		r.First, r.Second = index(lane.Times(2)), index(lane.Times(2).Plus(1))
	}
}

func parseRotary(l *layers.Layer, plan *targets.Plan) error {
	cooperate(plan, func(c *targets.Call) rotation {
		shape, last := c.Y().Full, c.Y().Rank()-1
		r := rotation{Pairs: c.In(1).Extent(-1).High()}
		outer := slices.DeleteFunc(c.Y().Order(), func(axis int) bool { return axis == last })
		find := func(o targets.Operand, name string, extent int) *access {
			axes := axesOf(o, shape.With(last, extent))
			return reach(o, count("row", tensor.Permute(axes, outer)...), count(name, axes[last]))
		}
		r.X, r.Y = find(c.X(), "k", shape[last]), find(c.Y(), "k", shape[last])
		r.Cos, r.Sin = find(c.In(1), "pair", r.Pairs), find(c.In(2), "pair", r.Pairs)
		width := inRuns(widestLoad, r.X, r.Y, r.Cos, r.Sin)
		runs := (shape[last] - r.Pairs) / width
		r.spread, r.HasRest = threadEach(shape[:last].Size()*runs), shape[last] > 2*r.Pairs
		place := below("place", r.Count)
		r.Row, r.Pair = place.Div(runs), place.Mod(runs).Times(width)
		r.findPairs(c.Op.(layers.RotaryEmbedding).Interleaved)
		return r
	})
	return requirePlain(l, l.Inputs...)
}
