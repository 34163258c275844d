package cortexm

import (
	"slices"

	"github.com/smelt/smelt/layers"
)

// multiplyInputsInChunks multiplies the inputs of several steps of a float recurrent layer at once, which reads their
// weights less often. The gates of those steps must be small, and not much larger than the input.
func multiplyInputsInChunks(b *layers.Builder, old *layers.Layer, in []*layers.Value) []*layers.Value {
	const mostGates = 1024
	op, ok := old.Op.(layers.Recurrent)
	if !ok || op.Masked || old.Outputs[0].IsConstant() || slices.ContainsFunc(in, (*layers.Value).IsDynamic) {
		return nil
	}
	x, gates := in[0].Shape, in[1].Shape[0]
	for _, chunk := range []int{5, 4, 7, 3} {
		if x[1] == 1 && x[0]%chunk == 0 && chunk*gates <= min(mostGates, 3*x.Size()/2) {
			return op.DecomposeInChunks(b, in, chunk)
		}
	}
	return nil
}
