package cuda_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// simulating has the simulator take the paths of a compute capability.
func simulating(platform *targets.Platform, capability string) *targets.Platform {
	target := *platform
	target.Toolchain.Flags = append(slices.Clone(target.Toolchain.Flags), "-DSMELT_CUDA_ARCH="+capability)
	return &target
}

func TestTuringBuildsFragmentsFromSmallerInstructions(t *testing.T) {
	t.Parallel()
	types, next := []tensor.Type{tensor.Float16, tensor.BFloat16, tensor.Int8}, 0
	kerneltest.Suite{
		Target: "cuda-sim", Cases: len(types), Whole: true,
		Kernels: []string{"products/matmul_tensor_16", "products/qmatmul_tensor_16"},
		Generate: func(g *kerneltest.Gen) []*layers.Value {
			next++
			c := productCase{Gen: g, element: types[next%len(types)], aligned: true}
			left, right := c.operand(c.element, 24, 96), g.Constant(c.element, 96, 20)
			if c.element.IsFloat() {
				return []*layers.Value{g.MatMul(left, right)}
			}
			return g.Layer(layers.QMatMul{}, left, right, layers.Scalar(c.element, 3), layers.Scalar(c.element, -2))
		},
		Configure: func(_ *kerneltest.Gen, o *deployer.Options) { o.Target = simulating(o.Target, "750") },
	}.Run(t)
}

func TestOlderGPUsGetOneError(t *testing.T) {
	t.Parallel()
	platform, err := builtin.Lookup("cuda-sim")
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(platform); err != nil {
		testenv.Missing(t, err)
	}
	model, err := deployer.Load("../../examples/digits/int8/model.onnx")
	if err != nil {
		t.Fatal(err)
	}
	d, err := model.Compile(deployer.Options{Target: simulating(platform, "700")})
	if err != nil {
		t.Fatal(err)
	}
	_, err = runner.Build(t.Context(), d, runner.BuildOptions{})
	if err == nil || strings.Count(err.Error(), "error:") != 1 || !strings.Contains(err.Error(), "capability 7.5") {
		t.Errorf("the build gives %v", err)
	}
}
