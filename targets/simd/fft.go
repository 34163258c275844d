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

// vectorFFT is what vector_fft.c.tmpl sees. Each lane transforms every fourth point of one signal.
type vectorFFT struct {
	scalar.FFT
	Signals, Joins, Outputs vec.Nest
	Reading, Joining        scalar.Butterfly
	// JoinRoots and PairRoots are loaded before Joining and Writing.
	JoinRoots, PairRoots []vectorRoot
	Writing              scalar.Bins
}

// vectorRoot is a vector of roots, whose real and imaginary parts lie in rows of their own.
type vectorRoot struct {
	Name   string
	Re, Im vec.Pointer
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
	f, err := scalar.NewFFT(l, plan, scalar.Arithmetic{
		Number: "lanes_t", Times: "smelt_vf_times", TimesPlus: "smelt_vf_times_plus",
	}, fftLanes)
	if err != nil {
		return err
	}
	if !f.Paired && f.Bins < fftLanes {
		return fmt.Errorf("it has fewer than %d bins", fftLanes)
	}
	plan.Scratch = func(tensor.Shape) int { return tensor.Float32.Bytes(4*f.Points + 2*fftLanes) }
	plan.Pack = func() ([]targets.Packed, error) {
		var more []float64
		add := func(roots []complex128, step, count int) {
			rows := make([]float64, 2*count)
			for k := range count {
				rows[k], rows[count+k] = real(roots[k*step]), imag(roots[k*step])
			}
			more = append(more, rows...)
		}
		for lane := 1; lane < fftLanes; lane++ {
			add(f.Roots(f.Points), lane, f.Each)
		}
		if f.Paired {
			add(f.Roots(f.Length), 1, f.Halves())
		}
		return f.Pack(more), nil
	}
	plan.Params = func(c *targets.Call) any { return newVectorFFT(c, f) }
	return nil
}

func loadFloats(at vec.Pointer, stride int) string {
	if stride == 1 {
		return fmt.Sprintf("smelt_vf_load(%v)", at)
	}
	return fmt.Sprintf("smelt_vf_load_strided(%v, %d, SMELT_LANES)", at, stride)
}

func newVectorFFT(c *targets.Call, f scalar.FFT) *vectorFFT {
	p := &vectorFFT{FFT: f}
	signal := p.Signals.Over(c.Y(), "i", -1, -2)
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
	p.planJoin()
	p.planBins(c.Y(), signal)
	return p
}

func rootAt(name string, offset int, k symbolic.Int, count int) vectorRoot {
	return vectorRoot{name, vec.Fixed("roots", offset).Add(k), vec.Fixed("roots", offset+count).Add(k)}
}

// joined spells the parts of point k, and of those a stride further, once the lanes have been joined.
func joined(k symbolic.Int, spell func(vec.Pointer) string) scalar.Complex {
	return scalar.Complex{Re: spell(vec.Pointer{Name: "reals", Offset: k}), Im: spell(vec.Pointer{Name: "imaginaries", Offset: k})}
}

// planJoin makes the last pass, whose vectors run along the points of one lane.
func (p *vectorFFT) planJoin() {
	k := p.Joins.Pieces("k", vec.Zero, symbolic.Const(p.Each), fftLanes, p.Each)
	var in []scalar.Complex
	for lane := range fftLanes {
		at := vec.Pointer{Name: "floats", Offset: k.Times(2 * fftLanes).Plus(lane)}
		in = append(in, scalar.Complex{Re: loadFloats(at, 2*fftLanes), Im: loadFloats(at.Add(symbolic.Const(fftLanes)), 2*fftLanes)})
	}
	p.Joining = p.NewButterfly(in, func(i int) scalar.Complex {
		return joined(k.Plus(i*p.Each), func(at vec.Pointer) string { return fmt.Sprintf("*(lanes_t *)(%v)", at) })
	})
	for lane := 1; lane < fftLanes; lane++ {
		root := rootAt(fmt.Sprint("w", lane), p.MoreRoots()+(lane-1)*2*p.Each, k, p.Each)
		p.JoinRoots, p.Joining.Turns[lane] = append(p.JoinRoots, root), root.turned(scalar.Point(lane))
	}
}

func (p *vectorFFT) planBins(y targets.Operand, signal vec.Index) {
	count := p.Bins
	if p.Paired {
		count = p.Halves()
	}
	k := p.Outputs.Pieces("k", vec.Zero, symbolic.Const(count), fftLanes, count)
	mirrored := symbolic.Const(p.Points).Sub(k)
	root := rootAt("w", p.MoreRoots()+(fftLanes-1)*2*p.Each, k, count)
	p.PairRoots = []vectorRoot{root}
	p.Writing = scalar.Bins{
		FFT: p.FFT, Turned: root.turned(scalar.Odd),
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
