package layers

import (
	"math"

	"github.com/smelt/smelt/tensor"
)

// FourierBasis describes the filters of a convolution that is a short-time Fourier transform: for each bin on one side
// of the spectrum, a window times a cosine, or a sine, or first all cosines and then all sines.
type FourierBasis struct {
	// Cosines and Sines are the two windows, or nil. The second multiplies the imaginary part of a forward transform, and
	// is 0 where all sines are.
	Cosines, Sines []float64
}

// FourierBasisOf recognises filters [outputs, 1, length] that are such to within the rounding of float32.
func FourierBasisOf(w *tensor.Tensor) (basis FourierBasis, ok bool) {
	const shortest = 16
	if w.Type != tensor.Float32 || len(w.Shape) != 3 || w.Shape[1] != 1 || w.Shape[2] < shortest {
		return basis, false
	}
	length, bins := w.Shape[2], w.Shape[2]/2+1
	if w.Shape[0] != bins && w.Shape[0] != 2*bins {
		return basis, false
	}
	weights, roots := w.Floats(), Fourier{}.Roots(length)
	basis.Cosines = windowOf(weights[:bins*length], length, 0, func(i int) float64 { return real(roots[i]) })
	basis.Sines = windowOf(weights[len(weights)-bins*length:], length, 1, func(i int) float64 { return imag(roots[i]) })
	if w.Shape[0] == bins {
		return basis, basis.Cosines != nil || basis.Sines != nil
	}
	return basis, basis.SineSign() != 0
}

// windowOf divides one bin's filter by its wave, and returns that window if it gives all the other filters too.
func windowOf(filters []float64, length, bin int, wave func(int) float64) []float64 {
	window := make([]float64, length)
	for i := range window {
		if factor := wave(bin * i); factor != 0 {
			window[i] = filters[bin*length+i] / factor
		}
	}
	limit := roundingOf(window)
	for at, weight := range filters {
		if i := at % length; !(math.Abs(weight-window[i]*wave(at/length*i%length)) < limit) {
			return nil
		}
	}
	return window
}

// roundingOf is a few units in the last place of a window's peak.
func roundingOf(window []float64) (limit float64) {
	for _, weight := range window {
		limit = max(limit, math.Abs(weight)*0x1p-21)
	}
	return limit
}

// SineSign is 1 or -1 if the sines have the cosines' window or its negative, and otherwise 0.
func (basis FourierBasis) SineSign() float64 {
	length, limit := len(basis.Cosines), roundingOf(basis.Cosines)
	for _, sign := range []float64{1, -1} {
		fits := length > 0 && len(basis.Sines) == length
		for i := 1; fits && i < length; i++ {
			fits = 2*i == length || math.Abs(basis.Sines[i]-sign*basis.Cosines[i]) < limit
		}
		if fits {
			return sign
		}
	}
	return 0
}
