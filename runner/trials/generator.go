// Package trials makes layers of seeded random shapes, strides and boxes, and compares what a kernel gave for them
// with the Go evaluation.
//
// This package is no stable API.
package trials

import (
	"math/rand/v2"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// Generator adds one random layer, with its inputs, to a graph, and returns its outputs.
type Generator func(g *Gen) []*layers.Value

// Gen is a graph's builder with a source of randomness.
type Gen struct {
	*layers.Builder
	*rand.Rand
	inputs []*tensor.Tensor
}

// Between returns an integer from low to high, inclusive.
func (g *Gen) Between(low, high int) int { return low + g.IntN(high-low+1) }

// OneIn is true once in n times.
func (g *Gen) OneIn(n int) bool { return g.IntN(n) == 0 }

// Pick returns one of the choices.
func Pick[T any](g *Gen, choices ...T) T { return choices[g.IntN(len(choices))] }

// Shape returns a shape with extents from 1 to most.
func (g *Gen) Shape(rank, most int) tensor.Shape {
	shape := make(tensor.Shape, rank)
	for axis := range shape {
		shape[axis] = g.Between(1, most)
	}
	return shape
}

// Stretchable returns a shape that broadcasts to the given one.
func (g *Gen) Stretchable(shape tensor.Shape) tensor.Shape {
	shape = slices.Clone(shape[g.Between(0, len(shape)):])
	for axis := range shape {
		if g.OneIn(3) {
			shape[axis] = 1
		}
	}
	return shape
}

// Random returns random data: floats of about 1, and integers from their whole range with its ends made likely.
func (g *Gen) Random(t tensor.Type, shape tensor.Shape) *tensor.Tensor {
	data := tensor.New(t, shape)
	for i := range data.Size() {
		switch {
		case t.IsFloat():
			data.SetFloat(i, g.NormFloat64())
		case t == tensor.Bool || g.OneIn(8):
			data.SetInt(i, Pick(g, t.Min(), int64(t.Max()), 0, 1))
		default:
			data.SetInt(i, int64(g.Uint64()))
		}
	}
	return data
}

// Constant returns a random literal.
func (g *Gen) Constant(t tensor.Type, shape ...int) *layers.Value {
	return layers.NewLiteral(g.Random(t, shape))
}

// Operand returns a random value that is known only at run time.
func (g *Gen) Operand(t tensor.Type, shape ...int) *layers.Value { return g.Feed(g.Random(t, shape)) }

// Feed returns a value that has the given data at run time. It lies in a random order, and often in a larger buffer.
func (g *Gen) Feed(data *tensor.Tensor) *layers.Value {
	rank := len(data.Shape)
	order := Pick(g, tensor.RowMajor(rank), tensor.ChannelsLast(rank), tensor.ChannelsLast(rank), g.Perm(rank))
	roomy, starts := slices.Clone(data.Shape), make([]int, rank)
	for axis := range roomy {
		if g.OneIn(4) {
			starts[axis] = g.Between(0, 2)
			roomy[axis] += starts[axis] + g.Between(0, 2)
		}
	}
	return g.feed(data, order, roomy, starts)
}

// FeedDense is Feed in a given order, with no gaps.
func (g *Gen) FeedDense(data *tensor.Tensor, order tensor.Order) *layers.Value {
	return g.feed(data, order, data.Shape, make([]int, len(order)))
}

func (g *Gen) feed(data *tensor.Tensor, order tensor.Order, roomy tensor.Shape, starts []int) *layers.Value {
	rank := len(order)
	stored := g.Random(data.Type, tensor.Permute(roomy, order))
	place := tensor.Dense(roomy, order).Slice(starts, slices.Repeat([]int{1}, rank), data.Shape)
	for position, index := range data.Shape.Indices() {
		stored.Set(place.At(index), data.At(position))
	}
	g.inputs = append(g.inputs, stored)
	v := g.Transpose(g.Input("", data.Type, stored.Shape), tensor.Inverse(order)...)
	for axis, start := range starts {
		v = g.Slice(v, axis, start, data.Shape[axis], 1)
	}
	return v
}
