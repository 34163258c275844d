package layers

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/tensor"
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

func TestChunksOfStepsGiveTheSameStates(t *testing.T) {
	var b Builder
	waves := func(shape ...int) *Value {
		data := tensor.New(tensor.Float32, shape)
		for i := range data.Size() {
			data.SetFloat(i, math.Sin(float64(i*i+len(shape))))
		}
		return NewLiteral(data)
	}
	program := func(op ScalarOp) Program { return b.Apply(op, waves(1)).Producer.Op.(Elementwise).Program }
	in := []*Value{waves(6, 1, 2), waves(12, 2), waves(12, 3), waves(2, 12), waves(1, 3), waves(1, 3)}
	for _, reverse := range []bool{false, true} {
		op := Recurrent{
			Cell: LSTM, Activations: []Program{program(Sigmoid), program(Tanh), program(Tanh)}, Reverse: reverse, AllSteps: true,
		}
		want := op.DecomposeAhead(&b, in)
		for i, got := range op.DecomposeInChunks(&b, in, 3) {
			if !slices.Equal(b.Data(got).Floats(), b.Data(want[i]).Floats()) || !got.Shape.Equal(want[i].Shape) {
				t.Errorf("output %d is %v, not %v", i, b.Data(got).Floats(), b.Data(want[i]).Floats())
			}
		}
	}
}
