package cortexm

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/simd"
	"github.com/smelt/smelt/tensor"
)

// heliumFFT is the vector layer's FFT, with routines for the loops of radix 4. GCC spills their vectors.
type heliumFFT struct {
	*simd.FFT
	scheduler
	thumb
	// ReadsByRoutine and WritesByRoutine say that the signal and the bins lie as those routines need.
	ReadsByRoutine, WritesByRoutine bool
}

func parseHeliumFFT(l *layers.Layer, plan *targets.Plan) error {
	f, params, err := simd.PlanFFT(l, plan)
	if err != nil {
		return err
	}
	window, pack := l.Inputs[1], plan.Pack
	packsWindow := f.Paired && f.Each/f.Firsts() == 4 && window.IsConstant()
	if packsWindow {
		plan.Pack = func() ([]targets.Packed, error) {
			weights, err := window.Evaluate()
			if err != nil {
				return nil, err
			}
			// For each butterfly, input and part, a vector.
			inOrder := tensor.View{Shape: tensor.Shape{f.Firsts(), 4, 2, 4}, Strides: []int{8, 8 * f.Firsts(), 1, 2}}
			packed, err := pack()
			return append(packed, targets.Packed{Name: "window", Data: weights.Select(inOrder)}), err
		}
	}
	plan.Params = func(c *targets.Call) any {
		p, x, y := heliumFFT{FFT: params(c), scheduler: schedulerFrom(1)}, c.X(), c.Y()
		p.ReadsByRoutine = packsWindow && x.Stride(-2) == 1
		p.WritesByRoutine = f.Paired && (f.Power && y.Stride(-2) == 1 || !f.Power && y.Stride(-2) == 2 && y.Stride(-1) == 1)
		return p
	}
	return nil
}

// heliumButterflies is the plan of a routine of radix 4. The template Loader defines a part of one of its inputs.
type heliumButterflies struct {
	heliumFFT
	Loader string
	// Span, Blocks and Skip are those of a pass; Skip is the bytes from the end of one block's first span to the next.
	Span, Blocks, Skip int
	// Pointers lead through the inputs, and Outputs has the address of each result's parts.
	Pointers registers
	Outputs  [4]struct{ Re, Im string }
}

// heliumPoint is a Part of input N. Its floats in a table begin at the offset Roots, and pass through Scalars.
type heliumPoint struct {
	N, Roots int
	IsReal   bool
	Pointer  string
	Scalars  registers
}

// Offset is that of a float or a vector of the point in its table.
func (p heliumPoint) Offset(bytes int) int { return p.Roots + bytes }

// Lane is the offset of the point's real part in the lanes' transforms, and LaneIm that of its imaginary part.
func (p heliumPoint) Lane() int   { return 4 * p.N }
func (p heliumPoint) LaneIm() int { return 4*p.N + vectorBytes }

// Point returns what the Loader sees.
func (b heliumButterflies) Point(n int, part string) heliumPoint {
	roots := map[string]int{"fft sample": 32 * n, "fft point": 12 * (n - 1), "fft lane": 32 * (n - 1)}[b.Loader]
	return heliumPoint{n, roots, part == "re", b.Pointers[n], consecutive("r", 7+3*(n/3), 3)}
}

func (p heliumFFT) butterflies(loader string, pointers registers, output func(n int) (re, im string)) heliumButterflies {
	b := heliumButterflies{heliumFFT: p, Loader: loader, Pointers: pointers}
	for n := range b.Outputs {
		b.Outputs[n].Re, b.Outputs[n].Im = output(n)
	}
	if p.Inverse {
		slices.Reverse(b.Outputs[1:])
	}
	return b
}

// Distance is the bytes from the first input of a butterfly to input n.
func (b heliumButterflies) Distance(n int) int { return 2 * vectorBytes * b.Span * n }

// FirstPass is the plan of helium_fft_first.S.tmpl.
func (p heliumFFT) FirstPass() heliumButterflies {
	b := p.butterflies("fft sample", registers{"r0", "r4", "r5", "r6"}, func(n int) (re, im string) {
		return address("r7", 32*n), address("r7", 32*n+vectorBytes)
	})
	b.scheduler, b.Span = schedulerFrom(2), p.Firsts()
	return b
}

// LaterPass is the plan of helium_fft_pass.S.tmpl.
func (p heliumFFT) LaterPass(span int) heliumButterflies {
	pointers := registers{"r0", "r2", "r3", "r4"}
	b := p.butterflies("fft point", pointers, func(n int) (re, im string) {
		return "[" + pointers[n] + "], #32", address(pointers[n], -vectorBytes)
	})
	b.scheduler, b.Span, b.Blocks = schedulerFrom(0), span, p.Each/span/4
	b.Skip = b.Distance(3)
	return b
}

// LastPass is the plan of helium_fft_join.S.tmpl.
func (p heliumFFT) LastPass() heliumButterflies {
	reals := consecutive("r", 2, 4)
	return p.butterflies("fft lane", reals, func(n int) (re, im string) {
		return "[" + reals[n] + "], #16", "[" + register("r", 6+n) + "], #16"
	})
}

// Quarter is the bytes from the real parts of the joined points to those of a quarter, or to its imaginary parts.
func (p heliumFFT) Quarter(n int, imaginary bool) int {
	if imaginary {
		return 4 * (n*p.Each + p.Points + 4)
	}
	return 4 * n * p.Each
}

// BinBytes is the size of so many bins.
func (p heliumFFT) BinBytes(count int) int {
	if p.Power {
		return 4 * count
	}
	return 8 * count
}
