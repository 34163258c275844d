package passes

import (
	"github.com/smelt/smelt/layers"
)

// Cramped is a Target whose kernels compute in a memory that may be too small for even one result of a layer.
type Cramped interface {
	Fits(*layers.Layer) bool
}

// divide halves the reductions that do not fit, and decomposes the other layers that do not, until all do.
// What is left is for the scheduler to run elsewhere or to refuse.
func divide(c *context, g *layers.Graph) (*layers.Graph, error) {
	// A memory of a few bytes must not have a layer made for each product.
	const mostDivisions = 4096
	target, cramped := c.target.(Cramped)
	if !cramped {
		return g, nil
	}
	divisions := 0
	rule := func(b *layers.Builder, old *layers.Layer, in []*layers.Value) (out []*layers.Value) {
		divisible, isDivisible := old.Op.(layers.Divisible)
		composite, isComposite := old.Op.(layers.Composite)
		if !isDivisible && !isComposite || divisions >= mostDivisions || !needsKernel(old) || target.Fits(old) {
			return nil
		}
		// Run-time lengths can forbid a rewrite; the layer then stays as it is.
		_ = layers.Try(func() {
			if isDivisible {
				out = one(divisible.Divide(b, in))
			} else {
				out = composite.Decompose(b, in)
			}
		})
		if out != nil {
			divisions++
		}
		return out
	}
	for {
		before := divisions
		divided, err := layers.Rewrite(g, rule)
		switch {
		case err != nil || divisions == 0:
			return g, err
		case divisions == before:
			return fuse(c, divided)
		}
		if g, err = legalize(c, divided); err != nil {
			return nil, err
		}
		if g, err = fold(c, g); err != nil {
			return nil, err
		}
	}
}
