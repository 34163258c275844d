package simd_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

const riscv = "rv32-vector"

// onRegistersOf runs the image on a processor with registers of a length, which fills their tails with ones.
func onRegistersOf(bits int) func(*kerneltest.Gen, *deployer.Options) {
	return func(g *kerneltest.Gen, o *deployer.Options) {
		anyRival(g, o)
		o.Target = new(*o.Target)
		command := slices.Clone(o.Target.Run.Command)
		for i, word := range command {
			command[i] = strings.Replace(word, "vlen=128", fmt.Sprintf("vlen=%d,rvv_ta_all_1s=true", bits), 1)
		}
		o.Target.Run.Command = command
	}
}

func rvvProducts() kerneltest.Generator {
	return inTurn(qconvs, trials.DepthwiseQConvs, qconvs, trials.Widened(trials.AnyQConvs), trials.PointwiseQConvs)
}

func integerLayers() kerneltest.Generator {
	return inTurn(qconvs, trials.DepthwiseQConvs, trials.QAdds, trials.QMuls, trials.QPools, trials.QSoftmaxes,
		trials.Lookups, trials.QMatMuls, trials.ExactQConvs)
}

func floatLayers() kerneltest.Generator {
	return inTurn(floatMatMuls, floatConvs, floatDepthwises, floatMaxPools, trials.Softmaxes, trials.Normalizations,
		copies, trials.PackedMatMuls)
}

func TestRVVOnAnyVectorLength(t *testing.T) {
	t.Parallel()
	lengths := []int{512} // The other tests have 128 and 256.
	if testenv.Full() {
		lengths = []int{128, 256, 512, 1024}
	}
	for _, bits := range lengths {
		t.Run(fmt.Sprint(bits), func(t *testing.T) {
			kerneltest.Suite{
				Target: riscv, Cases: 20, Generate: rvvProducts(), Configure: onRegistersOf(bits),
			}.Run(t)
		})
	}
	t.Run("floats", kerneltest.Suite{Target: riscv, Cases: 8, Generate: floatLayers(), Configure: onRegistersOf(512)}.Run)
}

// QEMU has no Zve32x, and always has an FPU beside its vectors. So start-up leaves that off, and a float would trap.
func TestRVVWithoutFloats(t *testing.T) {
	t.Parallel()
	kerneltest.Suite{
		Target: riscv, Cases: 9, Generate: integerLayers(), Kernels: []string{"rvv/depthwise", "integer/qadd"},
		Configure: func(g *kerneltest.Gen, o *deployer.Options) {
			var err error
			o.Target, err = o.Target.Without(targets.FPU)
			g.Check(err)
			if flags := o.Target.Toolchain.CPUFlags; !slices.Contains(flags, "-march=rv32imac_zve32x_zvl128b") {
				t.Errorf("the flags are %q", flags)
			}
		},
	}.Run(t)
}

func TestRVVOnOtherProcessors(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"rvv_linux", "rvv_512"} {
		integers := integerLayers()
		t.Run(folder, kerneltest.Suite{
			Target: filepath.Join("testdata", folder), Cases: 12, Generate: inTurn(integers, integers, floatLayers()),
			Kernels: []string{"rvv/depthwise"}, Observe: mentions(t, "__builtin_elementwise_fma"),
		}.Run)
	}
}

// With one instruction to a block, QEMU 7.2 is sure to abort on the conversions that rvv_whole.h avoids.
func TestRVVConvertsFloats(t *testing.T) {
	t.Parallel()
	var casts []kerneltest.Generator
	for _, to := range []tensor.Type{tensor.Int8, tensor.Int16, tensor.Int32, tensor.Uint32, tensor.Float16, tensor.BFloat16} {
		casts = append(casts, func(g *kerneltest.Gen) []*layers.Value {
			edges := []float64{6e-8, 2.9e-8, 3e-8, 6.1e-5, 1.00048828125, 1.00146484375, 65504, 65519, 65520, -3e9}
			values := slices.Concat(specials(1e-39).Floats(), edges)
			return []*layers.Value{g.Cast(g.Feed(tensor.FromFloats(tensor.Float32, tensor.Shape{len(values)}, values...)), to)}
		})
	}
	casts = append(casts, func(g *kerneltest.Gen) []*layers.Value { // Vectors convert what has just been clamped.
		const from = tensor.Float32
		number := func(v float64) layers.Program { return layers.ConstProgram(tensor.FloatScalar(from, v)) }
		p := slices.Concat(layers.ArgProgram(0, from), number(-150), number(150), layers.Program{
			{Op: layers.Max, Type: from, Args: []int{0, 1}}, {Op: layers.Min, Type: from, Args: []int{3, 2}},
			{Op: layers.Cast, Type: tensor.Int32, Args: []int{4}}, {Op: layers.Cast, Type: from, Args: []int{5}},
		})
		return []*layers.Value{g.Map(p, g.Feed(specials(1e-39)))}
	})
	kerneltest.Suite{
		Target: riscv, Cases: len(casts), Generate: inTurn(casts...), Whole: true, Exact: true,
		Kernels: []string{"vector/elementwise", "generic/elementwise"},
		Configure: func(_ *kerneltest.Gen, o *deployer.Options) {
			o.Target = new(*o.Target)
			o.Target.Run.Command = append(slices.Clone(o.Target.Run.Command), "-singlestep")
		},
	}.Run(t)
	if suite := stepsOnSpecials(1e-39); testenv.Full() {
		suite.Target = riscv
		suite.Run(t)
	}
}
