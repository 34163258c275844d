package layers

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestModesRoundQuartersAndHalves(t *testing.T) {
	// These are -2.5, -1.5, -0.25, 0.375, 1.5, 1.75 and 2.5. TFLite makes 0.375 a half before it rounds that.
	sums := []int32{-20, -12, -2, 3, 12, 14, 20}
	for mode, want := range map[RoundingMode][]int64{
		Truncate: {-3, -2, -1, 0, 1, 1, 2},
		HalfUp:   {-2, -1, 0, 0, 2, 2, 3},
		HalfAway: {-3, -2, 0, 0, 2, 2, 3},
		HalfEven: {-2, -2, 0, 0, 2, 2, 2},
		TFLite:   {-3, -2, 0, 1, 2, 2, 3},
	} {
		eighth, err := NewRequant([]float64{0.125}, FullRange(tensor.Int8, 0))
		if err != nil {
			t.Fatal(err)
		}
		var got []int64
		for _, sum := range sums {
			got = append(got, mode.Of(QMul{Requant: eighth}).(QMul).Requant.Apply(sum, 0))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s gives %v, not %v", mode, got, want)
		}
	}
}

func TestScalesKeepTheirValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		r, err := NewRequant([]float64{math.Exp2(8 - 30*random.Float64()), math.Exp2(-30 * random.Float64())},
			FullRange(tensor.Int8, 0))
		if err != nil {
			t.Fatal(err)
		}
		for c, m := range r.Multipliers {
			s, want := r.Scale(c), math.Ldexp(float64(m), -r.Shift)
			if math.Ldexp(float64(s.Multiplier), s.Shift-31) != want || s != scaleOf(want) {
				t.Fatalf("%d / 2^%d becomes %+v", m, r.Shift, s)
			}
		}
	}
}
