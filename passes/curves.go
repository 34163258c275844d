package passes

import (
	"errors"
	"math"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

// curve interpolates x if it is an element-wise function of one tensor of int16, between the fewest knots that keep
// every result within 3/4 of a step of the real one. With the most knots, a step from the rounded one will do.
func (f *former) curve(x *layers.Value, to affine) (*layers.Value, error) {
	const mostBits, leastBits, inputs = 10, 6, 1 << 16
	fn := f.functionOf(x)
	if fn.source == nil || fn.source.Type != tensor.Int16 {
		return nil, errNoPattern
	}
	arguments := make([]float64, inputs)
	for i := range arguments {
		arguments[i] = float64(i + math.MinInt16)
	}
	reals := fn.at(arguments)
	reals = append(reals, 2*reals[inputs-1]-reals[inputs-2])
	for bits := mostBits; bits >= leastBits; bits-- {
		op := layers.Curve{Bits: bits, Range: to.Range}
		knots, fits := make([]int, op.Knots()), true
		for i := range knots {
			steps := knotOf(reals, i<<bits, 1<<bits)/to.scale + float64(to.Zero) + 0.5
			if fits = fits && !math.IsNaN(steps); fits {
				knots[i] = int(math.Round(math.Ldexp(min(max(steps, -1<<20), 1<<20), layers.CurveFraction)))
			}
		}
		for i := 0; fits && i < inputs; i++ {
			got := float64(op.At(knots, i+math.MinInt16))
			exact := min(max(reals[i]/to.scale+float64(to.Zero), float64(to.Min)), float64(to.Max))
			fits = math.Abs(got-exact) <= 0.75 || bits == leastBits && math.Abs(got-float64(to.quantize(reals[i]))) <= 1
		}
		if fits {
			f.absorb(fn)
			return f.One(op, fn.source, layers.NewLiteral(tensor.FromInts(tensor.Int32, tensor.Shape{len(knots)}, knots...))), nil
		}
	}
	return nil, errors.New("no table of a thousand knots follows it to within a step")
}

// knotOf moves a knot by half of what the lines on either side of it miss in their middles, which halves their error.
func knotOf(reals []float64, at, spacing int) float64 {
	knot := reals[at]
	for _, next := range []int{at - spacing, at + spacing} {
		if next >= 0 && next < len(reals) {
			knot += (reals[(at+next)/2] - (reals[at]+reals[next])/2) / 4
		}
	}
	return knot
}

// rectifier explains a PRelu of a quantised tensor as a term for each sign.
func (f *former) rectifier(v *layers.Value) (linear, bool) {
	in := operandsOf(v, layers.Select)
	if in == nil {
		return linear{}, false
	}
	test := operandsOf(in[0], layers.Less)
	if test == nil || test[0] != in[2] || !isNumber(f.Builder, test[1], 0) {
		return linear{}, false
	}
	for factor, slope := range eitherOrder(operandsOf(in[1], layers.Mul)) {
		if x, ok := dequantized(f.Builder, factor); ok && factor == in[2] && slope.IsConstant() {
			scale, most := layers.Scalar(tensor.Float64, x.scale), -float64(x.Value.Type.Min())
			below := term{x: f.Apply(layers.Min, x.Value, x.zeroPoint()), scale: f.Mul(f.Cast(slope, tensor.Float64), scale), most: most}
			above := term{x: f.Apply(layers.Max, x.Value, x.zeroPoint()), scale: scale, most: most}
			return linear{[]term{below, above}, f.Mul(f.Add(below.scale, scale), layers.Like(scale, -float64(x.Zero)))}, true
		}
	}
	return linear{}, false
}

// rescale gives int16 another scale.
func (f *former) rescale(x *layers.Value, to affine) (*layers.Value, error) {
	from, ok := dequantized(f.Builder, x)
	requant, err := layers.NewRequant([]float64{from.scale / to.scale}, to.Range)
	if !ok || err != nil {
		return f.linear(x, to)
	}
	return f.One(layers.QMul{Zeros: [2]int{from.Zero, 0}, Requant: requant}, from.Value, layers.Scalar(tensor.Int16, 1)), nil
}
