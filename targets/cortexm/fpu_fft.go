package cortexm

import (
	"cmp"
	"errors"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

const (
	complexBytes = 8
	// fpuReach is the greatest offset of a VLDR, to either side.
	fpuReach = 1020
)

// fpuFFT is the plan of fpu_fft.c.tmpl: a decimation in time of a real signal, with two samples to a point. The first
// pass also applies the window, and the last also separates the bins. The transforms that it joins are interleaved in
// the scratch, so that it reads each butterfly's points in a row.
type fpuFFT struct {
	scalar.FFT
	first, last int
	middle      []int

	// The rest is that of a box. The pitch of the bins is in bytes.
	Signals          targets.Loops
	Signal, Spectrum string
	binPitch         int
}

func parseFPUFFT(l *layers.Layer, plan *targets.Plan) error {
	const leastPoints = 16
	shared, err := scalar.NewFFT(l, plan, scalar.Arithmetic{}, 1)
	if err := cmp.Or(err, targets.RequireConstants(l.Inputs[1])); err != nil {
		return err
	} else if !shared.Paired || shared.Points%2 != 0 || shared.Points < leastPoints {
		return errors.New("its signal is short or complex, or its length is no multiple of 4")
	}
	f, rank := newFPUFFT(shared), l.Inputs[0].Rank()
	samplesLast := tensor.RowMajor(rank)
	slices.Reverse(samplesLast[rank-2:])
	plan.In[0] = targets.Layout{Order: samplesLast, Need: targets.Innermost}
	if !f.Power {
		plan.Out[0] = targets.Layout{Order: tensor.RowMajor(rank), Need: targets.Innermost}
	}
	plan.Scratch = func(tensor.Shape) int { return complexBytes * f.Points }
	plan.Pack = func() ([]targets.Packed, error) {
		window, err := l.Inputs[1].Evaluate()
		if err != nil {
			return nil, err
		}
		return f.pack(window.Floats()), nil
	}
	plan.Params = func(call *targets.Call) any {
		p, y := f, call.Y()
		p.Signals, p.binPitch = y.Loops("i").Except(-1, -2), 4*y.Stride(-2)
		p.Signal, p.Spectrum = pointer(call.X(), p.Signals.Index), pointer(y, p.Signals.Index)
		return p
	}
	return nil
}

func newFPUFFT(shared scalar.FFT) fpuFFT {
	f := fpuFFT{FFT: shared, last: 4 >> (shared.Points / 2 % 2)}
	radices := []int{10, 8, 6, 5, 4, 3, 2}
	if f.Points/10*complexBytes > fpuReach { // Ten pointers would be too many.
		radices = radices[1:]
	}
	for rest := f.Points / f.last; rest > 1; {
		radix := radices[slices.IndexFunc(radices, func(radix int) bool { return rest%radix == 0 })]
		if f.first == 0 {
			f.first, radices = radix, slices.DeleteFunc(radices, func(radix int) bool { return radix == 10 })
		} else {
			if rest == 16 {
				radix = 4
			}
			f.middle = append(f.middle, radix)
		}
		rest /= radix
	}
	return f
}

func (f fpuFFT) firsts() int   { return f.Points / f.first }
func (f fpuFFT) lastSpan() int { return f.Points / f.last }

// pack makes "window" and "places" for the first pass, and "roots" for the others, each in the order of its use. The
// window has the half by which the last pass would scale.
func (f fpuFFT) pack(window []float64) []targets.Packed {
	var weights, roots []float64
	var places []int
	for j := range f.firsts() {
		for i := range f.first {
			at := 2 * (j + i*f.firsts())
			weights = append(weights, window[at]/2, window[at+1]/2)
		}
		place, size, digits := j%f.last, f.Points, j/f.last
		for _, radix := range slices.Backward(f.middle) {
			size /= radix
			place, digits = place+digits%radix*size, digits/radix
		}
		places = append(places, place)
	}
	add := func(root complex128) { roots = append(roots, real(root), imag(root)) }
	all, span := f.Roots(f.Length), f.first
	for _, radix := range f.middle {
		for k := range span {
			for i := 1; i < radix; i++ {
				add(all[i*k*f.Length/(span*radix)])
			}
		}
		span *= radix
	}
	for k := range span/2 + 1 {
		for i := 1; i < f.last; i++ {
			add(all[2*i*k])
		}
		for i := range f.last / 2 {
			add(all[k+i*span])
		}
	}
	return []targets.Packed{
		{Name: "window", Data: tensor.FromFloats(tensor.Float32, tensor.Shape{len(weights)}, weights...)},
		{Name: "places", Data: tensor.FromInts(tensor.Uint16, tensor.Shape{len(places)}, places...)},
		{Name: "roots", Data: tensor.FromFloats(tensor.Float32, tensor.Shape{len(roots)}, roots...)},
	}
}

// fftPointer is a Register that starts at an Offset from another, and moves by Step in each round.
type fftPointer struct {
	Register, From string
	Offset, Step   int
}

// fftRoutine is the plan of a pass.
type fftRoutine struct {
	thumb
	*fpuBlock
	// Pointers are r4 and those after it.
	Pointers      []fftPointer
	Radix, Rounds int
	// Roots is the offset of the pass's in their table. Those of a middle pass are loaded into Turns, for each of Span
	// positions in its Blocks. The pointers then Skip to the next block, or Rewind to the next position.
	Roots                      int
	Turns                      registers
	Span, Blocks, Skip, Rewind int
}

// reach returns the address of a point's first part, at an offset from a register, and that of its second. It adds a
// pointer if none is near.
func (r *fftRoutine) reach(from string, step, offset int) (re, im string) {
	isNear := func(p fftPointer) bool {
		return p.From == from && p.Step == step && offset >= p.Offset-fpuReach && offset < p.Offset+fpuReach
	}
	if !slices.ContainsFunc(r.Pointers, isNear) {
		// Points are first asked for in ascending order.
		r.Pointers = append(r.Pointers, fftPointer{register("r", 4+len(r.Pointers)), from, offset + fpuReach, step})
	}
	p := r.Pointers[slices.IndexFunc(r.Pointers, isNear)]
	return address(p.Register, offset-p.Offset), address(p.Register, offset-p.Offset+4)
}

// spread gives the addresses of some points that lie a pitch apart.
func (r *fftRoutine) spread(from string, step, first, pitch, count int) (addresses [][2]string) {
	for i := range count {
		re, im := r.reach(from, step, first+i*pitch)
		addresses = append(addresses, [2]string{re, im})
	}
	return addresses
}

// inRow gives the addresses of some points after a register.
func inRow(base string, pitch, count int) (addresses [][2]string) {
	for i := range count {
		addresses = append(addresses, [2]string{address(base, i*pitch), address(base, i*pitch+4)})
	}
	return addresses
}

func (r *fftRoutine) loadPoints(addresses [][2]string) (points []fpuComplex) {
	for _, address := range addresses {
		points = append(points, fpuComplex{r.load(address[0]), r.load(address[1])})
	}
	return points
}

func (r *fftRoutine) storePoint(z fpuComplex, address [2]string) {
	r.store(z.re, address[0])
	r.store(z.im, address[1])
}

// FirstPass is the plan of fpu_fft_first.S.tmpl.
func (f fpuFFT) FirstPass() *fftRoutine {
	r := &fftRoutine{fpuBlock: &fpuBlock{}, Radix: f.first, Rounds: f.firsts()}
	samples := r.spread("r0", complexBytes, 0, complexBytes*f.firsts(), f.first)
	window, results := inRow("r1", complexBytes, f.first), inRow("r0", complexBytes*f.last, f.first)
	r.transform(f.Roots(f.first), func(which []int) []fpuComplex {
		points, weights := r.loadPoints(tensor.Permute(samples, which)), r.loadPoints(tensor.Permute(window, which))
		for i, z := range points {
			points[i] = fpuComplex{r.multiply(z.re, weights[i].re), r.multiply(z.im, weights[i].im)}
		}
		return points
	}, func(k int, z fpuComplex) { r.storePoint(z, results[k]) })
	return r
}

// MiddlePasses are plans of fpu_fft_pass.S.tmpl.
func (f fpuFFT) MiddlePasses() (passes []*fftRoutine) {
	span, roots := f.first, 0
	for _, radix := range f.middle {
		r := &fftRoutine{fpuBlock: &fpuBlock{}, Radix: radix, Rounds: f.last, Roots: roots, Span: span}
		pitch := complexBytes * f.last
		r.Blocks, r.Skip, r.Rewind = f.lastSpan()/span/radix, pitch*(span*radix-1), pitch-complexBytes*f.Points
		var turns []fpuValue
		turns, r.Turns = r.pin(2 * (radix - 1))
		places := r.spread("r0", complexBytes, 0, pitch*span, radix)
		r.transform(f.Roots(radix), func(which []int) []fpuComplex {
			points := r.loadPoints(tensor.Permute(places, which))
			for at, i := range which {
				if i > 0 {
					points[at] = r.product(points[at], fpuComplex{turns[2*i-2], turns[2*i-1]})
				}
			}
			return points
		}, func(k int, z fpuComplex) { r.storePoint(z, places[k]) })
		passes, roots, span = append(passes, r), roots+span*len(turns), span*radix
	}
	return passes
}

// LastPass is the plan of fpu_fft_last.S.tmpl. A round has the butterflies k and span - k, whose roots are conjugates
// but for a quarter turn that only shifts the second's results by one.
func (f fpuFFT) LastPass() *fftRoutine {
	span, radix := f.lastSpan(), f.last
	r := &fftRoutine{fpuBlock: &fpuBlock{}, Radix: radix, Rounds: span/2 + 1, Skip: complexBytes * radix * (span - 1)}
	for at, size := 0, f.first; at < len(f.middle); at, size = at+1, size*f.middle[at] {
		r.Roots += 2 * size * (f.middle[at] - 1)
	}
	rising := r.spread("r2", f.binPitch, 0, span*f.binPitch, radix)
	falling := r.spread("r2", -f.binPitch, span*f.binPitch, span*f.binPitch, radix)
	table := inRow("r1", complexBytes, radix-1+radix/2)
	near, far := r.loadPoints(inRow("r0", complexBytes, radix)), r.loadPoints(inRow("r3", complexBytes, radix))
	for i, root := range r.loadPoints(table[:radix-1]) {
		near[i+1], far[i+1] = r.product(near[i+1], root), r.product(far[i+1], root.conjugate())
	}
	for _, points := range [][]fpuComplex{near, far} {
		r.shortTransform(f.Roots(radix), slices.Clone(points), func(k int, z fpuComplex) { points[k] = z })
	}
	for first, root := range r.loadPoints(table[radix-1:]) {
		for i := first; i < radix; i, root = i+radix/2, r.turn(root, f.Roots(4)[1]) {
			even, odd := r.butterfly(near[i], far[(radix-i)%radix].conjugate())
			bin, mirror := r.butterfly(even, r.product(r.turn(odd, -1i), root))
			f.storeBins(r, [2]fpuComplex{bin, mirror.conjugate()}, [2][2]string{rising[i], falling[radix-1-i]})
		}
	}
	return r
}

func (f fpuFFT) storeBins(r *fftRoutine, bins [2]fpuComplex, addresses [2][2]string) {
	for i, z := range bins {
		if f.Power {
			bins[i] = fpuComplex{r.multiply(z.re, z.re), r.multiply(z.im, z.im)}
		} else {
			r.storePoint(z, addresses[i])
		}
	}
	if f.Power {
		first, second := r.add(bins[0].re, bins[0].im), r.add(bins[1].re, bins[1].im)
		r.store(first, addresses[0][0])
		r.store(second, addresses[1][0])
	}
}
