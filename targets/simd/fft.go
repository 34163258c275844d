package simd

import (
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/targets/simd/internal/vec"
	"github.com/smelt/smelt/tensor"
)

// fftLanes is the radix of the butterfly that joins the lanes.
const fftLanes = 4

// FFT is what vector_fft.c.tmpl sees. Each lane transforms every fourth point of one signal.
type FFT struct {
	scalar.FFT
	// Signals leads to each Signal and its Spectrum.
	Signals          vec.Nest
	Signal, Spectrum vec.Pointer
	Reading          scalar.Butterfly
	// Joins and Outputs have a loop over whole vectors, and then any last vector, which overlaps the one before.
	Joins, Outputs []fftPiece
}

// fftPiece loads its Roots, and makes a Butterfly or Bins, on each of its Rounds.
type fftPiece struct {
	Loops     vec.Nest
	Rounds    int
	Roots     []vectorRoot
	Butterfly scalar.Butterfly
	Bins      scalar.Bins

	k symbolic.Int
}

// vectorRoot is a vector of real parts and one of imaginary parts, in a table that begins at Base.
type vectorRoot struct {
	Name         string
	Base, Re, Im vec.Pointer
}

// fftPieces covers a count of points. Each vector of them has the named roots, from an offset in the table on.
func fftPieces(count, offset int, names ...string) []fftPiece {
	whole := fftPiece{Rounds: count / fftLanes}
	round := whole.Loops.Count("k", whole.Rounds)
	whole.k = round.Times(fftLanes)
	pieces, rounds := []fftPiece{whole}, []symbolic.Int{round, symbolic.Const(whole.Rounds)}
	if count%fftLanes != 0 {
		pieces = append(pieces, fftPiece{Rounds: 1, k: symbolic.Const(count - fftLanes)})
	}
	for i := range pieces {
		for j, name := range names {
			base := vec.Fixed("roots", offset)
			re := base.Add(rounds[i].Times(len(names)).Plus(j).Times(2 * fftLanes))
			pieces[i].Roots = append(pieces[i].Roots, vectorRoot{name, base, re, re.Add(symbolic.Const(fftLanes))})
		}
	}
	return pieces
}

// rootVectors is the table for fftPieces: root k*step for each point k and each of some steps.
func rootVectors(roots []complex128, count int, steps ...int) (table []float64) {
	for first := 0; first < count; first += fftLanes {
		for _, step := range steps {
			var parts [2 * fftLanes]float64
			for lane := range fftLanes {
				root := roots[(min(first, count-fftLanes)+lane)*step]
				parts[lane], parts[fftLanes+lane] = real(root), imag(root)
			}
			table = append(table, parts[:]...)
		}
	}
	return table
}

func (r vectorRoot) turned(z scalar.Complex) scalar.Complex {
	return scalar.Complex{
		Re: fmt.Sprintf("smelt_vf_fms(%[2]s, %[3]s_im, %[1]s * %[3]s_re)", z.Re, z.Im, r.Name),
		Im: fmt.Sprintf("smelt_vf_fma(%[1]s, %[3]s_im, %[2]s * %[3]s_re)", z.Re, z.Im, r.Name),
	}
}

func (m machine) parseFFT(l *layers.Layer, plan *targets.Plan) error {
	if m.Lanes != fftLanes {
		return fmt.Errorf("it is for vectors of %d lanes", fftLanes)
	}
	_, params, err := PlanFFT(l, plan)
	plan.Params = func(c *targets.Call) any { return params(c) }
	return err
}

// PlanFFT is the parser of the FFT for four lanes, but returns the function that makes its Params.
func PlanFFT(l *layers.Layer, plan *targets.Plan) (scalar.FFT, func(*targets.Call) *FFT, error) {
	f, err := scalar.NewFFT(l, plan, scalar.Arithmetic{
		Number: "lanes_t", Times: "smelt_vf_times", TimesPlus: "smelt_vf_times_plus",
	}, fftLanes)
	if err == nil && f.Bins < fftLanes {
		err = fmt.Errorf("it has fewer than %d bins", fftLanes)
	}
	plan.Scratch = func(tensor.Shape) int { return tensor.Float32.Bytes(4*f.Points + 2*fftLanes) }
	plan.Pack = func() ([]targets.Packed, error) {
		more := rootVectors(f.Roots(f.Points), f.Each, 1, 2, 3)
		if f.Paired {
			more = append(more, rootVectors(f.Roots(f.Length), f.Halves(), 1)...)
		}
		return f.Pack(more), nil
	}
	return f, func(c *targets.Call) *FFT { return newFFT(c, f) }, err
}

