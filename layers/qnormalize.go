package layers

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"

	"github.com/smelt/smelt/tensor"
)

// mostNormalized bounds the elements of a QNorm's row, so that the sum of their squares fits 32 bits.
const mostNormalized = 1 << 16

// QNorm is LayerNorm or RMSNorm on int8, in integers alone. Its inputs are x, and gains and biases of int32 that
// broadcast to it. Statistics gives a factor and an offset for each row from its exact sums, and then, in 32 bits:
//
//	y = clamp((((x * factor + offset) * gain >> 32) + bias) >> Shift)
//
// The first sum wraps, and is the normalised element with Fraction bits. The biases hold the zero point and the half
// that rounds.
type QNorm struct {
	// Axes are those of a row, in rising order. They have Count elements, whatever the data.
	Axes  []int
	Count int
	// Centered takes the row's mean off, as LayerNorm does. Otherwise InputZero is taken off.
	Centered  bool
	InputZero int
	// Epsilon and Least are in the units of (Count^2 * variance) << Headroom. The second keeps factors in 32 bits.
	Epsilon, Least     uint64
	Headroom, Fraction int
	// Root is Count * 2^(Fraction + Headroom/2), as Mantissa * 2^Exponent.
	Mantissa uint32
	Exponent int
	Range
	Shift int
}

// QNorm normalises int8 of a scale and a zero point. Gain and bias are constant floats, in steps of the result.
func (b *Builder) QNorm(op QNorm, x *Value, scale, epsilon float64, gain, bias *Value) *Value {
	op.Count = tensor.Permute(x.Shape, op.Axes).Size()
	count, countBits := float64(op.Count), bits.Len(uint(max(op.Count, 1)-1))
	// No normalised element exceeds the root of the count, and no variance 2^16.
	op.Fraction, op.Headroom = 30-(countBits+1)/2, 38-2*countBits
	scaled := math.Ldexp(count*count*epsilon/(scale*scale), op.Headroom)
	if op.Count == 0 || op.Count > mostNormalized || !(scaled >= 0 && scaled < 1<<61) {
		b.Failf("its rows or its epsilon have no fixed-point form")
	}
	op.Epsilon, op.Least = uint64(math.Round(scaled)), uint64(max(op.Count-1, 1))<<op.Headroom
	op.Mantissa, op.Exponent = uint32(op.Count)<<(31-countBits), op.Fraction+op.Headroom/2-31+countBits

	gain, bias = b.Cast(gain, tensor.Float64), b.Cast(bias, tensor.Float64)
	bias = b.Add(bias, Like(bias, float64(op.Zero)+0.5))
	largest := func(v *Value) (most float64) {
		for _, element := range b.Data(v).Floats() {
			most = max(most, math.Abs(element))
		}
		return most
	}
	// Gains must fit 31 bits, and so must a bias plus a product.
	_, whole := math.Frexp(max(math.Ldexp(largest(gain), 32-op.Fraction), largest(bias), 256))
	if op.Shift = 30 - whole; op.Shift < 8 || !(largest(gain)+largest(bias) < math.MaxFloat32) {
		b.Failf("its scale or its bias is too large in fixed point")
	}
	fixed := func(v *Value, shift int) *Value {
		return NewLiteral(b.Data(b.Cast(b.Apply(Round, b.Mul(v, Like(v, math.Ldexp(1, shift)))), tensor.Int32)))
	}
	return b.One(op, x, fixed(gain, op.Shift+32-op.Fraction), fixed(bias, op.Shift))
}

func (QNorm) Kind() string    { return "QNorm" }
func (QNorm) HonoursLengths() {}

func (op QNorm) String() string {
	return attributes(fmt.Sprint("axes=", op.Axes), when(!op.Centered, "rms input-zero=%d", op.InputZero),
		Rounding{Range: op.Range, Shift: op.Shift}.String())
}

func (op QNorm) Infer(in []*Value) ([]Info, error) {
	if err := checkCount(in, 3); err != nil {
		return nil, err
	}
	x := in[0]
	if x.Type != tensor.Int8 || in[1].Type != tensor.Int32 {
		return nil, errors.New("an integer normalisation takes int8, with parameters of int32")
	}
	if err := cmp.Or(checkSameType(in[1:]...), Normalization{Axes: op.Axes}.checkShapes(in)); err != nil {
		return nil, err
	}
	for _, axis := range op.Axes {
		if x.Length(axis) != nil {
			return nil, errors.New("the length of its rows depends on the data")
		}
	}
	return []Info{x.withType(op.Type)}, nil
}

// Footprint implements Local.
func (op QNorm) Footprint(l *Layer) [][]Reach { return Normalization{Axes: op.Axes}.Footprint(l) }

// Statistics turns the sum of a row's elements, and that of their squares, into its factor and offset.
func (op QNorm) Statistics(sum, squares int64) (factor, offset int32) {
	count, center := int64(op.Count), sum
	if !op.Centered {
		center = count * int64(op.InputZero)
	}
	spread := uint64(count*squares - center*(2*sum-center))
	root, halvings := reciprocalRoot(max(spread<<op.Headroom+op.Epsilon, op.Least))
	factor = int32(uint64(root) * uint64(op.Mantissa) >> (halvings - op.Exponent))
	mean := (center+128*count)<<15/count - 128<<15
	return factor, int32(-mean * int64(factor) >> 15)
}

// reciprocalRoot gives 1 / sqrt(v) as root / 2^halvings, within 1e-7, by three of Newton's steps from a straight line.
func reciprocalRoot(v uint64) (root uint32, halvings int) {
	pairs := bits.LeadingZeros64(v) / 2
	high := func(a, b uint32) uint32 { return uint32(uint64(a) * uint64(b) >> 32) }
	m := uint32(v << (2 * pairs) >> 32)
	root = 0x88000000 - high(m, 0x4d000000)
	for range 3 {
		root = high(root, 3<<28-high(high(root, root), m)) << 3
	}
	return root, 62 - pairs
}

func (op QNorm) Eval(in, out []*tensor.Tensor) error {
	y, x := out[0], in[0].Ints()
	if len(x) == 0 {
		return nil
	}
	gains, biases := stretched(in[1], y.Shape), stretched(in[2], y.Shape)
	view, rows := tensor.Contiguous(y.Shape), y.Shape
	for _, axis := range op.Axes {
		rows = rows.With(axis, 1)
	}
	row := tensor.View{Shape: tensor.Permute(y.Shape, op.Axes), Strides: tensor.Permute(view.Strides, op.Axes)}
	var places []int
	for _, index := range row.Shape.Indices() {
		places = append(places, row.At(index))
	}
	for _, index := range rows.Indices() {
		first, sum, squares := view.At(index), 0, 0
		for _, at := range places {
			sum, squares = sum+x[first+at], squares+x[first+at]*x[first+at]
		}
		factor, offset := op.Statistics(int64(sum), int64(squares))
		for _, at := range places {
			at += first
			steps := (int64(int32(x[at])*factor+offset)*int64(gains[at])>>32 + int64(biases[at])) >> op.Shift
			y.SetInt(at, min(max(steps, int64(op.Min)), int64(op.Max)))
		}
	}
	return nil
}
