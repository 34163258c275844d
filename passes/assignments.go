package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// lowerAssignments turns the scatters that exporters write for x[a:b] = y into copies, and those of nested slices into
// copies straight to the whole, so that a cache is updated where it lies.
func lowerAssignments(c *context, g *layers.Graph) (*layers.Graph, error) {
	g, found, err := tryRewrite(g, c.overwriteSlice)
	if err != nil || !found {
		return g, err
	}
	return rewrite(g, findNestedAssignments(g).lift)
}

// overwriteSlice matches a scatter whose indices are constant and evenly spaced.
func (c *context) overwriteSlice(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	op, ok := old.Op.(layers.ScatterElements)
	if !ok || op.Combine != "" || !in[1].IsConstant() || in[1].Shape.Size() == 0 || old.Outputs[0].IsConstant() ||
		in[0].Type.Bits() < 8 || slices.ContainsFunc(in, (*layers.Value).IsDynamic) {
		return nil
	}
	x, indices, whole := in[0], b.Data(in[1]), tensor.Contiguous(in[0].Shape)
	positions := make([]int, indices.Size())
	for position, index := range indices.Shape.Indices() {
		at := int(indices.Int(position))
		if at < 0 {
			at += x.Shape[op.Axis]
		}
		positions[position] = whole.At(index) + (at-index[op.Axis])*whole.Strides[op.Axis]
		if at < 0 || at >= x.Shape[op.Axis] || position > 0 && positions[position] <= positions[position-1] {
			return nil
		}
	}
	// In the shape that the updates had, they need no copy whatever their layout.
	for _, shape := range []tensor.Shape{unshaped(in[2]).Shape, evenRuns(positions)} {
		if place, ok := viewOf(positions, shape); ok {
			y := b.One(layers.Overwrite{Place: place}, x, b.Reshape(in[2], shape...))
			before, _ := c.target.Bind(old)
			if after, err := c.target.Bind(y.Producer); err == nil && (before == nil || after.Engine == before.Engine) {
				return one(y)
			}
		}
	}
	return nil
}

// evenRuns is the shape whose axes are the longest runs of evenly spaced positions, from the innermost on.
func evenRuns(positions []int) (shape tensor.Shape) {
	for step := 1; step < len(positions); step *= shape[0] {
		run, stride := 2, positions[step]-positions[0]
		for run*step < len(positions) && positions[run*step] == positions[0]+run*stride {
			run++
		}
		shape = slices.Insert(shape, 0, run)
	}
	return shape
}

// viewOf finds the strides by which a shape has the positions.
func viewOf(positions []int, shape tensor.Shape) (tensor.View, bool) {
	view := tensor.Contiguous(shape)
	if view.Offset = positions[0]; shape.Size() != len(positions) {
		return view, false
	}
	for axis, step := range view.Strides {
		if shape[axis] > 1 {
			view.Strides[axis] = positions[step] - positions[0]
		}
	}
	for position, index := range shape.Indices() {
		if view.At(index) != positions[position] {
			return view, false
		}
	}
	return view, true
}

// nestedAssignments has the layers of part = x[i]; part[a:b] = y; x[i] = part. The last kind is true.
type nestedAssignments map[*layers.Layer]bool

func findNestedAssignments(g *layers.Graph) nestedAssignments {
	nested := nestedAssignments{}
	g.Walk(func(l *layers.Layer) {
		op, ok := l.Op.(layers.Overwrite)
		if !ok || !op.Place.IsDense(tensor.RowMajor(len(op.Place.Shape))) {
			return
		}
		var inner []*layers.Layer
		part := unshaped(l.Inputs[1])
		for ; part.Producer != nil && part.Producer.Op.Kind() == op.Kind(); part = unshaped(part.Producer.Inputs[0]) {
			if _, taken := nested[part.Producer]; taken {
				return
			}
			inner = append(inner, part.Producer)
		}
		if offset, ok := blockOffset(part); ok && offset == op.Place.Offset && len(inner) > 0 &&
			unshaped(part.Producer.Inputs[0]) == unshaped(l.Inputs[0]) {
			for _, assignment := range inner {
				nested[assignment] = false
			}
			nested[l] = true
		}
	})
	return nested
}

// blockOffset matches a slice of consecutive elements.
func blockOffset(v *layers.Value) (int, bool) {
	op, ok := layers.ProducedBy[layers.Slice](v)
	if !ok {
		return 0, false
	}
	place, _ := op.View(tensor.Contiguous(v.Producer.Inputs[0].Shape), v.Shape)
	return place.Offset, place.IsDense(tensor.RowMajor(v.Rank()))
}

// lift assigns to the whole in place of the part, which becomes a slice of the result. Nothing is then left to put back.
func (nested nestedAssignments) lift(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	putsBack, ok := nested[old]
	if !ok {
		return nil
	} else if putsBack {
		return one(b.Reshape(unshaped(in[1]).Producer.Inputs[0], old.Outputs[0].Shape...))
	}
	op, part := old.Op.(layers.Overwrite), unshaped(in[0])
	offset, _ := blockOffset(part)
	op.Place.Offset += offset
	whole := b.One(op, part.Producer.Inputs[0], in[1])
	return one(b.Reshape(b.One(part.Producer.Op, whole), old.Outputs[0].Shape...))
}
