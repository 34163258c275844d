package generic_test

import (
	"testing"

	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/tensor"
)

func TestReduce(t *testing.T) {
	check(t, 40, trials.Reductions, "reduce")
}

// Added one by one, so many equal floats would miss their sum by far more than the tolerance.
func TestLongSumsStayAccurate(t *testing.T) {
	shapes := []tensor.Shape{{1, 40000, 1}, {1, 20000, 9}, {20000, 2, 1}}
	next := 0
	check(t, len(shapes), func(g *kerneltest.Gen) []*layers.Value {
		data := tensor.New(tensor.Float32, shapes[next%len(shapes)])
		next++
		for i := range data.Size() {
			data.SetFloat(i, 0.1)
		}
		return []*layers.Value{g.Reduce(layers.Add, g.Feed(data), 0, 1)}
	}, "reduce")
}

func TestSoftmax(t *testing.T) {
	check(t, 16, trials.Softmaxes, "softmax")
}

func TestNormalization(t *testing.T) {
	check(t, 24, trials.Normalizations, "layer_norm", "rms_norm")
}

func TestArgReduce(t *testing.T) {
	check(t, 24, trials.ArgReductions, "arg_reduce")
}

func TestCumulate(t *testing.T) {
	check(t, 20, trials.Cumulations, "cumulate")
}

func TestDeterminant(t *testing.T) {
	check(t, 10, trials.Determinants, "determinant")
}

// The empty operands lie where the output does, which strict compilers refuse of restricted pointers.
func TestSumOfNoProducts(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{Target: "generic", Cases: 1, Whole: true, Generate: func(g *kerneltest.Gen) []*layers.Value {
		empty := g.Copy(g.Operand(tensor.Float32, 0))
		return []*layers.Value{g.MatMul(g.Reshape(empty, 1, 0), g.Constant(tensor.Float32, 0, 4))}
	}}.Run(t)
}

func TestWholeAxisMayHaveRunTimeLength(t *testing.T) {
	next := 0
	check(t, 3, func(g *kerneltest.Gen) []*layers.Value {
		x := g.Limit(g.Operand(tensor.Float32, 30, 2), 0, g.Feed(tensor.FromScalar(tensor.IntScalar(tensor.Int64, 19))))
		next++
		return []*layers.Value{[]*layers.Value{
			g.One(layers.Cumulate{Op: layers.Add, Reverse: true}, x), g.One(layers.Softmax{}, x),
			g.LayerNorm(x, nil, nil, 0.01, 0),
		}[next%3]}
	}, "cumulate", "softmax", "layer_norm")
}
