package generic

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// part is a box within an operand: loops over it, and their index in the operand.
type part struct {
	Loops targets.Loops
	Index []string
}

func partOf(o targets.Operand, origin, shape []symbolic.Int) part {
	o.Shape = slices.Clone(shape)
	p := part{Loops: o.Loops("i")}
	for axis, counter := range p.Loops.Index {
		index := origin[axis]
		if counter != "0" {
			index = symbolic.Var(counter, 0, tensor.MaxElements).Add(index)
		}
		p.Index = append(p.Index, index.String())
	}
	return p
}

// padParams cuts the output's box into the part that is copied and those that are filled.
type padParams struct {
	Inside part
	Border []part
}

func parsePad(_ *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(c *targets.Call) any {
		var p padParams
		x, y, op := c.X(), c.Y(), c.Op.(layers.Pad)
		origin, shape := make([]symbolic.Int, y.Rank()), slices.Clone(y.Shape)
		fill := func(axis int, start, count symbolic.Int) {
			if origin[axis], shape[axis] = start, count; !count.Is(0) {
				p.Border = append(p.Border, partOf(y, origin, shape))
			}
		}
		for _, axis := range y.Order() {
			if op.Before[axis]+op.After[axis] == 0 {
				continue
			}
			start := symbolic.Min(symbolic.Max(x.Before[axis], symbolic.Int{}), y.Shape[axis])
			end := start.Add(x.Shape[axis])
			fill(axis, symbolic.Int{}, start)
			fill(axis, end, y.Shape[axis].Sub(end))
			origin[axis], shape[axis] = start, x.Shape[axis]
		}
		p.Inside = partOf(y, origin, shape)
		return p
	}
	return nil
}

// indexedParams has the loops of a kernel that reads indices. The index changes only in the outer ones.
type indexedParams struct {
	Outer, Inner targets.Loops
	// Index is that of the loops, Indices that of the second input, and Indexed that of the element that is pointed at.
	Index, Indices, Indexed []string
}

// Position returns what the template "position" sees.
func (p indexedParams) Position(c *targets.Call) any {
	return struct {
		Call  *targets.Call
		Index []string
	}{c, p.Indices}
}

// indexedLoops runs over an operand whose axes from first on are those of the indices.
func indexedLoops(over, indices targets.Operand, first int) indexedParams {
	order := over.Order()
	inner := len(order)
	for ; inner > 0; inner-- {
		// An axis whose length is at most 1 counts too: if it is empty, there is no index to read.
		own := order[inner-1] - first
		if own >= 0 && own < indices.Rank() && !indices.Shape[own].Is(1) &&
			(indices.Strides[own] != 0 || indices.Full[own] == 1) {
			break
		}
	}
	loops := over.Loops("i")
	p := indexedParams{Outer: loops.Except(order[inner:]), Inner: loops.Only(order[inner:]), Index: loops.Index}
	p.Indices = p.Outer.Index[first : first+indices.Rank()]
	return p
}

func parseGather(l *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(c *targets.Call) any {
		axis, indices := l.Op.(layers.Gather).Axis, c.In(1)
		p := indexedLoops(c.Y(), indices, axis)
		p.Indexed = slices.Concat(p.Index[:axis], []string{"position"}, p.Index[axis+indices.Rank():])
		return p
	}
	return nil
}

func parseGatherElements(l *layers.Layer, plan *targets.Plan) error {
	plan.Params = func(c *targets.Call) any { return elementLoops(c.Y(), c.In(1), l.Op.(layers.GatherElements).Axis) }
	return nil
}

func elementLoops(over, indices targets.Operand, axis int) indexedParams {
	p := indexedLoops(over, indices, 0)
	p.Indexed = slices.Clone(p.Index)
	p.Indexed[axis] = "position"
	return p
}

func parseScatter(l *layers.Layer, plan *targets.Plan) error {
	plan.InPlace, plan.Updates = true, true
	plan.Params = func(c *targets.Call) any {
		return elementLoops(c.In(2), c.In(1), l.Op.(layers.ScatterElements).Axis)
	}
	return nil
}

// parseOverwrite gives the template the copy of the updates, as a call of its own.
func parseOverwrite(l *layers.Layer, plan *targets.Plan) error {
	if l.Inputs[0].Type.Bits() < 8 {
		return errors.New("its elements are narrower than a byte")
	}
	place := l.Op.(layers.Overwrite).Place
	plan.InPlace, plan.Updates = true, true
	plan.Params = func(c *targets.Call) any {
		copying, y := *c, c.In(1)
		y.Name, y.Strides, y.Offset = c.Y().Name, place.Strides, symbolic.Const(place.Offset)
		copying.Inputs, copying.Outputs = c.Inputs[1:], []targets.Operand{y}
		return copying.Flat()
	}
	return nil
}

// parseCompact gives the template the output as one axis.
func parseCompact(l *layers.Layer, plan *targets.Plan) error {
	plan.Out[0] = targets.Layout{Order: tensor.RowMajor(l.Outputs[0].Rank()), Need: targets.Dense}
	plan.Params = func(c *targets.Call) any {
		y, size := c.Y(), tensor.Shape{c.Y().Full.Size()}
		return targets.Operand{Name: y.Name, Type: y.Type, Shape: symbolic.Consts(size), Strides: []int{1}, Full: size}
	}
	return nil
}
