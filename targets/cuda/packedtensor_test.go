package cuda_test

import (
	"math"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// selecting makes a product with one weight in each column, so that each result is a float with no rounding. Inputs of
// 24 bits meet a weight of 1, and those of 12 bits any weight. The first rows have the ends of the input's range.
func selecting(input, weight tensor.Type) kerneltest.Generator {
	return func(g *kerneltest.Gen) []*layers.Value {
		const rows, side, block = 9, 48, 16
		x := tensor.New(input, tensor.Shape{rows, side})
		for i := range x.Size() {
			bits := []int{24, 12}[i%2]
			x.SetFloat(i, math.Ldexp(float64(g.Between(1<<(bits-1), 1<<bits-1)), g.Between(-6, 3)-bits))
		}
		for row, extreme := range []float64{math.Inf(1), math.Inf(-1), math.NaN(), math.MaxFloat32, 1e-30} {
			x.SetFloat(row*side+2*row, extreme)
		}
		w := g.Random(weight, tensor.Shape{side, side})
		for i := range w.Size() {
			if i%side != i/side {
				w.SetFloat(i, 0)
			} else if i%2 == 0 || w.Float(i) == 0 {
				w.SetFloat(i, 1)
			}
		}
		bias := layers.NewLiteral(tensor.New(input, tensor.Shape{side}))
		if weight.IsFloat() {
			return g.Layer(layers.MatMul{}, dense(g, x), layers.NewLiteral(w), bias)
		}
		scales := tensor.New(input, tensor.Shape{side, side / block})
		for i := range scales.Size() {
			scales.SetFloat(i, math.Ldexp(1, -g.IntN(4)))
		}
		return g.Layer(layers.PackedMatMul{Block: block}, dense(g, x), layers.NewLiteral(w), layers.NewLiteral(scales),
			layers.NewLiteral(tensor.New(weight, scales.Shape)), bias)
	}
}

func preferTensorCores(_ *layers.Layer, rivals []*targets.Match) *targets.Match {
	return rivals[max(slices.IndexFunc(rivals, func(m *targets.Match) bool { return m.Binding.Parser == "packed_32" }), 0)]
}

func TestPackedWeightsOnTensorCoresAreSplit(t *testing.T) {
	for _, order := range []string{"forward", "reverse"} {
		t.Run(order, func(t *testing.T) {
			t.Setenv("SMELT_CUDA_SIM_ORDER", order)
			suite := splitSuite(t, []kerneltest.Generator{deepPackedMatMul})
			suite.Kernels = []string{"products/packed_matmul_tensor_32"}
			suite.Configure = func(_ *kerneltest.Gen, o *deployer.Options) { o.Tiling.Choose = preferTensorCores }
			suite.Run(t)
		})
	}
}

func TestTensorCoresRoundNeitherInputsNorPackedWeights(t *testing.T) {
	generators := []kerneltest.Generator{
		selecting(tensor.Float32, tensor.Int8), selecting(tensor.Float32, tensor.Float16),
		selecting(tensor.Float16, tensor.Int4), selecting(tensor.BFloat16, tensor.Int8),
	}
	for order, capability := range map[string]string{"forward": "750", "reverse": "800"} {
		t.Run(order, func(t *testing.T) {
			t.Setenv("SMELT_CUDA_SIM_ORDER", order)
			next := 0
			kerneltest.Suite{
				Target: "cuda-sim", Cases: len(generators), Whole: true, Exact: true,
				Kernels: []string{"products/packed_matmul_tensor_32", "products/narrow_matmul_tensor_32"},
				Generate: func(g *kerneltest.Gen) []*layers.Value {
					next++
					return generators[next%len(generators)](g)
				},
				Configure: func(_ *kerneltest.Gen, o *deployer.Options) {
					o.Target = simulating(o.Target, capability)
					o.Tiling.Choose = preferTensorCores
				},
			}.Run(t)
		})
	}
}

func TestWhichPackedWeightsGoOnTensorCores(t *testing.T) {
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	const depth, columns = 64, 1024
	for _, c := range []struct {
		weight       tensor.Type
		rows, block  int
		value, zero  float64
		want, reason string
	}{
		{tensor.Int4, 4096, 32, 1, 2, "packed_matmul_tensor_128", "many rows"},
		{tensor.Int4, 12, 32, 1, 0, "packed_matmul_tiles_16", "few rows"},
		{tensor.Int4, 4096, 8, 1, 0, "packed_matmul_tiles_128", "two scales in a fragment"},
		{tensor.Int4, 4096, 32, 1, 0.3, "packed_matmul_tiles_128", "a fractional zero point"},
		{tensor.Float16, 4096, 0, 1, 0, "narrow_matmul_tensor_128", "many rows"},
		{tensor.Float16, 4096, 0, math.Inf(1), 0, "matmul_tiles_128", "an infinite weight"},
		{tensor.BFloat16, 4096, 0, math.Inf(-1), 0, "matmul_tiles_128", "an infinite weight"},
	} {
		var b layers.Builder
		filled := func(t tensor.Type, value float64, shape ...int) *layers.Value {
			return b.Broadcast(layers.Scalar(t, value), shape...)
		}
		x, bias := b.Input("x", tensor.Float32, tensor.Shape{c.rows, depth}), filled(tensor.Float32, 0, columns)
		var y *layers.Value
		if c.block == 0 {
			y = b.One(layers.MatMul{}, x, filled(c.weight, c.value, depth, columns), bias)
		} else {
			y = b.One(layers.PackedMatMul{Block: c.block}, x, filled(c.weight, c.value, columns, depth),
				filled(x.Type, 1, columns, depth/c.block), filled(x.Type, c.zero, columns, depth/c.block), bias)
		}
		match, err := target.Bind(y.Producer)
		if err != nil {
			t.Fatal(err)
		}
		if match.Binding.Name != c.want {
			t.Errorf("%v with %s got %s", c.weight, c.reason, match.Binding.Name)
		}
	}
}
