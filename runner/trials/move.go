package trials

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// MovedType returns a type of any width.
func MovedType(g *Gen) tensor.Type {
	return Pick(g, tensor.Float32, tensor.Int8, tensor.Float16, tensor.Uint64, tensor.Int4,
		tensor.Float8E5M2)
}

// Between returns whole numbers from low to high, known only at run time.
func Between(g *Gen, t tensor.Type, low, high int, shape ...int) *layers.Value {
	data := tensor.New(t, shape)
	for i := range data.Size() {
		data.SetInt(i, int64(g.Between(low, high)))
	}
	return g.Feed(data)
}

func ConcatsAndPads(g *Gen) []*layers.Value {
	element, shape := MovedType(g), g.Shape(g.Between(1, 4), 4)
	if g.OneIn(2) {
		op := layers.Pad{Before: make([]int, len(shape)), After: make([]int, len(shape))}
		for axis := range shape {
			op.Before[axis], op.After[axis] = Pick(g, 0, 0, 1, 3), Pick(g, 0, 0, 1, 2)
		}
		return g.Layer(op, g.Operand(element, shape...), g.Operand(element))
	}
	axis, parts := g.IntN(len(shape)), make([]*layers.Value, g.Between(1, 4))
	for i := range parts {
		parts[i] = g.Operand(element, shape.With(axis, g.Between(1, 3))...)
	}
	return g.Layer(layers.Concat{Axis: axis}, parts...)
}

func GathersAndScatters(g *Gen) []*layers.Value {
	x := g.Operand(MovedType(g), g.Shape(g.Between(1, 3), 4)...)
	axis := g.IntN(x.Rank())
	indices := func(shape ...int) *layers.Value {
		return Between(g, tensor.Int64, -x.Shape[axis], x.Shape[axis]-1, shape...)
	}
	within := slices.Clone(x.Shape)
	for i, extent := range within {
		within[i] = g.Between(1, extent)
	}
	within[axis] = g.Between(1, 6)
	switch g.IntN(3) {
	case 0:
		return g.Layer(layers.Gather{Axis: axis}, x, indices(g.Shape(g.Between(0, 2), 3)...))
	case 1:
		return g.Layer(layers.GatherElements{Axis: axis}, x, indices(within...))
	}
	op := layers.ScatterElements{Axis: axis,
		Combine: Pick(g, "", "", layers.Add, layers.Mul, layers.Min, layers.Max)}
	return g.Layer(op, x, g.Broadcast(indices(g.Stretchable(within)...), within...), g.Operand(x.Type, within...))
}

// Overwrites assign to a box, whose positions may lie apart.
func Overwrites(g *Gen) []*layers.Value {
	element, part := Pick(g, tensor.Float32, tensor.Int8, tensor.Float16, tensor.Uint64), g.Shape(g.Between(1, 3), 4)
	whole, starts, steps := slices.Clone(part), make([]int, len(part)), make([]int, len(part))
	for axis := range whole {
		starts[axis], steps[axis] = g.IntN(3), Pick(g, 1, 1, 2)
		whole[axis] = starts[axis] + steps[axis]*part[axis]
	}
	op := layers.Overwrite{Place: tensor.Contiguous(whole).Slice(starts, steps, part)}
	return g.Layer(op, g.Operand(element, whole...), g.Operand(element, part...))
}

func Sorts(g *Gen) []*layers.Value {
	rows := g.Between(1, 40)
	x := Between(g, MovedType(g), 0, 6, append(g.Shape(g.Between(0, 2), 3), rows, Pick(g, 1, 1, 3))...)
	if x.Type == tensor.Float32 {
		x = g.Apply(layers.Sqrt, g.Sub(x, layers.Like(x, 1))) // some NaNs
	}
	return g.Layer(layers.Sort{Count: Pick(g, 1, rows, g.Between(1, rows)), Descending: g.OneIn(2)}, x)
}
