package generic_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// limited gives a random axis of x a run-time length, which may be 0, unless it has one.
func limited(g *kerneltest.Gen, x *layers.Value) *layers.Value {
	axis := g.IntN(x.Rank())
	if x.Length(axis) != nil {
		return x
	}
	return g.Limit(x, axis, trials.Between(g, tensor.Int64, 0, x.Shape[axis]))
}

func TestConcatAndPad(t *testing.T) {
	check(t, 30, trials.ConcatsAndPads, "concat", "pad")
}

func TestGatherAndScatter(t *testing.T) {
	check(t, 36, trials.GathersAndScatters, "gather", "gather_elements", "scatter")
}

func TestOverwrite(t *testing.T) {
	check(t, 12, trials.Overwrites, "overwrite")
}

func TestSort(t *testing.T) {
	check(t, 16, trials.Sorts, "sort")
}

func TestSelection(t *testing.T) {
	check(t, 14, func(g *kerneltest.Gen) []*layers.Value {
		if g.OneIn(2) {
			return []*layers.Value{g.Transpose(g.NonZero(limited(g,
				g.Operand(tensor.Bool, g.Shape(g.Between(1, 3), 4)...))), 1, 0)}
		}
		op := layers.NonMaxSuppression{Most: g.Between(1, 30), Centred: g.OneIn(2), AnyScore: g.OneIn(2)}
		batch, count := g.Between(1, 2), g.Between(1, 25)
		return []*layers.Value{g.NonMaxSuppression(op,
			trials.Between(g, tensor.Float32, 0, 6, batch, count, 4),
			trials.Between(g, tensor.Float32, 0, 9, batch, g.Between(1, 3), count),
			trials.Between(g, tensor.Int64, -1, 30), layers.Scalar(tensor.Float32, 0.21), trials.Between(g, tensor.Float32, 0, 5))}
	}, "non_zero", "non_max_suppression", "compact")
}

func TestRunTimeLengths(t *testing.T) {
	check(t, 20, func(g *kerneltest.Gen) []*layers.Value {
		x := limited(g, limited(g, g.Operand(trials.MovedType(g), g.Shape(g.Between(1, 3), 4)...)))
		extents, axis := x.Extents(), g.IntN(x.Rank())
		switch g.IntN(3) {
		case 0:
			x = g.Concat(axis, x, x)
		case 1:
			x = g.ReshapeTo(x, g.Product(extents[axis:]...), g.Product(extents[:axis]...))
		default:
			x = g.Gather(x, g.Iota(extents[axis]), axis)
		}
		return []*layers.Value{g.Copy(x)}
	}, "iota", "require")
}
