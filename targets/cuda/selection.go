package cuda

import (
	"fmt"
	"slices"
	"strings"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// These parsers are for layers that have no footprint, so that their portable kernels would run on one thread.
// All take run-time lengths.

// places numbers the positions within some bounds. Its expressions are of the C variable `place`.
type places struct {
	spread
	Index  []string
	bounds tensor.Shape
}

// number counts through bounds in an order of their axes, with a thread for each place.
func number(bounds tensor.Shape, order tensor.Order) places {
	return places{threadEach(bounds.Size()), indexOf("place", bounds, order), bounds}
}

// indexOf spells the index within bounds of a counter that runs through them in an order of their axes.
func indexOf(name string, bounds tensor.Shape, order tensor.Order) []string {
	index := slices.Repeat([]string{"0"}, len(bounds))
	for position, axis := range order {
		if bounds.Size() > 0 {
			index[axis] = sum(0, countOnly(name, tensor.Permute(bounds, order), position, 1))
		}
	}
	return index
}

func numberInRows(bounds tensor.Shape) places { return number(bounds, tensor.RowMajor(len(bounds))) }

// Outside spells whether the place lies beyond an operand, whose first axes are those of the index. It is empty if no
// place can.
func (p places) Outside(o targets.Operand, except ...int) string {
	var tests []string
	for axis, index := range p.Index {
		if extent := o.Shape[axis]; !slices.Contains(except, axis) && extent.Low() < p.bounds[axis] {
			tests = append(tests, fmt.Sprint(index, " >= ", extent))
		}
	}
	return strings.Join(tests, " || ")
}

// With is the index with another expression on one axis.
func (p places) With(axis int, index any) []string {
	changed := slices.Clone(p.Index)
	changed[axis] = fmt.Sprint(index)
	return changed
}

// scattering gives each thread a Chunk of the op's axis. It reads all the updates of its row, and applies those that
// fall into the chunk; so they take effect in their order, with no atomics.
type scattering struct {
	places
	Chunk int
	// First spells where the chunk begins. SharesRow says that other threads have chunks of the same row.
	First     string
	SharesRow bool
	Updates   loop
}

func parseScatter(l *layers.Layer, plan *targets.Plan) error {
	const leastChunk, enoughThreads = 8, 1 << 16
	plan.InPlace, plan.Updates = true, true
	cooperate(plan, func(c *targets.Call) scattering {
		axis, bounds := l.Op.(layers.ScatterElements).Axis, slices.Clone(c.Y().Full)
		chunk := max(leastChunk, c.In(1).Full[axis], symbolic.CeilDiv(bounds.Size(), enoughThreads))
		bounds[axis] = symbolic.CeilDiv(bounds[axis], chunk)
		p := number(bounds, c.Y().Order())
		p.Fallible = true
		return scattering{
			places: p, Chunk: chunk, First: templates.Scaled(p.Index[axis], chunk), SharesRow: p.Index[axis] != "0",
			Updates: rolled("k", c.In(2).Extent(axis)),
		}
	})
	return requireBytes(l.Outputs...)
}

// Stretch is the places of each thread, where one block takes them all.
func (p places) Stretch() int { return symbolic.CeilDiv(p.Count, p.Threads) }

// oneBlock has one block work through a shape.
func oneBlock(shape tensor.Shape) places {
	p := numberInRows(shape)
	p.grid = grid{Blocks: 1, Threads: min(powerOfTwo(p.Threads), usualBlock)}
	return p
}

// parseTeam has one block work through the first input, or through the output if there is none.
func parseTeam(l *layers.Layer, plan *targets.Plan) error {
	cooperate(plan, func(*targets.Call) places { return oneBlock(slices.Concat(l.Inputs, l.Outputs)[0].Shape) })
	return nil
}

// compaction has the place in the output of each element of the input.
type compaction struct {
	places
	Dense  targets.Operand
	Offset string
}

func parseCompact(l *layers.Layer, plan *targets.Plan) error {
	y := l.Outputs[0]
	plan.Out[0] = targets.Layout{Order: tensor.RowMajor(y.Rank()), Need: targets.Dense}
	cooperate(plan, func(c *targets.Call) compaction {
		p := compaction{places: numberInRows(y.Shape), Dense: array(c.Y().Name, y.Type, y.Shape.Size()), Offset: "0"}
		for axis, extent := range c.X().Shape {
			p.Offset = horner(p.Offset, extent, p.Index[axis])
		}
		return p
	})
	return requireBytes(y)
}

func horner(outer string, extent symbolic.Int, index string) string {
	if outer == "0" {
		return index
	}
	return fmt.Sprintf("(%s) * %s + %s", outer, extent.Factor(), index)
}
