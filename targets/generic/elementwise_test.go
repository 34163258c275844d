package generic_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

var (
	unaryOps = []layers.ScalarOp{
		layers.Neg, layers.Abs, layers.Not, layers.Floor, layers.Ceil, layers.Round, layers.Sqrt, layers.Exp,
		layers.Expm1, layers.Log, layers.Log1p, layers.Sigmoid, layers.Erf, layers.Sin, layers.Cos, layers.Tan,
		layers.Asin, layers.Acos, layers.Atan, layers.Sinh, layers.Cosh, layers.Tanh, layers.Asinh, layers.Acosh,
		layers.Atanh,
	}
	binaryOps = []layers.ScalarOp{
		layers.Add, layers.Sub, layers.Mul, layers.Div, layers.Rem, layers.Pow, layers.Min, layers.Max, layers.And,
		layers.Or, layers.Xor, layers.ShiftLeft, layers.ShiftRight, layers.Equal, layers.Less, layers.LessEqual,
	}
)

// specials are the values of a type on which C is undefined, or easily differs from Go.
func specials(t tensor.Type) []tensor.Scalar {
	var values []tensor.Scalar
	if t.IsFloat() {
		for _, v := range []float64{0, 0.3, 0.5, 1, 1.5, 2, 2.5, 7, 200, t.MaxFinite(), math.Inf(1), math.NaN()} {
			values = append(values, tensor.FloatScalar(t, v), tensor.FloatScalar(t, -v))
		}
		return append(values, tensor.Scalar{Type: t, Bits: 1})
	}
	bits, least := int64(t.Bits()), t.Min()
	for _, v := range []int64{0, 1, -1, 2, -2, 3, -7, bits - 1, bits, 32, 64, 100, least, least + 1, int64(t.Max())} {
		values = append(values, tensor.IntScalar(t, v))
	}
	return values
}

func vector(values []tensor.Scalar) *tensor.Tensor {
	data := tensor.New(values[0].Type, tensor.Shape{len(values)})
	for i, v := range values {
		data.Set(i, v)
	}
	return data
}

// takes reports whether a step is defined on a type.
func takes(op layers.ScalarOp, t tensor.Type, operands int) bool {
	var b layers.Builder
	return layers.Try(func() { b.Apply(op, slices.Repeat([]*layers.Value{layers.Scalar(t, 1)}, operands)...) }) == nil
}

// checkWhole runs each generator once, and computes all of its output.
func checkWhole(t *testing.T, generators []kerneltest.Generator, exact bool) {
	t.Helper()
	t.Parallel()
	next := -1
	kerneltest.Suite{
		Target: "generic", Cases: len(generators), Kernels: []string{"generic/elementwise"}, Whole: true, Exact: exact,
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			next++
			return generators[next%len(generators)](g)
		},
	}.Run(t)
}

func TestEveryStepOnEveryType(t *testing.T) {
	var generators []kerneltest.Generator
	common := []tensor.Type{tensor.Float32, tensor.Int8, tensor.Int32, tensor.Int64, tensor.Bool}
	for i, element := range tensor.Types() {
		values := vector(specials(element))
		for k, op := range slices.Concat(unaryOps, binaryOps) {
			// The quick run takes a sample of the steps on the other types.
			if !slices.Contains(common, element) && (i+k)%7 != 0 && !testenv.Full() {
				continue
			}
			if takes(op, element, 1) {
				generators = append(generators, func(g *kerneltest.Gen) []*layers.Value {
					return []*layers.Value{g.Apply(op, g.Feed(values))}
				})
			} else if takes(op, element, 2) {
				generators = append(generators, func(g *kerneltest.Gen) []*layers.Value {
					return []*layers.Value{g.Apply(op, g.Reshape(g.Feed(values), values.Size(), 1), g.Feed(values))}
				})
			}
		}
	}
	checkWhole(t, generators, false)
}

// nearTies has, for each finite value of a narrow float type, that value and those about the tie with the next one.
func nearTies(narrow, wide tensor.Type) []tensor.Scalar {
	values := specials(wide)
	for bits := range uint64(1) << narrow.Bits() {
		v, next := tensor.Scalar{Type: narrow, Bits: bits}.Float(), tensor.Scalar{Type: narrow, Bits: bits + 1}.Float()
		if math.Abs(v) == narrow.MaxFinite() {
			next = 2*v - tensor.Scalar{Type: narrow, Bits: bits - 1}.Float()
		}
		tie := tensor.FloatScalar(wide, (v+next)/2)
		values = append(values, tensor.FloatScalar(wide, v), tie,
			tensor.Scalar{Type: wide, Bits: max(tie.Bits, 1) - 1}, tensor.Scalar{Type: wide, Bits: tie.Bits + 1})
	}
	return values
}

