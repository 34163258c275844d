package scalar

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Complex spells the parts of a number.
type Complex struct{ Re, Im string }

// Part is the one that is named "re" or "im".
func (c Complex) Part(name string) string { return map[string]string{"re": c.Re, "im": c.Im}[name] }

// Arithmetic spells the products of a Number, which is a float or a vector of floats, with a float.
type Arithmetic struct {
	Number string
	// Times names a * b. TimesPlus names a * b + c, if that is one instruction; a root then has its negated imaginary
	// part as a third float.
	Times, TimesPlus string
}

// Turned spells z times the root whose floats are named w followed by _re, _im and _minus.
func (a Arithmetic) Turned(z Complex, w string) Complex {
	times := func(x, part string) string { return fmt.Sprintf("%s(%s, %s_%s)", a.Times, x, w, part) }
	if a.TimesPlus == "" {
		return Complex{times(z.Re, "re") + " - " + times(z.Im, "im"), times(z.Im, "re") + " + " + times(z.Re, "im")}
	}
	return Complex{
		fmt.Sprintf("%s(%s, %s_minus, %s)", a.TimesPlus, z.Im, w, times(z.Re, "re")),
		fmt.Sprintf("%s(%s, %s_im, %s)", a.TimesPlus, z.Re, w, times(z.Im, "re")),
	}
}

// RootParts names the floats of a root.
func (a Arithmetic) RootParts() []string {
	if a.TimesPlus == "" {
		return []string{"re", "im"}
	}
	return []string{"re", "im", "minus"}
}

// Butterfly is what the template of that name sees: a DFT of 2 to 5 points.
type Butterfly struct {
	Arithmetic
	// In are declared as x0, x1... Those that have one of the Turns are then multiplied by it.
	In, Turns []Complex
	// Out can be assigned to.
	Out []Complex
}

// Point names an input of a butterfly.
func Point(i int) Complex { return Complex{fmt.Sprint("x", i, "_re"), fmt.Sprint("x", i, "_im")} }

// Order lists the inputs so that those which are added follow each other, which takes the fewest registers.
func (b Butterfly) Order() []int {
	return [][]int{2: {1, 0}, 3: {1, 2, 0}, 4: {1, 3, 2, 0}, 5: {1, 4, 2, 3, 0}}[len(b.In)]
}

// Pass joins, in place, transforms of Span of all Points into those of Size. Its roots begin at an offset in the table.
type Pass struct {
	Butterfly
	Points, Span, Size, Roots, RootsPitch int
}

// FFT is a decimation in time for a length with factors 2, 3 and 5; see fft.c.tmpl.
type FFT struct {
	Arithmetic
	layers.Fourier
	// Paired says that the signal is real, and that each two samples count as one of the complex Points.
	Paired, Power, HasImaginary bool
	Length, Points              int
	// Each is the points that are transformed in each lane.
	Each int

	radices []int
}

// NewFFT plans a Fourier or a PowerSpectrum, with the points dealt out to some lanes in turn.
func NewFFT(l *layers.Layer, plan *targets.Plan, a Arithmetic, lanes int) (FFT, error) {
	x, f := l.Inputs[0].Shape, FFT{Arithmetic: a}
	switch op := l.Op.(type) {
	case layers.Fourier:
		f.Fourier = op
	case layers.PowerSpectrum:
		f.Fourier, f.Power = op.Fourier, true
	}
	last := len(x) - 1
	f.Length, f.Points, f.HasImaginary = x[last-1], x[last-1], x[last] == 2
	if f.Paired = !f.HasImaginary && f.Length%2 == 0; f.Paired {
		f.Points /= 2
	}
	f.Each = f.Points / lanes
	rest := f.Each
	for _, radix := range []int{5, 3, 4, 2} {
		for ; rest > 1 && rest%radix == 0; rest /= radix {
			f.radices = append(f.radices, radix)
		}
	}
	switch {
	case rest != 1 || f.Points%lanes != 0 || f.Each < max(lanes, 2) || f.Points > math.MaxUint16:
		return f, errors.New("its length is very short or long, or has other factors than 2, 3 and 5")
	case f.Paired && f.Bins != f.Points+1:
		return f, errors.New("its signal is real, but it does not give one side of the spectrum")
	}
	plan.Splits[last].Granule, plan.Splits[last-1].Granule = l.Outputs[0].Shape[last], f.Bins
	return f, nil
}

// First is the butterfly that reads the signal, whose point j is spelled by a function of a distance from j.
func (f FFT) First(sample func(distance int) Complex) Butterfly {
	var in []Complex
	for i := range f.radices[0] {
		in = append(in, sample(i*f.Firsts()))
	}
	return f.NewButterfly(in, inPlace)
}

