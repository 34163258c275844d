package ri5cy

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets/internal/gemm"
	"github.com/smelt/smelt/tensor"
)

// Each accumulator that a filter can give is tried, in the 32 bits that the core computes with.
func TestStaircasesAreExact(t *testing.T) {
	const trials = 300
	random, fitted := rand.New(rand.NewPCG(1, 2)), 0
	for range trials {
		to := layers.FullRange(tensor.Int8, random.IntN(256)-128)
		if random.IntN(2) == 0 {
			to.Min = to.Zero
		}
		r, err := layers.NewRequant([]float64{math.Exp2(1 - 14*random.Float64())}, to)
		if err != nil {
			t.Fatal(err)
		}
		r.Offsets = []int32{random.Int32N(2) * random.Int32()}
		f := gemm.Filter{
			Weights: []int{127, -128, random.IntN(256) - 128}, Bias: random.IntN(1<<17) - 1<<16,
			Multiplier: int(r.Multipliers[0]), Offset: int(r.Offsets[0]),
		}
		all, fractionBits := fitStaircases(&r, func(int) gemm.Filter { return f })
		if all == nil {
			continue
		}
		fitted++
		s, reach := all[0], 127*(255+max(f.Weights[2], -f.Weights[2]))
		for sum := f.Bias - reach; sum <= f.Bias+reach; sum++ {
			u := uint32(min(max(sum-s.low, 0), s.span))
			got := int8((u*uint32(s.whole) + u*uint32(s.fraction)>>fractionBits + uint32(s.offset)) >> resultShift)
			if want := r.Apply(int32(sum), 0); int64(got) != want {
				t.Fatalf("%v gives %d for %d, but %+v gives %d", r, want, sum, s, got)
			}
		}
	}
	if fitted < trials*9/10 {
		t.Errorf("only %d of %d scales have a staircase", fitted, trials)
	}
}