func casting(values []tensor.Scalar, types ...tensor.Type) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		v := g.Feed(vector(values))
		for _, t := range types {
			v = g.Cast(v, t)
		}
		return []*layers.Value{v}
	}
}

func TestNarrowFloatsAgreeBitForBit(t *testing.T) {
	var generators []kerneltest.Generator
	for _, narrow := range tensor.Types() {
		if !narrow.IsFloat() || narrow.Bits() >= 32 {
			continue
		}
		var all []tensor.Scalar
		for bits := range uint64(1) << narrow.Bits() {
			all = append(all, tensor.Scalar{Type: narrow, Bits: bits})
		}
		generators = append(generators, casting(all, tensor.Float32),
			casting(nearTies(narrow, tensor.Float32), narrow), casting(nearTies(narrow, tensor.Float64), narrow))
	}
	// Rounded to a double first, these would be ties in bfloat16.
	const pastTie = 1<<62 + 1<<54 + 1
	huge := []tensor.Scalar{tensor.IntScalar(tensor.Int64, pastTie), tensor.IntScalar(tensor.Int64, -pastTie)}
	checkWhole(t, append(generators, casting(huge, tensor.BFloat16)), true)
}

func TestRoundIsExact(t *testing.T) {
	values := specials(tensor.Float32)
	for _, v := range []float64{0.49999997, 3.5, 1<<22 + 0.5, 1<<23 - 0.5, 1<<23 + 1, 1<<24 - 1} {
		values = append(values, tensor.FloatScalar(tensor.Float32, v), tensor.FloatScalar(tensor.Float32, -v))
	}
	checkWhole(t, []kerneltest.Generator{func(g *kerneltest.Gen) []*layers.Value {
		return []*layers.Value{g.Apply(layers.Round, g.Feed(vector(values)))}
	}}, true)
}

func TestCasts(t *testing.T) {
	var generators []kerneltest.Generator
	for i, from := range tensor.Types() {
		for k, to := range tensor.Types() {
			if from == to {
				continue
			}
			if from == tensor.Float32 || (i+k)%5 == 0 || testenv.Full() {
				generators = append(generators, casting(specials(from), to))
			}
			if from.Bits() == to.Bits() && to != tensor.Bool && (from.Bits() != 8 || (i+k)%5 == 0) {
				generators = append(generators, func(g *kerneltest.Gen) []*layers.Value {
					// The last value is a NaN with a payload, if it is a float.
					ones := tensor.Scalar{Type: from, Bits: math.MaxUint64 >> (65 - from.Bits())}
					return []*layers.Value{g.Bitcast(g.Feed(vector(append(specials(from), ones))), to)}
				})
			}
		}
	}
	checkWhole(t, generators, true)
}

// Random programs of exact steps, on operands that are stretched and lie in any order.
func TestFusedPrograms(t *testing.T) {
	steps := []layers.ScalarOp{layers.Add, layers.Sub, layers.Mul, layers.Min, layers.Max, layers.Xor, layers.Select}
	check(t, 40, func(g *kerneltest.Gen) []*layers.Value {
		element, shape := kerneltest.Pick(g, tensor.Types()...), g.Shape(g.Between(0, 4), 5)
		in := []*layers.Value{g.Operand(element, shape...), g.Operand(element, g.Stretchable(shape)...)}
		p := slices.Concat(layers.ArgProgram(0, element), layers.ArgProgram(1, element),
			layers.ConstProgram(kerneltest.Pick(g, specials(element)...)),
			layers.Program{{Op: layers.Max, Type: element, Args: []int{0, 2}}},
			layers.Program{{Op: layers.Min, Type: element, Args: []int{3, 1}}})
		for range g.Between(0, 5) {
			last, other := len(p)-1, g.IntN(4)
			switch op := kerneltest.Pick(g, steps...); {
			case op == layers.Select:
				comparison := kerneltest.Pick(g, layers.Less, layers.LessEqual, layers.Equal)
				p = append(p, layers.Step{Op: comparison, Type: tensor.Bool, Args: []int{other, g.IntN(4)}},
					layers.Step{Op: op, Type: element, Args: []int{last + 1, last, other}})
			case takes(op, element, 2):
				p = append(p, layers.Step{Op: op, Type: element, Args: []int{last, other}})
			}
		}
		return []*layers.Value{g.Map(p, in...)}
	}, "elementwise")
}
