package cortexm_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

// Audio front ends have contiguous frames and a constant window, which is what the routines take.
func TestHeliumFFT(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: "cortex-m55", Cases: 24, Kernels: []string{"helium/fft", "helium/power_spectrum"},
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			if g.OneIn(2) {
				return trials.FFTs(g)
			}
			length := kerneltest.Pick(g, 32, 128, 256, 400, 480, 512, 2048)
			op := layers.Fourier{Bins: length/2 + 1, Inverse: g.OneIn(3)}
			x := g.FeedDense(g.Random(tensor.Float32, tensor.Shape{2, length, 1}), tensor.RowMajor(3))
			return g.Layer(kerneltest.Pick[layers.Op](g, op, layers.PowerSpectrum{Fourier: op}), x, g.Constant(x.Type, length))
		},
	}.Run(t)
}

// The lengths give each radix in each pass, and points that are too far apart for one pointer.
func TestScalarFFT(t *testing.T) {
	t.Parallel()
	lengths := []int{32, 36, 40, 48, 96, 100, 160, 256, 288, 400, 480, 512, 1024, 2048, 3200}
	kerneltest.Suite{
		Target: "cortex-m4", Cases: len(lengths), Engine: "fpu",
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			length := lengths[0]
			lengths = append(lengths[1:], length)
			op := layers.Fourier{Bins: length/2 + 1, Inverse: g.OneIn(3)}
			x := g.Operand(tensor.Float32, g.Between(1, 2), length, 1)
			return g.Layer(kerneltest.Pick[layers.Op](g, op, layers.PowerSpectrum{Fourier: op}), x, g.Constant(x.Type, length))
		},
	}.Run(t)
}
