package randomgraph

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestCompareSeesOneSlightlyWrongElement(t *testing.T) {
	for seed := range uint64(60) {
		g, err := Generate(seed, Options{Opset: 21})
		if err != nil {
			t.Fatal(err)
		}
		want, err := evaluate(g)
		if err == nil {
			err = g.Compare(want, want)
		}
		if err != nil {
			t.Fatalf("%v\n%v", err, g)
		}
		for i, name := range g.outputs {
			v, got := g.values[name], slices.Clone(want[0])
			if v.Size() == 0 || !isFinite(v.Float(0)) || v.halved || v.coarse || !v.Type.IsFloat() && v.bounds != nil {
				continue
			}
			got[i] = &tensor.Tensor{Type: v.Type, Shape: v.Shape, Data: slices.Clone(want[0][i].Data)}
			if v.Type.IsFloat() {
				got[i].SetFloat(0, v.Float(0)+1e-3*max(largest(v.Tensor), 0.125))
			} else {
				got[i].Data[0] ^= 1
			}
			if g.Compare(runs{got}, want) == nil {
				t.Errorf("a wrong %s passes\n%v", name, g)
			}
		}
	}
}

func TestOnlyExactTiesAreKept(t *testing.T) {
	for _, c := range []struct {
		factor, x float64
		kept      bool
	}{{0.5, 3, true}, {0.1, 15, false}, {0.1, 14, true}} {
		g := newGenerator(1, Options{Opset: 21})
		x := g.input(tensor.FromFloats(tensor.Float32, nil, c.x))
		if kept := g.attempt(func() { g.op("Round", g.op("Mul", x, g.scalar(x.Type, c.factor))) }); kept != c.kept {
			t.Errorf("round(%v * %v): kept is %t", c.x, c.factor, kept)
		}
	}
}

// Summed in float32 from left to right, the score of a long query with itself must stay within the bounds.
func TestBoundsCoverALongScore(t *testing.T) {
	const depth = 400
	g := newGenerator(1, Options{Opset: 23, Wide: true})
	q, values := g.floats(1, 1, 1, depth), g.input(tensor.FromFloats(tensor.Float32, tensor.Shape{1, 1, 2, 1}, 1.0, -1))
	square := 0.0
	for _, x := range q.Floats() {
		square += x * x
	}
	keys := g.op("Concat", q, g.input(tensor.New(q.Type, q.Shape)), attr("axis", 2))
	mask := g.constant(tensor.FromFloats(q.Type, tensor.Shape{1, 2}, 0, square/20))
	y := g.op("Attention", q, keys, values, mask, attr("scale", 0.05))
	// The rounding errors of such a sum have a spread of about this, and the result moves by half of that of its score.
	spread := 0x1p-24 * square * math.Sqrt(depth) / 3
	if want := 2 * spread / 20 / 2; 2*y.bound(0) < want {
		t.Errorf("%.2g is allowed, but rounding often gives %.2g", 2*y.bound(0), want)
	}
}

func TestShrinkLeavesOnlyTheCause(t *testing.T) {
	var graphs []*Graph
	for seed := range uint64(4) {
		g, err := Generate(seed, Options{Opset: 17, Images: true})
		if err != nil {
			t.Fatal(err)
		}
		graphs = append(graphs, g)
	}
	least := Shrink(Join(graphs...), func(g *Graph) bool { return slices.Contains(g.Operators(), "Conv") })
	if _, err := evaluate(least); err != nil || !slices.Equal(least.Operators(), []string{"Conv"}) {
		t.Errorf("got %v, with error %v; want one Conv", least, err)
	}
}
