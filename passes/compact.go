package passes

import (
	"slices"

	"github.com/smelt/smelt/layers"
)

// compact makes the outputs dense in the extents of the run, which is how a caller reads them.
func compact(_ *context, g *layers.Graph) (*layers.Graph, error) {
	if !slices.ContainsFunc(g.Outputs, (*layers.Value).HasGaps) {
		return g, nil
	}
	var b layers.Builder
	err := layers.Try(func() {
		outputs := b.Inline(g, b.InputsOf(g)...)
		for i, v := range outputs {
			if v.HasGaps() {
				b.Nodes = v.Producer.Nodes
				outputs[i] = b.One(layers.Compact{}, v)
				outputs[i].Name = v.Name
			}
		}
		g = b.Finish(outputs...)
	})
	return g, err
}
