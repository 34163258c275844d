package layers

import (
	"math"
	"testing"

	"github.com/smelt/smelt/tensor"
)

func TestFixedPower(t *testing.T) {
	for u := int32(-1); u > -20<<16; u -= 7 {
		want := math.Exp2(14 + float64(u)/65536)
		if got := (QAttention{}).FixedPower(u); math.Abs(float64(got)-want) > 0.5+2.5e-4*want || got > 1<<14 {
			t.Fatalf("got %d for %d, want %g", got, u, want)
		}
	}
}

func TestReciprocalRoot(t *testing.T) {
	for v := uint64(1); v < 1<<62; v += v/37 + 1 {
		root, halvings := reciprocalRoot(v)
		if got := math.Ldexp(float64(root), -halvings); math.Abs(got*math.Sqrt(float64(v))-1) > 1e-7 {
			t.Fatalf("got %g for %d", got, v)
		}
	}
}

// Rows that are constant, that have one outlier, or that span all bytes are the ends of the fixed-point formats.
func TestQNormOfExtremeRows(t *testing.T) {
	for _, count := range []int{1, 2, 3, 64, 65, 1000, mostNormalized} {
		for _, pair := range [][2]int{{127, 127}, {-128, -128}, {126, 127}, {-128, 127}, {5, 4}} {
			for _, period := range []int{2, count} {
				x := tensor.New(tensor.Int8, tensor.Shape{count})
				for i := range count {
					x.SetInt(i, int64(pair[min(i%period, 1)]))
				}
				checkQNorm(t, x, true)
				checkQNorm(t, x, false)
			}
		}
	}
}

func checkQNorm(t *testing.T, x *tensor.Tensor, centered bool) {
	const scale, epsilon, gain, zero = 0.1, 1e-9, 20, 4
	var b Builder
	op := QNorm{Axes: []int{0}, Centered: centered, InputZero: zero, Range: FullRange(tensor.Int8, 0)}
	got := b.Data(b.QNorm(op, NewLiteral(x), scale, epsilon, Scalar(tensor.Float32, gain), Scalar(tensor.Float32, 0)))
	elements, center, variance := x.Floats(), 0.0, 0.0
	for _, v := range elements {
		center += v
	}
	if center /= float64(len(elements)); !centered {
		center = zero
	}
	for _, v := range elements {
		variance += (v - center) * (v - center) / float64(len(elements))
	}
	for i, v := range elements {
		want := min(max((v-center)/math.Sqrt(variance+epsilon/scale/scale)*gain, -128), 127)
		if math.Abs(got.Float(i)-want) > 0.7 {
			t.Fatalf("%v of %d from %v: got %g at %d, want %g", op, len(elements), elements[0], got.Float(i), i, want)
		}
	}
}
