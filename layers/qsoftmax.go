package layers

import (
	"fmt"
	"math"

	"github.com/smelt/smelt/tensor"
)

// QSoftmax is softmax on bytes or int16, in integers alone. Along Axis, with p the power of max - x for each element x:
// Round(p * ((Multiplier << 31) / sum of p)), where the sum has 64 bits and the quotient fits 32.
type QSoftmax struct {
	Axis       int
	InputScale float64
	Multiplier int32
	Rounding
}

// NewQSoftmax returns the softmax between two scales.
func NewQSoftmax(axis int, inputScale, outputScale float64, to Range) (QSoftmax, error) {
	// Any multiplier below 2^31 keeps the quotient in 32 bits, since the sum is at least 2^30.
	fraction, exponent := math.Frexp(1 / outputScale)
	shift := 62 - exponent
	if !(inputScale > 0 && outputScale > 0) || shift < 40 || shift > 62 {
		return QSoftmax{}, fmt.Errorf("the scales %g and %g have no fixed-point form", inputScale, outputScale)
	}
	return QSoftmax{axis, inputScale, int32(math.Ldexp(fraction, 31)), Rounding{Range: to, Shift: shift}}, nil
}

func (QSoftmax) Kind() string    { return "QSoftmax" }
func (QSoftmax) HonoursLengths() {}

func (op QSoftmax) String() string {
	return attributes(fmt.Sprint("axis=", op.Axis), op.Rounding.String())
}

func (op QSoftmax) Infer(in []*Value) ([]Info, error) {
	if err := checkActivations(in...); err != nil {
		return nil, err
	}
	return []Info{in[0].withType(op.Type)}, checkAxis(in[0], op.Axis)
}

func (op QSoftmax) Footprint(l *Layer) [][]Reach {
	return [][]Reach{wholeAlong(l.Inputs[0].Rank(), op.Axis)}
}

// Powers is 2^30 * exp(-d * InputScale) for each distance d below the greatest element, as uint32.
// It ends with its first 0, which then stands for all greater distances too.
func (op QSoftmax) Powers() *tensor.Tensor {
	var powers []float64
	for d := 0; d < 256 && (d == 0 || powers[d-1] > 0); d++ {
		powers = append(powers, op.power(d))
	}
	return tensor.FromFloats(tensor.Uint32, tensor.Shape{len(powers)}, powers...)
}

// WidePowers replaces Powers for int16. It has 256 of those for the lower byte of a distance, and 256 for the upper. The
// power is four times the upper word of their product.
func (op QSoftmax) WidePowers() *tensor.Tensor {
	powers := tensor.New(tensor.Uint32, tensor.Shape{512})
	for i := range 512 {
		powers.SetFloat(i, op.power(i%256<<(i/256*8)))
	}
	return powers
}

func (op QSoftmax) power(distance int) float64 {
	return math.Round(math.Ldexp(math.Exp(-float64(distance)*op.InputScale), 30))
}

func (op QSoftmax) Eval(in, out []*tensor.Tensor) error {
	x, y := in[0].Ints(), out[0]
	if len(x) == 0 {
		return nil
	}
	powers := op.Powers().Ints()
	powerOf := func(distance int) int { return powers[min(distance, len(powers)-1)] }
	if in[0].Type == tensor.Int16 {
		powers = op.WidePowers().Ints()
		powerOf = func(distance int) int { return powers[distance&255] * powers[256+distance>>8] >> 32 << 2 }
	}
	view := tensor.Contiguous(y.Shape)
	length, stride := y.Shape[op.Axis], view.Strides[op.Axis]
	for _, index := range y.Shape.With(op.Axis, 1).Indices() {
		first, greatest, sum := view.At(index), math.MinInt, 0
		for i := range length {
			greatest = max(greatest, x[first+i*stride])
		}
		power := func(i int) int { return powerOf(greatest - x[first+i*stride]) }
		for i := range length {
			sum += power(i)
		}
		for i := range length {
			y.SetInt(first+i*stride, op.Round(int64(power(i)*(int(op.Multiplier)<<31/sum))))
		}
	}
	return nil
}
