package passes

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// layOut decides where the elements of every value lie. Shapes stay as the model has them; a layout is only strides,
// so a Transpose costs nothing unless a kernel cannot take its result. There, and only there, a copy is added.
func layOut(c *context, g *layers.Graph) (*layers.Graph, error) {
	a := &arranger{
		demands: map[*layers.Layer]demand{},
		readers: map[*layers.Value][]reader{},
		copies:  map[*layers.Value][]*layers.Value{},
	}
	for _, l := range g.Layers {
		var err error
		if a.demands[l], err = c.demandOf(l); err != nil {
			return nil, fmt.Errorf("%s: %w", l.Label(), err)
		}
		for i, v := range l.Inputs {
			a.readers[v] = append(a.readers[v], reader{l, i})
		}
	}
	for _, v := range g.Outputs {
		a.readers[v] = append(a.readers[v], reader{})
	}
	err := layers.Try(func() {
		for _, l := range g.Layers {
			a.place(l)
		}
		for i, v := range g.Outputs {
			g.Outputs[i] = a.output(v)
		}
	})
	g.Layers = a.placed
	return g, err
}

// demand is the layouts that a layer wants.
type demand struct{ in, out []targets.Layout }

func rowMajor(v *layers.Value) targets.Layout {
	return targets.Layout{Order: tensor.RowMajor(v.Rank()), Need: targets.Dense}
}

func (c *context) demandOf(l *layers.Layer) (demand, error) {
	var d demand
	switch op := l.Op.(type) {
	case layers.View:
		return d, nil
	case layers.Nested:
		for _, subgraph := range op.Subgraphs() {
			if _, err := layOut(c, subgraph); err != nil {
				return d, err
			}
		}
		for _, v := range l.Inputs {
			d.in = append(d.in, rowMajor(v))
		}
		for _, v := range l.Outputs {
			d.out = append(d.out, rowMajor(v))
		}
		return d, nil
	}
	match, err := c.target.Bind(l)
	if err != nil {
		return d, err
	}
	return demand{match.Plan.In, match.Plan.Out}, nil
}

// reader is one use of a value: an input of a layer or, with no layer, an output of the graph.
type reader struct {
	layer *layers.Layer
	input int
}

// arranger lays out one graph, changing it in place.
type arranger struct {
	builder layers.Builder
	demands map[*layers.Layer]demand
	readers map[*layers.Value][]reader
	copies  map[*layers.Value][]*layers.Value
	placed  []*layers.Layer
}

func (a *arranger) place(l *layers.Layer) {
	a.builder.Nodes = l.Nodes
	if op, ok := l.Op.(layers.View); ok {
		y := l.Outputs[0]
		if y.Place, ok = op.View(l.Inputs[0].Place, y.Shape); !ok {
			l.Inputs[0] = a.arranged(l.Inputs[0], a.layoutForView(op, l.Inputs[0], y))
			y.Place, _ = op.View(l.Inputs[0].Place, y.Shape)
		}
	} else {
		for i, layout := range a.demands[l].in {
			l.Inputs[i] = a.arranged(l.Inputs[i], layout)
		}
		for i, y := range l.Outputs {
			y.Place = tensor.Dense(y.Shape, a.bestOrder(y, a.demands[l].out[i]))
		}
	}
	a.placed = append(a.placed, l)
}

// arranged returns v, or a copy of it, in a layout that a kernel can take.
func (a *arranger) arranged(v *layers.Value, layout targets.Layout) *layers.Value {
	if v.IsLiteral() && (!layout.Allows(v.Place) || !layout.Suits(v.Place)) {
		back := tensor.Inverse(layout.Order)
		data := layers.NewLiteral(v.Literal().Select(v.Place.Transpose(layout.Order)))
		data.Name = v.Name
		return a.add(a.builder.One(layers.Transpose{Perm: back}, data), data.Place.Transpose(back))
	}
	if layout.Allows(v.Place) {
		return v
	}
	return a.copyOf(v, layout)
}

func (a *arranger) copyOf(v *layers.Value, layout targets.Layout) *layers.Value {
	if i := slices.IndexFunc(a.copies[v], func(c *layers.Value) bool { return layout.Allows(c.Place) }); i >= 0 {
		return a.copies[v][i]
	}
	if v.Producer != nil {
		a.builder.Nodes = v.Producer.Nodes
	}
	duplicate := a.add(a.builder.Copy(v), tensor.Dense(v.Shape, layout.Order))
	duplicate.Name = v.Name
	a.copies[v] = append(a.copies[v], duplicate)
	return duplicate
}

func (a *arranger) add(v *layers.Value, place tensor.View) *layers.Value {
	v.Place = place
	a.placed = append(a.placed, v.Producer)
	return v
}

// output returns v as the graph's caller reads it: in RAM, in row-major order, from the start of a buffer.
func (a *arranger) output(v *layers.Value) *layers.Value {
	a.builder.Nodes = nil
	if v.Root().IsLiteral() || v.Place.Offset != 0 || !rowMajor(v).Allows(v.Place) {
		return a.copyOf(v, rowMajor(v))
	}
	return v
}
