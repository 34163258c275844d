package quantize

import (
	"context"
	"fmt"
	"slices"

	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

// candidate is one way to quantise the model, with all its numbers.
type candidate struct {
	*plan
	seen  *calibration
	sim   *simulation
	grids map[string]grid
	// floors has what a logarithm gets in place of a zero that rounding has made.
	floors  map[string]float64
	weights map[*product]*quantizedWeights
}

func (c *calibration) candidate(ctx context.Context, raises []raise) (*candidate, error) {
	result := &candidate{plan: c.base.with(raises), seen: c, weights: map[*product]*quantizedWeights{}}
	var err error
	if result.sim, err = simulate(result.plan); err != nil {
		return nil, err
	}
	// A step that goes to float may lay bare a tensor that lay inside a table.
	if unseen := slices.DeleteFunc(result.observed(), func(name string) bool { return c.histograms[name] != nil }); len(unseen) > 0 {
		if err := c.observe(ctx, result.sim, c.clips, unseen, false); err != nil {
			return nil, err
		}
		for _, name := range unseen {
			c.addHistogram(name, histogram{})
		}
	}
	if err := result.chooseGrids(); err != nil {
		return nil, err
	}
	result.chooseFloors()
	products := slices.DeleteFunc(slices.Clone(result.steps), func(s *step) bool { return s.product == nil || !s.isInteger })
	rounded := make([][]*roundedWeights, len(products))
	for i, s := range products {
		rounded[i] = c.rounded[s.product]
	}
	return result, forEach(ctx, tensor.RowMajor(len(products)), func(i int) (func(), error) {
		s := products[i]
		q, err := c.quantizeProduct(s.product, rounded[i], result.gridAt(s, s.operands[0]), result.gridAt(s, s.results[0]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", label(s.Node), err)
		}
		return func() {
			if result.weights[s.product] = q; !slices.Contains(rounded[i], q.roundedWeights) {
				c.rounded[s.product] = append(rounded[i], q.roundedWeights)
			}
		}, nil
	})
}

// isWide reports whether a tensor is int16.
func (c *candidate) isWide(name string) bool { return c.grids[name].element == tensor.Int16 }

// gridAt is the grid on which a step sees a tensor. Kernels take one type, so a step that meets any int16 has the rest
// converted.
func (c *candidate) gridAt(s *step, name string) grid {
	if s.needsOneType() && s.touches(c.isWide) {
		return c.grids[name].widened()
	}
	return c.grids[name]
}

// everything selects all roundings.
func (c *candidate) everything() selection {
	all := selection{c.isQuantized, map[*onnx.Node]bool{}}
	for _, s := range c.steps {
		all.weights[s.Node] = s.roundsWeights()
	}
	return all
}
