package layers

import (
	"fmt"

	"github.com/smelt/smelt/tensor"
)

// CurveFraction is the fractional bits of a Curve's knots.
const CurveFraction = 4

// Curve is a function of int16, as straight lines between knots of int32 that lie 2^Bits apart, from -32768 to 32768.
// The knots are its second input, and hold the zero point and the half that rounds. With u = x + 32768 and i = u >> Bits:
//
//	y = clamp((knots[i] + ((knots[i+1] - knots[i]) * (u - i << Bits) >> Bits)) >> CurveFraction)
//
// The product wraps at 32 bits.
type Curve struct {
	Bits int
	Range
}

func (Curve) Kind() string    { return "Curve" }
func (Curve) HonoursLengths() {}
func (Curve) Role() Role      { return Pointwise }

func (op Curve) String() string {
	return attributes(fmt.Sprint("bits=", op.Bits), when(!op.IsFull(), "clamp=[%d %d]", op.Min, op.Max))
}

// Knots counts them.
func (op Curve) Knots() int { return 1<<(16-op.Bits) + 1 }

func (op Curve) Infer(in []*Value) ([]Info, error) {
	err := checkCount(in, 2)
	if err == nil && (in[0].Type != tensor.Int16 || in[1].Type != tensor.Int32 || op.Bits < 1 || op.Bits > 15 ||
		!in[1].Shape.Equal(tensor.Shape{op.Knots()})) {
		err = fmt.Errorf("%s are not the knots of a curve over %s", in[1].Describe(), in[0].Describe())
	}
	if err != nil {
		return nil, err
	}
	return []Info{in[0].withType(op.Type)}, nil
}

func (Curve) Footprint(l *Layer) [][]Reach { return Lookup{}.Footprint(l) }

// At is the curve's value.
func (op Curve) At(knots []int, x int) int {
	u := x + 1<<15
	first, next := int32(knots[u>>op.Bits]), int32(knots[u>>op.Bits+1])
	fixed := first + (next-first)*int32(u&(1<<op.Bits-1))>>op.Bits
	return min(max(int(fixed>>CurveFraction), op.Min), op.Max)
}

func (op Curve) Eval(in, out []*tensor.Tensor) error {
	knots := in[1].Ints()
	for i, x := range in[0].Ints() {
		out[0].SetInt(i, int64(op.At(knots, x)))
	}
	return nil
}