func loadFloats(at vec.Pointer, stride int) string {
	if stride == 1 {
		return fmt.Sprintf("smelt_vf_load(%v)", at)
	}
	return fmt.Sprintf("smelt_vf_load_strided(%v, %d, SMELT_LANES)", at, stride)
}

func newFFT(c *targets.Call, f scalar.FFT) *FFT {
	p := &FFT{FFT: f}
	signal := p.Signals.Over(c.Y(), "i", -1, -2)
	p.Signal, p.Spectrum = vec.At(c.X(), signal), vec.At(c.Y(), signal)
	sample := func(at symbolic.Int, part, step int) string {
		x := vec.Along(c.X(), signal.With(-2, at).With(-1, symbolic.Const(part)), -2, nil)
		weight := vec.Along(c.In(1), vec.Index{at}, 0, nil)
		return loadFloats(x.At, x.Stride*step) + " * " + loadFloats(weight.At, weight.Stride*step)
	}
	p.Reading = f.First(func(distance int) scalar.Complex {
		switch at := vec.Variable("j").Plus(distance).Times(fftLanes); {
		case f.Paired:
			return scalar.Complex{Re: sample(at.Times(2), 0, 2), Im: sample(at.Times(2).Plus(1), 0, 2)}
		case f.HasImaginary:
			return scalar.Complex{Re: sample(at, 0, 1), Im: sample(at, 1, 1)}
		default:
			return scalar.Complex{Re: sample(at, 0, 1), Im: "smelt_vf_zero()"}
		}
	})
	p.Joins = fftPieces(f.Each, f.MoreRoots(), "w1", "w2", "w3")
	for i := range p.Joins {
		p.Joins[i].planJoin(f)
	}
	if p.Outputs = fftPieces(f.Bins, 0); f.Paired {
		p.Outputs = fftPieces(f.Halves(), f.MoreRoots()+2*(fftLanes-1)*symbolic.RoundUp(f.Each, fftLanes), "w")
	}
	for i := range p.Outputs {
		p.Outputs[i].planBins(f, c.Y(), signal)
	}
	return p
}

// joined spells the parts of point k once the lanes have been joined.
func joined(k symbolic.Int, spell func(vec.Pointer) string) scalar.Complex {
	return scalar.Complex{
		Re: spell(vec.Pointer{Name: "reals", Offset: k}), Im: spell(vec.Pointer{Name: "imaginaries", Offset: k}),
	}
}

// planJoin makes the last pass, whose vectors run along the points of one lane.
func (p *fftPiece) planJoin(f scalar.FFT) {
	var in []scalar.Complex
	for lane := range fftLanes {
		re := vec.Pointer{Name: "floats", Offset: p.k.Times(2 * fftLanes).Plus(lane)}
		im := re.Add(symbolic.Const(fftLanes))
		in = append(in, scalar.Complex{Re: loadFloats(re, 2*fftLanes), Im: loadFloats(im, 2*fftLanes)})
	}
	p.Butterfly = f.NewButterfly(in, func(i int) scalar.Complex {
		return joined(p.k.Plus(i*f.Each), func(at vec.Pointer) string { return fmt.Sprintf("*(lanes_t *)(%v)", at) })
	})
	for i, root := range p.Roots {
		p.Butterfly.Turns[i+1] = root.turned(scalar.Point(i + 1))
	}
}

func (p *fftPiece) planBins(f scalar.FFT, y targets.Operand, signal vec.Index) {
	k, mirrored := p.k, symbolic.Const(f.Points).Sub(p.k)
	p.Bins = scalar.Bins{
		FFT: f, Turned: vectorRoot{Name: "w"}.turned(scalar.Odd),
		A: joined(k, func(at vec.Pointer) string { return loadFloats(at, 1) }),
		B: joined(mirrored, func(at vec.Pointer) string { return loadFloats(at, -1) }),
		Store: func(mirror bool, part int, value string) string {
			bin, direction := k, 1
			if mirror {
				bin, direction = mirrored, -1
			}
			to := vec.Along(y, signal.With(-2, bin).With(-1, symbolic.Const(part)), -2, nil)
			if to.Stride*direction == 1 {
				return fmt.Sprintf("smelt_vf_store(%v, %s);", to.At, value)
			}
			return fmt.Sprintf("smelt_vf_store_strided(%v, %s, %d, SMELT_LANES);", to.At, value, to.Stride*direction)
		},
	}
}
