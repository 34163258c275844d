package generic

import (
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// fourierParams describes the complex FFT that a Fourier layer runs.
type fourierParams struct {
	// Paired says that the signal is real and of even length, so that each two samples count as one complex number.
	Paired bool
	// Length is that of the signal, and Points that of the FFT.
	Length, Points int

	rootType string
}

// Passes returns what the template "fourier passes" sees, for numbers whose parts have the C type t.
func (fourierParams) Passes(c *targets.Call, t string) any {
	return struct {
		Call *targets.Call
		T    string
	}{c, t}
}

// Turned returns what the template "turned" sees.
func (p fourierParams) Turned(t string, name int, of, root string) any {
	return struct {
		T, RootType, Of, Root string
		Name                  int
	}{t, p.rootType, of, root, name}
}

// parseFourier packs the roots of unity as "roots", and asks for two arrays of complex numbers as scratch.
func parseFourier(l *layers.Layer, plan *targets.Plan) error {
	x := l.Inputs[0]
	last := x.Rank() - 1
	p := fourierParams{Length: x.Shape[last-1], Points: x.Shape[last-1], rootType: templates.ArithmeticType(x.Type)}
	if p.Paired = x.Shape[last] == 1 && p.Length%2 == 0; p.Paired {
		p.Points /= 2
	}
	plan.Splits[last].Granule = 2
	plan.Params = func(*targets.Call) any { return p }
	plan.Scratch = func(tensor.Shape) int { return x.Type.Bytes(4 * p.Points) }
	plan.Pack = func() ([]targets.Packed, error) {
		roots := tensor.New(x.Type, tensor.Shape{2 * p.Length})
		for i, root := range l.Op.(layers.Fourier).Roots(p.Length) {
			roots.SetFloat(2*i, real(root))
			roots.SetFloat(2*i+1, imag(root))
		}
		return []targets.Packed{{Name: "roots", Data: roots}}, nil
	}
	return nil
}
