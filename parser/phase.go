package parser

import "github.com/smelt/smelt/layers"

// parseAtan gives an empty bin of a spectrum the phase 0, as atan2 does. Exporters write atan2 as the Atan of a
// quotient, which is NaN for 0/0; whether a bin is exactly 0 or a rounding error is an accident of each runtime's FFT.
func parseAtan(n *node) *layers.Value {
	x := n.in(0)
	op, ok := layers.ProducedBy[layers.Elementwise](x)
	if !ok || len(op.Program) != 3 || op.Program[2].Op != layers.Div || len(x.Producer.Inputs) != 2 {
		return n.Apply(layers.Atan, x)
	}
	if a, b := x.Producer.Inputs[0], x.Producer.Inputs[1]; isSpectrum(a) && isSpectrum(b) {
		zero := layers.Like(x, 0)
		isEmpty := n.Apply(layers.And, n.Apply(layers.Equal, a, zero), n.Apply(layers.Equal, b, zero))
		x = n.Apply(layers.Select, isEmpty, zero, x)
	}
	return n.Apply(layers.Atan, x)
}

// isSpectrum reports whether a value's elements are taken unchanged from a Fourier transform.
func isSpectrum(v *layers.Value) bool {
	for ; v.Producer != nil; v = v.Producer.Inputs[0] {
		switch v.Producer.Op.(type) {
		case layers.Fourier:
			return true
		case layers.View, layers.Gather:
		default:
			return false
		}
	}
	return false
}
