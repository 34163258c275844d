package simd_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/tensor"
)

var laneFloats = []tensor.Type{tensor.Float32, tensor.Float32, tensor.Float16, tensor.BFloat16}

// specials has the values on which instruction sets differ, as a column.
func specials(least float64) *tensor.Tensor {
	const t = tensor.Float32
	var values []float64
	for _, v := range []float64{0, 0.3, 0.5, 1.5, 2.5, 127.5, 200, least, t.MaxFinite(), math.Inf(1), math.NaN()} {
		values = append(values, v, -v)
	}
	return tensor.FromFloats(t, tensor.Shape{len(values), 1}, values...)
}

type operands = func(g *kerneltest.Gen, a, b *layers.Value) *layers.Value

// steps has each step that vectors take.
func steps() []operands {
	var all []operands
	for _, op := range []layers.ScalarOp{layers.Neg, layers.Abs, layers.Floor, layers.Ceil, layers.Round, layers.Sqrt,
		layers.Exp, layers.Sigmoid, layers.Tanh, layers.Erf, layers.Expm1, layers.Log, layers.Log1p, layers.Sin, layers.Cos} {
		all = append(all, func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value { return g.Apply(op, a) })
	}
	for _, op := range []layers.ScalarOp{layers.Add, layers.Sub, layers.Mul, layers.Div, layers.Min, layers.Max,
		layers.Equal, layers.Less, layers.LessEqual} {
		all = append(all, func(g *kerneltest.Gen, a, b *layers.Value) *layers.Value { return g.Apply(op, a, b) })
	}
	for _, t := range []tensor.Type{tensor.Int8, tensor.Uint8, tensor.Bool, tensor.Float16, tensor.BFloat16} {
		all = append(all,
			func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value { return g.Cast(g.Apply(layers.Neg, a), t) },
			func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value {
				return g.Cast(g.Operand(t, a.Shape...), tensor.Float32)
			})
	}
	for _, op := range []layers.ScalarOp{layers.And, layers.Or, layers.Xor} {
		all = append(all, func(g *kerneltest.Gen, a, b *layers.Value) *layers.Value {
			either := g.Apply(op, g.Apply(layers.Not, g.Operand(tensor.Bool, a.Shape...)), g.Apply(layers.Less, a, b))
			return g.Apply(layers.Select, either, a, b)
		})
	}
	for _, op := range []layers.ScalarOp{layers.Sin, layers.Cos} { // One huge angle sends a vector to the C library.
		all = append(all, func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value {
			return g.Apply(op, g.Mul(g.Operand(a.Type, a.Shape...), layers.Like(a, 64)))
		})
	}
	return append(all,
		func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value { return g.Gelu(a, false) },
		func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value { return g.Mul(a, g.Apply(layers.Sigmoid, a)) },
		func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value {
			return g.Apply(layers.Min, layers.Like(a, 2), g.Apply(layers.Max, a, layers.Like(a, 0)))
		},
		func(g *kerneltest.Gen, a, _ *layers.Value) *layers.Value {
			return g.Cast(g.Operand(tensor.Int32, a.Shape...), tensor.Float32)
		},
		func(g *kerneltest.Gen, a, b *layers.Value) *layers.Value {
			const t = tensor.Int32
			p := slices.Concat(layers.ArgProgram(0, t), layers.ArgProgram(1, t), layers.ConstProgram(tensor.IntScalar(t, -77)),
				layers.Program{
					{Op: layers.Mul, Type: t, Args: []int{1, 2}}, {Op: layers.Sub, Type: t, Args: []int{0, 3}},
					{Op: layers.Add, Type: t, Args: []int{4, 1}}, {Op: layers.Cast, Type: tensor.Float32, Args: []int{5}},
				})
			return g.Map(p, g.Operand(t, a.Shape...), g.Operand(t, b.Shape...))
		},
		func(g *kerneltest.Gen, a, b *layers.Value) *layers.Value { // a map in fixed point
			const t = tensor.Int32
			number := func(v int64) layers.Program { return layers.ConstProgram(tensor.IntScalar(t, v)) }
			step := func(op layers.ScalarOp, args ...int) layers.Program {
				return layers.Program{{Op: op, Type: t, Args: args}}
			}
			p := slices.Concat(layers.ArgProgram(0, tensor.Int8), layers.ArgProgram(1, t), step(layers.Cast, 0),
				step(layers.Mul, 2, 1), number(23), step(layers.ShiftRight, 3, 4), number(-3), step(layers.And, 5, 6),
				number(-100), step(layers.Max, 7, 8), number(127), step(layers.Min, 9, 10),
				layers.Program{{Op: layers.Cast, Type: tensor.Int8, Args: []int{11}}})
			return g.Map(p, g.Operand(tensor.Int8, a.Shape...), g.Operand(t, b.Shape...))
		})
}

func stepsOnSpecials(least float64) kerneltest.Suite {
	all, next := steps(), -1
	return kerneltest.Suite{
		Cases: len(all), Whole: true, Kernels: []string{"vector/elementwise"},
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			next++
			values := specials(least)
			a, b := g.Feed(values), g.Reshape(g.Feed(values), 1, values.Size())
			return []*layers.Value{all[next%len(all)](g, a, b)}
		},
	}
}

func TestStepsOnSpecialValues(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite { return stepsOnSpecials(1e-39) })
}

// Helium flushes subnormal numbers.
func TestStepsOnNormalSpecialValues(t *testing.T) {
	suite := stepsOnSpecials(1e-30)
	suite.Target = helium
	suite.Run(t)
}

func TestElementwiseOnAnyStrides(t *testing.T) {
	all := steps()
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 12, Kernels: []string{"vector/elementwise"},
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				element, shape := kerneltest.Pick(g, laneFloats...), append(g.Shape(g.IntN(3), 4), g.Between(1, 50))
				a, b := g.Operand(element, shape...), g.Operand(element, g.Stretchable(shape)...)
				return []*layers.Value{kerneltest.Pick(g, all...)(g, a, b)}
			},
		}
	}, helium)
}

// GELU multiplies a large input by how far erf is from -1.
func TestErfSaturatesExactly(t *testing.T) {
	onEachTarget(t, func() kerneltest.Suite {
		return kerneltest.Suite{
			Cases: 1, Whole: true, Exact: true, Kernels: []string{"vector/elementwise"},
			Generate: func(g *kerneltest.Gen) []*layers.Value {
				values := slices.Repeat([]float64{4, -4, 50, -1e30}, 4)
				x := g.Feed(tensor.FromFloats(tensor.Float32, tensor.Shape{len(values)}, values...))
				return []*layers.Value{g.Apply(layers.Erf, x)}
			},
		}
	}, helium)
}

// A partial vector goes through the stack, where a compiler must not move its load before the last byte's store.
func TestShortRowsOfBytes(t *testing.T) {
	kerneltest.Suite{
		Target: helium, Cases: 2, Whole: true, Exact: true, Kernels: []string{"vector/elementwise"},
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			dense := func(t tensor.Type, shape ...int) *layers.Value {
				return g.FeedDense(g.Random(t, shape), tensor.RowMajor(2))
			}
			keep := g.FeedDense(tensor.FromInts(tensor.Bool, tensor.Shape{3, 1}, 1, 1, 0), tensor.RowMajor(2))
			x := g.Cast(dense(tensor.Int8, 3, 3), tensor.Float32)
			x = g.Mul(g.Sub(x, layers.Like(x, 127)), layers.Like(x, 1.0/128))
			return []*layers.Value{g.Apply(layers.Select, keep, x, layers.Like(x, 0))}
		},
	}.Run(t)
}
