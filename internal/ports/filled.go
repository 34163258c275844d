package ports

import "github.com/smelt/smelt/tensor"

// Filled returns the first positions of a cache or a mask.
func (g Growth) Filled(whole *tensor.Tensor, positions int) *tensor.Tensor {
	view := tensor.Contiguous(whole.Shape)
	view.Shape = whole.Shape.With(g.Axis, min(max(positions, 0), whole.Shape[g.Axis]))
	return whole.Select(view)
}
