package passes_test

import (
	"math"
	"strings"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

const frameLength, frameBins = 20, 11

func (m *model) spectrum() *value {
	return m.One(layers.Fourier{Bins: frameBins}, m.floats(2, 3, frameLength, 1), m.constant(frameLength))
}

func (m *model) square(x *value) *value { return m.Mul(x, x) }

// fourierFilters has a window times the cosines (phase 0) or the sines (phase 1, or -1 if negated) of each bin.
func fourierFilters(phases ...float64) *tensor.Tensor {
	w := tensor.New(tensor.Float32, tensor.Shape{len(phases) * frameBins, 1, frameLength})
	for at := range w.Size() {
		row, i := at/frameLength, float64(at%frameLength)
		angle := 2*math.Pi*float64(row%frameBins)*i/frameLength - phases[row/frameBins]*math.Pi/2
		w.SetFloat(at, (0.54-0.46*math.Cos(2*math.Pi*i/frameLength))*math.Cos(angle))
	}
	return w
}

func (m *model) convolved(x *value, filters *tensor.Tensor, bias *value) *value {
	window := layers.NewWindow(frameLength)
	window.Strides[0], window.Before[0] = 7, 3
	op := layers.Conv{Filter: layers.Filter{Window: window, Groups: 1}}
	return m.One(op, x, layers.NewLiteral(filters), m.Broadcast(bias, filters.Shape[0]))
}

// bank is a matrix [200, 37] whose columns are zero outside a band.
func (m *model) bank(t tensor.Type) *value {
	data := m.Random(t, tensor.Shape{200, 37})
	for at := range data.Size() {
		if row, column := at/37, at%37; row < 5*column+3 || row > 5*column+14 {
			data.SetFloat(at, 0)
		}
	}
	return layers.NewLiteral(data)
}

func TestSpectra(t *testing.T) {
	for name, c := range map[string]struct {
		build func(m *model) *value
		want  string
	}{
		"summed squares": {func(m *model) *value {
			return m.Reduce(layers.Add, m.square(m.Transpose(m.spectrum(), 0, 3, 2, 1)), 1)
		}, "PowerSpectrum"},
		"sliced parts": {func(m *model) *value {
			z := m.spectrum()
			return m.Add(m.square(m.Slice(z, 3, 1, 1, 1)), m.square(m.Slice(z, 3, 0, 1, 1)))
		}, "PowerSpectrum"},
		"another axis": {func(m *model) *value {
			return m.Reduce(layers.Add, m.square(m.spectrum()), 0)
		}, "Fourier Elementwise Reduce"},
		"one convolution": {func(m *model) *value {
			y := m.convolved(m.floats(2, 1, 60), fourierFilters(0, -1), number(0))
			return m.Add(m.square(m.Slice(y, 1, 0, frameBins, 1)), m.square(m.Slice(y, 1, frameBins, frameBins, 1)))
		}, "Pad PowerSpectrum"},
		"two convolutions": {func(m *model) *value {
			x := m.floats(2, 1, 60)
			sines := m.convolved(x, fourierFilters(1), number(0))
			return m.Add(m.square(sines), m.square(m.convolved(x, fourierFilters(0), number(0))))
		}, "Pad PowerSpectrum"},
		"signs and bias": {func(m *model) *value {
			return m.convolved(m.floats(1, 1, 60), fourierFilters(0, 1), m.constant(2*frameBins))
		}, "Pad Fourier Concat Elementwise"},
		"trained filters": {func(m *model) *value {
			filters := fourierFilters(0, -1)
			filters.SetFloat(99, filters.Float(99)+1e-4)
			return m.convolved(m.floats(1, 1, 60), filters, number(0))
		}, "Conv"},
		"bank on the right": {func(m *model) *value {
			return m.One(layers.MatMul{}, m.floats(2, 3, 200), m.bank(tensor.Float32), m.constant(37))
		}, strings.Repeat("MatMul ", 5) + "Concat"},
		"bank on the left": {func(m *model) *value {
			return m.One(layers.MatMul{}, m.Transpose(m.bank(tensor.Float32), 1, 0), m.floats(2, 200, 3), number(0))
		}, strings.Repeat("MatMul ", 5) + "Concat"},
		"quantised bank": {func(m *model) *value {
			w := m.One(layers.Dequantize{}, m.bank(tensor.Int8), number(0.01), layers.Scalar(tensor.Int8, 0))
			m.activations = []tensor.Type{tensor.Int8}
			return m.quantize(m.One(layers.MatMul{}, m.activation(3, 200), w, m.constant(37)))
		}, strings.Repeat("QDense ", 5) + "Concat"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, 0)
			if g, _ := m.run("fuse-spectra", 1, c.build(m)); kernels(g) != c.want {
				t.Errorf("got %s, want %s\n%v", kernels(g), c.want, g)
			}
		})
	}
}
