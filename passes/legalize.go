package passes

import (
	"errors"

	"github.com/smelt/smelt/internal/mistake"
	"github.com/smelt/smelt/layers"
)

// legalize runs the target's own passes, and then decomposes the layers that no binding accepts, until all have one. The
// target's passes get the parts too.
func legalize(c *context, g *layers.Graph) (*layers.Graph, error) {
	for _, rule := range c.target.Rules() {
		var err error
		if g, err = layers.Rewrite(g, rule); err != nil {
			return nil, err
		}
	}
	const mostRounds = 16
	parts := newPartRewriter(c.target.Rules())
	for range mostRounds {
		changed := false
		decompose := func(b *layers.Builder, old *layers.Layer, in []*layers.Value) (out []*layers.Value) {
			if !needsKernel(old) {
				return nil
			}
			_, err := c.target.Bind(old)
			if err == nil {
				return nil
			}
			op, ok := old.Op.(layers.Composite)
			if mistake.In(err) || !ok {
				b.Check(err)
			}
			if changed = true; c.onDecompose != nil {
				c.onDecompose(old)
			}
			parts.note(b, func() { out = op.Decompose(b, in) })
			return out
		}
		var err error
		if g, err = rewrite(g, mergeViews, c.useTunedForm, decompose); err != nil || !changed {
			return g, err
		}
		if g, err = parts.run(g); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("internal error: layers keep decomposing into each other")
}

// needsKernel is false for views, for control flow, and for what is computed at compile time.
func needsKernel(l *layers.Layer) bool {
	switch l.Op.(type) {
	case layers.View, layers.Nested:
		return false
	}
	return !l.Outputs[0].IsConstant()
}
