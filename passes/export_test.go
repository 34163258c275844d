package passes

import (
	"slices"
	"testing"

	"github.com/smelt/smelt/layers"
)

// RunThrough applies the passes up to and including the named one.
func RunThrough(last string, g *layers.Graph, target Target) (*layers.Graph, []string, error) {
	c := &context{target: target}
	for _, p := range pipeline[:slices.Index(Names(), last)] {
		var err error
		if g, err = p.apply(c, g); err != nil {
			return nil, nil, err
		}
	}
	return g, c.notices, nil
}

func TestPipelineKeepsItsOrderings(t *testing.T) {
	for _, o := range orderings {
		before, after := slices.Index(Names(), o.before), slices.Index(Names(), o.after)
		if before < 0 || after <= before {
			t.Errorf("%s must precede %s: %s", o.before, o.after, o.why)
		}
	}
}