// Firsts counts the butterflies that read the signal.
func (f FFT) Firsts() int { return f.Each / f.radices[0] }

func inPlace(i int) Complex { return Complex{fmt.Sprintf("p[%d]", 2*i), fmt.Sprintf("p[%d]", 2*i+1)} }

// NewButterfly has no Turns. An inverse one is a forward one with its outputs reversed.
func (f FFT) NewButterfly(in []Complex, out func(i int) Complex) Butterfly {
	b := Butterfly{Arithmetic: f.Arithmetic, In: in, Turns: make([]Complex, len(in))}
	for i := range in {
		b.Out = append(b.Out, out(i))
	}
	if f.Inverse {
		slices.Reverse(b.Out[1:])
	}
	return b
}

// Passes follow the First.
func (f FFT) Passes() (passes []Pass) {
	span, roots := f.radices[0], 0
	for _, radix := range f.radices[1:] {
		place := func(i int) Complex { return inPlace(i * span) }
		var in []Complex
		for i := range radix {
			in = append(in, place(i))
		}
		p := Pass{f.NewButterfly(in, place), f.Each, span, span * radix, roots, (radix - 1) * len(f.RootParts())}
		for i := 1; i < radix; i++ {
			p.Turns[i] = f.Turned(Point(i), fmt.Sprint("w", i))
		}
		passes, span, roots = append(passes, p), p.Size, roots+span*p.RootsPitch
	}
	return passes
}

// Pack makes "order", the place of each first butterfly's results, and "roots": those of the passes in the order of
// their use, and then some more floats, which begin at MoreRoots.
func (f FFT) Pack(more []float64) []targets.Packed {
	order := tensor.New(tensor.Uint16, tensor.Shape{f.Firsts()})
	for j := range f.Firsts() {
		place, size, digits := 0, f.Each, j
		for _, radix := range slices.Backward(f.radices[1:]) {
			size /= radix
			place, digits = place+digits%radix*size, digits/radix
		}
		order.SetInt(j, int64(place))
	}
	var floats []float64
	for _, p := range f.Passes() {
		roots := f.Roots(p.Size)
		for k := range p.Span {
			for i := 1; i < len(p.In); i++ {
				w := roots[i*k]
				floats = append(floats, []float64{real(w), imag(w), -imag(w)}[:len(f.RootParts())]...)
			}
		}
	}
	packed := []targets.Packed{{Name: "order", Data: order}}
	if floats = append(floats, more...); len(floats) > 0 {
		roots := tensor.FromFloats(tensor.Float32, tensor.Shape{len(floats)}, floats...)
		packed = append(packed, targets.Packed{Name: "roots", Data: roots})
	}
	return packed
}

// MoreRoots is where the floats given to Pack begin.
func (f FFT) MoreRoots() (offset int) {
	for _, p := range f.Passes() {
		offset += p.Span * p.RootsPitch
	}
	return offset
}

// Halves counts the pairs of bins of a real signal, from either end to the middle.
func (f FFT) Halves() int { return f.Points/2 + 1 }

// Bins is what the templates "fft pair" and "fft bin" see. They store bin k, which is A, or separate A and B, the
// points k and Points-k of a Paired signal, into those two bins. For that, Turned is the number "odd" times root k.
type Bins struct {
	FFT
	A, B, Turned Complex
	// Store spells the statement that sets a part of bin k, or of its mirror.
	Store func(mirror bool, part int, value string) string
}

// Odd names the transform of the odd samples.
var Odd = Complex{"odd_re", "odd_im"}

// Put spells the stores of one bin, whose parts are too large by a factor if the signal is Paired.
func (b Bins) Put(mirror bool, re, im string) string {
	scaled := func(value, factor string) string {
		if !b.Paired {
			return value
		}
		return fmt.Sprintf("%s(%s, %s)", b.Times, value, factor)
	}
	if !b.Power {
		return b.Store(mirror, 0, scaled(re, "0.5f")) + "\n" + b.Store(mirror, 1, scaled(im, "0.5f"))
	}
	power := fmt.Sprintf("smelt_vf_fma(%[1]s, %[1]s, %[2]s * %[2]s)", re, im)
	if b.TimesPlus == "" {
		power = fmt.Sprintf("%[3]s(%[1]s, %[1]s) + %[3]s(%[2]s, %[2]s)", re, im, b.Times)
	}
	return b.Store(mirror, 0, scaled(power, "0.25f"))
}
