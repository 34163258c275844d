package layers

import (
	"math"
	"testing"
)

func TestFixedFunctionsKeepTheirStatedError(t *testing.T) {
	for sum := int64(-100_000); sum <= 100_000; sum++ {
		x := math.Ldexp(float64(sum), -SumBits)
		tanh, sigmoid := math.Ldexp(float64(fixedTanh(sum)), -GateBits), math.Ldexp(float64(fixedSigmoid(sum)), -GateBits)
		if math.Abs(tanh-math.Tanh(x)) > 1.5e-4 || math.Abs(sigmoid-1/(1+math.Exp(-x))) > 1.5e-4 {
			t.Fatalf("at %g, tanh is %g and sigmoid %g", x, tanh, sigmoid)
		}
	}
}
