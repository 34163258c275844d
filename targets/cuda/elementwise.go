package cuda

import (
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// These parsers are for layers that make each output of the same element of their inputs. Their kernels only move the
// elements, and leave the arithmetic to the portable template.

var portableTemplates = map[string]string{
	"Elementwise": "elementwise.c.tmpl", "QAdd": "qadd.c.tmpl", "QMul": "qmul.c.tmpl", "Lookup": "lookup.c.tmpl",
}

// pointwise has the operands that follow the output, and the call with which Template computes one Element.
type pointwise struct {
	Inputs   []*access
	Y        *access
	Template string
	Element  *targets.Call
}

// following leaves out the table of a Lookup.
func following(l *layers.Layer) []*layers.Value {
	if _, ok := l.Op.(layers.Lookup); ok {
		return l.Inputs[:1]
	}
	return l.Inputs
}

func newPointwise(l *layers.Layer, c *targets.Call, counters func(axes []axis) []counter) pointwise {
	find := func(o targets.Operand) *access { return reach(o, counters(axesOf(o, c.Y().Full))...) }
	p := pointwise{Y: find(c.Y()), Template: portableTemplates[l.Op.Kind()], Element: new(*c)}
	p.Element.Inputs, p.Element.Outputs = slices.Clone(c.Inputs), slices.Clone(c.Outputs)
	for i := range following(l) {
		p.Inputs = append(p.Inputs, find(c.In(i)))
	}
	return p
}

// element is an operand of one element, at an index of an array.
func element(name string, t tensor.Type, index string) targets.Operand {
	o := array(name, t, 1)
	if index != "0" {
		o.Offset = symbolic.Var(index, 0, tensor.MaxElements)
	}
	return o
}

// runs gives each thread a run of the output.
type runs struct {
	spread
	pointwise
}

func parseRuns(l *layers.Layer, plan *targets.Plan) error {
	// mostSteps bounds a thread's unrolled arithmetic.
	const mostSteps = 128
	most := widestLoad
	if op, ok := l.Op.(layers.Elementwise); ok {
		most = min(most, powerOfTwo(mostSteps/len(op.Program)))
	}
	cooperate(plan, func(c *targets.Call) runs {
		p := runs{pointwise: newPointwise(l, c, func(axes []axis) []counter {
			return []counter{count("first", tensor.Permute(axes, c.Y().Order())...)}
		})}
		p.spread = threadEach(c.Y().Full.Size() / inRuns(most, append(slices.Clone(p.Inputs), p.Y)...))
		lane := p.Y.Lanes().Index().String()
		for i, in := range p.Inputs {
			p.Element.Inputs[i] = element(in.Operand.Name+"_run.at", in.Operand.Type, lane)
		}
		p.Element.Outputs[0] = element("y_run.at", c.Y().Type, lane)
		return p
	})
	return requireAllPlain(l)
}

// transposition sees the output as Rows by Columns, and gives each block a tile. The Staged inputs lie along the
// rows, so they are read that way, and turned in shared memory.
type transposition struct {
	grid
	pointwise
	Staged                []*access
	Rows, Columns         int
	TileRows, TileColumns int
}

// across is the number of tiles in a row.
func (t transposition) across() int { return symbolic.CeilDiv(t.Columns, t.TileColumns) }

// FirstRow is that of the block's tile.
func (t transposition) FirstRow() symbolic.Int { return t.block().Div(t.across()).Times(t.TileRows) }

// FirstColumn is that of the block's tile.
func (t transposition) FirstColumn() symbolic.Int {
	return t.block().Mod(t.across()).Times(t.TileColumns)
}

// Pitch puts the columns of a staged tile in different banks.
func (t transposition) Pitch() int { return t.TileRows + 1 }

// sweep takes a block's threads through a tile. In each step a thread has the Place `i`, at a Row and a Column.
type sweep struct {
	Steps              loop
	Place, Row, Column symbolic.Int
	Rows, Columns      int
}

// Along goes row by row.
func (t transposition) Along() sweep {
	size := t.TileRows * t.TileColumns
	steps, i := unrolled("step", size/t.Threads), below("i", size)
	place := steps.Index().Times(t.Threads).Add(t.thread())
	return sweep{steps, place, i.Div(t.TileColumns), i.Mod(t.TileColumns), t.Rows, t.Columns}
}

// Down goes column by column.
func (t transposition) Down() sweep {
	s, i := t.Along(), below("i", t.TileRows*t.TileColumns)
	s.Row, s.Column = i.Mod(t.TileRows), i.Div(t.TileRows)
	return s
}

// crossing finds the axis along which some input lies, if the output lies along another.
func crossing(l *layers.Layer) (int, bool) {
	const leastElements = 2048
	y := l.Outputs[0]
	for _, x := range following(l) {
		if y.Shape.Size() < leastElements || !x.Shape.Equal(y.Shape) || len(x.Place.Strides) != y.Rank() ||
			len(y.Place.Strides) != y.Rank() {
			continue
		}
		for axis, extent := range y.Shape {
			if extent > 1 && x.Place.Strides[axis] == 1 && y.Place.Strides[axis] != 1 {
				return axis, true
			}
		}
	}
	return 0, false
}

func parseTransposition(l *layers.Layer, plan *targets.Plan) error {
	const tileSize, threads, mostStaged = warpSize * warpSize, 256, 3
	along, ok := crossing(l)
	if !ok {
		return errors.New("it transposes no large input")
	}
	cooperate(plan, func(c *targets.Call) transposition {
		order := c.Y().Order()
		cut, shape := slices.Index(order, along)+1, tensor.Permute(c.Y().Full, order)
		t := transposition{Rows: shape[:cut].Size(), Columns: shape[cut:].Size()}
		t.pointwise = newPointwise(l, c, func(axes []axis) []counter {
			axes = tensor.Permute(axes, order)
			return []counter{count("row", axes[:cut]...), count("column", axes[cut:]...)}
		})
		t.TileColumns = min(powerOfTwo(t.Columns), tileSize/min(powerOfTwo(t.Rows), warpSize))
		t.TileRows = tileSize / t.TileColumns
		t.grid = grid{Blocks: symbolic.CeilDiv(t.Rows, t.TileRows) * t.across(), Threads: threads}
		for i, in := range t.Inputs {
			o := in.Operand
			t.Element.Inputs[i] = element(o.Name, o.Type, in.Offset())
			if in.counters[0].innermost().stride == 1 && in.Step() != 0 && len(t.Staged) < mostStaged {
				t.Staged, t.Element.Inputs[i] = append(t.Staged, in), element(o.Name+"_tile[c]", o.Type, "r")
			}
		}
		t.Element.Outputs[0] = element("y", c.Y().Type, t.Y.Offset())
		return t
	})
	return requireAllPlain(l)
}
