package generic

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
)

// fftParams is what fft.c.tmpl sees.
type fftParams struct {
	scalar.FFT
	Signals targets.Loops
	Reading scalar.Butterfly
	Writing scalar.Bins
}

func parseFFT(l *layers.Layer, plan *targets.Plan) error {
	f, err := scalar.NewFFT(l, plan, scalar.Arithmetic{Number: "float", Times: "smelt_times"}, 1)
	if err != nil {
		return err
	}
	plan.Scratch = func(tensor.Shape) int { return tensor.Float32.Bytes(2 * (f.Points + 1)) }
	plan.Pack = func() ([]targets.Packed, error) {
		var more []float64
		if f.Paired {
			for _, root := range f.Roots(f.Length)[:f.Halves()] {
				more = append(more, real(root), imag(root))
			}
		}
		return f.Pack(more), nil
	}
	plan.Params = func(c *targets.Call) any { return newFFTParams(c, f) }
	return nil
}

// newFFTParams ignores the errors of Load and Store, which fail only for too few indices.
func newFFTParams(c *targets.Call, f scalar.FFT) fftParams {
	p := fftParams{FFT: f, Signals: c.Y().Loops("i").Except(-1, -2)}
	signal := p.Signals.Index[:c.Y().Rank()-2]
	sample := func(at string, part int) string {
		x, _ := c.X().Load(signal, at, part)
		weight, _ := c.In(1).Load(at)
		return fmt.Sprintf("smelt_times(%s, %s)", x, weight)
	}
	p.Reading = f.First(func(distance int) scalar.Complex {
		switch at := templates.Plus("j", distance); {
		case f.Paired:
			return scalar.Complex{Re: sample(templates.Plus("2 * j", 2*distance), 0), Im: sample(templates.Plus("2 * j", 2*distance+1), 0)}
		case f.HasImaginary:
			return scalar.Complex{Re: sample(at, 0), Im: sample(at, 1)}
		default:
			return scalar.Complex{Re: sample(at, 0), Im: "0"}
		}
	})
	mirrored := fmt.Sprint(f.Points, " - k")
	p.Writing = scalar.Bins{
		FFT: f, A: scalar.Complex{Re: "z[2 * k]", Im: "z[2 * k + 1]"}, Turned: f.Turned(scalar.Odd, "w"),
		B: scalar.Complex{Re: "z[2 * (" + mirrored + ")]", Im: "z[2 * (" + mirrored + ") + 1]"},
		Store: func(mirror bool, part int, value string) string {
			statement, _ := c.Y().Store(value, signal, map[bool]string{false: "k", true: mirrored}[mirror], part)
			return statement
		},
	}
	return p
}
