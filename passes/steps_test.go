package passes

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

func TestOnlyTheLastStepIsForgotten(t *testing.T) {
	x := tensor.FromFloats(tensor.Float32, tensor.Shape{3, 1, 1}, 1.0, 2, 3)
	for _, c := range []struct {
		step          int
		reverse, kept bool
		want          float64
	}{{2, false, false, 7}, {0, true, false, 7}, {0, false, true, 2}, {2, true, true, 4}} {
		var b layers.Builder
		fill := func(v float64, shape ...int) *layers.Value { return b.Broadcast(layers.Scalar(x.Type, v), shape...) }
		sum := layers.Recurrent{
			Cell: layers.RNN, Activations: []layers.Program{layers.ArgProgram(0, x.Type)}, Reverse: c.reverse, AllSteps: true,
		}
		steps := b.Layer(sum, b.Input("x", x.Type, x.Shape), fill(1, 1, 1), fill(1, 1, 1), fill(0, 2, 1), fill(1, 1, 1))[1]
		g, err := forgetSteps(nil, b.Finish(b.Slice(b.Transpose(steps, 1, 0, 2), 1, c.step, 1, 1)))
		if err != nil {
			t.Fatal(err)
		}
		kept := slices.ContainsFunc(g.Layers, func(l *layers.Layer) bool { return len(l.Outputs) == 2 })
		if out, err := g.Evaluate(x); err != nil || out[0].Float(0) != c.want || kept != c.kept {
			t.Errorf("%+v: error %v, or a wrong result, from\n%v", c, err, g)
		}
	}
}
