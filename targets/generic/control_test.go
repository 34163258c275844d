package generic_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// tangle makes random programs on square matrices, whose bodies return their inputs, swap them, and read them again
// after their successors exist.
type tangle struct {
	*kerneltest.Gen
	element tensor.Type
}

const tangleSide = 3

func (g tangle) pick(pool []*layers.Value, count int) []*layers.Value {
	picked := make([]*layers.Value, count)
	for i := range picked {
		picked[i] = kerneltest.Pick(g.Gen, kerneltest.Pick(g.Gen, pool, pool[max(len(pool)-3, 0):])...)
	}
	return picked
}

func (g tangle) condition(b *layers.Builder, x *layers.Value) *layers.Value {
	return b.Apply(layers.Less, b.Slice(b.Reshape(x, x.Shape.Size()), 0, 0, 1, 1), layers.Like(x, 2))
}

func (g tangle) body(b *layers.Builder, pool []*layers.Value) (*layers.Body, []*layers.Value) {
	body, inside := b.Body(), g.pick(pool, 2)
	for i, v := range inside {
		inside[i] = body.Capture(v)
	}
	return body, inside
}

// grow adds some layers, and returns the pool with their results.
func (g tangle) grow(b *layers.Builder, pool []*layers.Value, depth int) []*layers.Value {
	for range g.Between(0, 4) + depth {
		in := g.pick(pool, 2)
		switch kind := g.IntN(5 + 2*depth); {
		case kind < 3:
			pool = append(pool, b.Apply(kerneltest.Pick(g.Gen, layers.Add, layers.Sub, layers.Xor), in...))
		case kind == 3:
			pool = append(pool, b.Transpose(in[0], 1, 0))
		case kind == 4:
			pool = append(pool, b.MatMul(in[0], in[1]))
		case g.OneIn(3):
			then, a := g.body(b, pool)
			other, c := g.body(b, pool)
			pool = append(pool, b.If(g.condition(b, in[0]), then, g.pick(g.grow(then.Builder, a, depth-1), 2),
				other, g.pick(g.grow(other.Builder, c, depth-1), 2))...)
		default:
			pool = append(pool, g.loop(b, pool, depth)...)
		}
	}
	return pool
}

func (g tangle) loop(b *layers.Builder, pool []*layers.Value, depth int) []*layers.Value {
	op := layers.Loop{Count: g.Between(0, 4), Reverse: g.OneIn(2), While: g.OneIn(3)}
	body, inside := g.body(b, pool)
	carried := g.Between(1, 3)
	for _, initial := range g.pick(pool, carried) {
		inside = append(inside, body.Carry(initial))
	}
	if op.Count > 0 {
		inside = append(inside, body.Scan(b.Add(g.pick(pool, 1)[0], g.Constant(g.element, op.Count, 1, 1))))
	}
	results := g.pick(g.grow(body.Builder, inside, depth-1), carried+2)
	if op.While {
		body.Carry(g.condition(b, pool[0]))
		return body.Loop(op, append(results[:carried], g.condition(body.Builder, results[carried]))...)[:carried]
	}
	out := body.Loop(op, results...)
	for i := carried; i < len(out); i++ {
		if op.Count == 0 {
			return out[:carried]
		}
		out[i] = b.Reshape(b.Slice(out[i], 0, g.IntN(op.Count), 1, 1), tangleSide, tangleSide)
	}
	return out
}

func TestControlFlow(t *testing.T) {
	t.Parallel()
	generate := func(gen *kerneltest.Gen) []*layers.Value {
		g := tangle{gen, kerneltest.Pick(gen, tensor.Int32, tensor.Int32, tensor.Int8, tensor.Int4)}
		pool := []*layers.Value{
			g.Operand(g.element, tangleSide, tangleSide), g.Constant(g.element, tangleSide, tangleSide),
			g.Operand(g.element, tangleSide, tangleSide),
		}
		results := g.loop(g.Builder, g.grow(g.Builder, pool, 1), 2)
		return append([]*layers.Value{g.Add(results[0], pool[2])}, results[1:]...)
	}
	kerneltest.Suite{Target: "generic", Cases: 24, Whole: true, ShareBuffers: true, Generate: generate}.Run(t)
	kerneltest.Suite{Target: "cuda-sim", Cases: 4, Whole: true, ShareBuffers: true, Generate: generate}.Run(t)
}

func TestRandom(t *testing.T) {
	check(t, 8, func(g *kerneltest.Gen) []*layers.Value {
		return g.Layer(layers.Random{
			Type: kerneltest.Pick(g, tensor.Float32, tensor.Float64), Shape: g.Shape(g.Between(0, 3), 5),
			Normal: g.OneIn(2), Key: g.Uint64(),
		})
	}, "random")
}

func TestSquaredDistance(t *testing.T) {
	check(t, 8, trials.SquaredDistances, "squared_distance")
}

func TestForest(t *testing.T) {
	check(t, 24, trials.Forests, "forest")
}
