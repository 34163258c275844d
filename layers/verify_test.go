package layers

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestVerifyFindsDamage(t *testing.T) {
	for want, damage := range map[string]func(*Graph){
		"":                          func(*Graph) {},
		"read before it is defined": func(g *Graph) { slices.Reverse(g.Layers) },
		"has another producer":      func(g *Graph) { g.Layers = append(g.Layers, g.Layers[1]) },
		"is never defined":          func(g *Graph) { g.Layers = g.Layers[:1] },
		"its op gives float32[3,2]": func(g *Graph) { g.Outputs[0].Shape = tensor.Shape{2, 3} },
		"its op gives float32[2,3]": func(g *Graph) { g.Layers[0].Outputs[0].Type = tensor.Int8 },
	} {
		var b Builder
		x := b.Input("x", tensor.Float32, tensor.Shape{2, 3})
		g := b.Finish(b.Transpose(b.Apply(Tanh, x), 1, 0))
		damage(g)
		if err := g.Verify(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
