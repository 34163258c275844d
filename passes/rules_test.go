package passes_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets/builtin"
)

// withRule takes a dense layer and a convolution through the passes of a target with one rule.
func withRule(t *testing.T, rule layers.Rule) (kinds []string) {
	generic, err := builtin.Lookup("generic")
	if err != nil {
		t.Fatal(err)
	}
	target, batch := *generic, trials.NewBatch()
	target.Passes = []layers.Rule{rule}
	batch.Add(trials.QDenses, rand.New(rand.NewPCG(1, 1)))
	batch.Add(trials.DepthwiseQConvs, rand.New(rand.NewPCG(1, 2)))
	g, _, err := passes.Run(batch.Model().Graph, &target, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, l := range g.Layers {
		if l.MACs() > 0 {
			kinds = append(kinds, l.Op.Kind())
		}
	}
	return kinds
}

func TestARuleMeetsEachLayerThatInspectShowsOnce(t *testing.T) {
	var met []string
	shown := withRule(t, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		if old.MACs() > 0 {
			met = append(met, old.Nodes[0]+" "+old.Op.Kind())
		}
		return nil
	})
	if want := []string{"case 0 QDense", "case 1 QConv", "case 0 QConv"}; !slices.Equal(met, want) ||
		!slices.Equal(shown, []string{"QConv", "QConv"}) {
		t.Errorf("the rule met %q, and the graph has %q", met, shown)
	}
}

func TestARuleMayUndoADecomposition(t *testing.T) {
	undone := 0
	withRule(t, func(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
		op, ok := old.Op.(layers.QConv)
		if !ok || op.Groups > 1 {
			return nil
		}
		undone++
		x, w := b.Transpose(b.Reshape(in[0], in[0].Shape[1:]...), 1, 0), b.Transpose(b.Reshape(in[1], in[1].Shape[:2]...), 1, 0)
		y := b.One(layers.QDense{Products: op.Products}, x, w, in[2])
		return []*layers.Value{b.Reshape(b.Transpose(y, 1, 0), old.Outputs[0].Shape...)}
	})
	if undone != 1 {
		t.Errorf("the rule made the dense layer again %d times", undone)
	}
}
