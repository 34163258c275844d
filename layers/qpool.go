package layers

import (
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/tensor"
)

// QAveragePool sums the bytes or int16 under a window, each less InputZero, and requantises the sum.
type QAveragePool struct {
	Averaging
	InputZero int
	// Requant has a multiplier, which also divides, for each of Averaging.Divisors.
	Requant Requant
}

func (QAveragePool) Kind() string { return "QAveragePool" }

func (op QAveragePool) String() string {
	return attributes(op.Averaging.String(), fmt.Sprint("input-zero=", op.InputZero), op.Requant.String())
}

func (op QAveragePool) Infer(in []*Value) ([]Info, error) {
	if err := checkActivations(in...); err != nil {
		return nil, err
	}
	out, err := op.infer(in, op.Requant.Type)
	if err == nil && len(op.Divisors(in[0].Shape, out[0].Shape)) != len(op.Requant.Multipliers) {
		err = errors.New("an integer average pool needs a multiplier for each divisor")
	}
	return out, err
}

func (op QAveragePool) Eval(in, out []*tensor.Tensor) error {
	x, y := in[0], out[0]
	divisors := op.Divisors(x.Shape, y.Shape)
	divides := op.Requant.mode == TFLite && op.KeepsScale(x.Shape, y.Shape)
	op.slide(x, y, func(position int, at []int, window []tensor.Scalar) {
		var sum int32
		for _, element := range window {
			sum += int32(element.Int()) - int32(op.InputZero)
		}
		if divisor := op.divisor(x.Shape[2:], at); divides {
			y.SetInt(position, op.divided(sum, divisor))
		} else {
			y.SetInt(position, op.Requant.Apply(sum, slices.Index(divisors, divisor)))
		}
	})
	return nil
}
