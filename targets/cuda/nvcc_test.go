package cuda_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/kerneltest"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/runner/trials"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
)

var (
	usagePattern    = regexp.MustCompile(`Function properties for (\w+)\s+(\d+ bytes stack frame, .*)`)
	packedPattern   = regexp.MustCompile(`^\w+_(packed|narrow)_`)
	functionPattern = regexp.MustCompile(`(?m)^\s*Function : `)
)

// compileForGPU gives nvcc a model's kernels. It requires that they keep everything in registers, and returns the
// disassembly of each, which begins with its name.
func compileForGPU(t *testing.T, d *deployer.Deployment, architecture string) []string {
	dir := t.TempDir()
	for _, name := range []string{"net.cu", "net.h"} {
		if err := os.WriteFile(filepath.Join(dir, name), d.Files[name], 0o666); err != nil {
			t.Fatal(err)
		}
	}
	run := func(words ...string) string {
		if _, err := exec.LookPath(words[0]); err != nil {
			testenv.Missing(t, err)
		}
		process := exec.CommandContext(t.Context(), words[0], words[1:]...)
		process.Dir = dir
		output, err := process.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", words[0], err, output)
		}
		return string(output)
	}
	report := run("nvcc", "-arch="+architecture, "-O2", "-Werror=all-warnings", "-Xptxas=-v", "-cubin", "net.cu")
	usages := usagePattern.FindAllStringSubmatch(report, -1)
	for _, usage := range usages {
		if usage[2] != "0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads" {
			t.Errorf("%s: %s", usage[1], usage[2])
		}
	}
	functions := functionPattern.Split(run("cuobjdump", "-sass", "net.cubin"), -1)[1:]
	if len(usages) < len(functions) {
		t.Fatalf("there are %d kernels, but nvcc reports:\n%s", len(functions), report)
	}
	return functions
}

// largeProducts have the shapes of real models, for which the rule chooses the kernels that need the most registers.
func largeProducts(g *kerneltest.Gen) []*layers.Value {
	input := func(t tensor.Type, shape ...int) *layers.Value { return g.Input("", t, shape) }
	square := func(t tensor.Type) *layers.Value { return input(t, 4096, 4096) }
	filter := layers.Filter{Window: layers.NewWindow(3, 3), Groups: 1}
	filter.Before, filter.After = []int{1, 1}, []int{1, 1}
	image := g.Transpose(input(tensor.Float32, 8, 56, 56, 128), 0, 3, 1, 2)
	w, ternary := g.PackedWeights(64, 4096, 32)
	wide, wideTernary := productCase{Gen: g, exact: true}.packedWeights(512, 256, 32)
	return []*layers.Value{
		g.One(layers.PackedMatMul{Block: 32, Ternary: wideTernary}, input(image.Type, 8192, 256),
			wide[0], wide[1], wide[2], input(image.Type, 512)),
		g.MatMul(square(tensor.Float16), square(tensor.Float16)),
		g.One(layers.QMatMul{}, square(tensor.Uint8), g.Transpose(square(tensor.Int8), 1, 0),
			input(tensor.Uint8), input(tensor.Int8, 4096)),
		g.One(layers.Conv{Filter: filter}, image, g.Constant(image.Type, 128, 128, 3, 3), input(image.Type, 128)),
		g.One(layers.PackedMatMul{Block: 32, Ternary: ternary}, input(image.Type, 1, 4096), w[0], w[1], w[2],
			input(image.Type, 64)),
	}
}

func TestNVCCKeepsProductsInRegistersAndOnTensorCores(t *testing.T) {
	t.Parallel()
	target, err := builtin.Lookup("cuda")
	if err != nil {
		t.Fatal(err)
	}
	batch, random, f := trials.NewBatch(), rand.New(rand.NewPCG(1, 1)), &forcing{}
	batch.Add(deepMatMul(tensor.Float32, 1, 4096, 8), random)
	kernels := []string{
		"matmul_tensor_128", "qmatmul_tensor_128", "conv_tiles_128", "packed_matmul_vector", "packed_matmul_tensor_128",
	}
	if testenv.Full() {
		f.bindings = productBindings(t)
	}
	for _, b := range f.bindings {
		batch.Add(f.generate, random)
		kernels = append(kernels, b.Name)
	}
	batch.Model() // This evaluates the layers so far, which the large ones have no data for.
	batch.Add(largeProducts, random)
	d, err := deployer.Deploy(batch.Model(), deployer.Options{Target: target, Tiling: tiling.Options{Choose: f.choose}})
	if err != nil {
		t.Fatal(err)
	}
	for _, architecture := range architectures("sm_75", "sm_90") {
		t.Run(architecture, func(t *testing.T) {
			functions := compileForGPU(t, d, architecture)
			for _, kernel := range kernels {
				checkInstructions(t, kernel, architecture, functions)
			}
		})
	}
}

// architectures is some, or in the long run one of each generation that the sources treat differently or were tuned for.
func architectures(usual ...string) []string {
	if testenv.Full() {
		return []string{"sm_75", "sm_80", "sm_87", "sm_90", "sm_120"}
	}
	return usual
}

// matrixInstruction is how the disassembly names that of an architecture's tensor cores.
func matrixInstruction(architecture string, integer bool) string {
	switch turing := architecture == "sm_75"; {
	case turing && integer:
		return "IMMA.8816"
	case turing:
		return "HMMA.1688.F32"
	case integer:
		return "IMMA.16832"
	}
	return "HMMA.16816.F32"
}

func checkInstructions(t *testing.T, kernel, architecture string, functions []string) {
	name, found := regexp.MustCompile(`^\w+net_(\w+_)?`+kernel+`(_\d)?_entry`), false
	instruction := matrixInstruction(architecture, strings.HasPrefix(kernel, "q"))
	for _, text := range functions {
		if !name.MatchString(text) {
			continue
		}
		// Turing has no tensor cores for bfloat16. It shuffles the fragments instead, or multiplies packed weights plainly.
		isPacked := packedPattern.MatchString(text)
		exempt := architecture == "sm_75" && (isPacked || testenv.Full() && strings.Contains(text, "SHFL.IDX"))
		if found = true; strings.Contains(kernel, "tensor") && !exempt && !strings.Contains(text, instruction) {
			t.Errorf("%s has no %s", kernel, instruction)
		}
	}
	if !found {
		t.Errorf("there is no kernel %s", kernel)
	}
}
