package tests

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize/weights"
	"github.com/smelt/smelt/targets/builtin"
)

func runSmelt(t *testing.T, arguments ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "smelt", arguments...).CombinedOutput(); err != nil {
		t.Fatalf("smelt %s: %v\n%s", strings.Join(arguments, " "), err, output)
	}
}

func withWeights(t *testing.T, model, format string) string {
	path := filepath.Join(t.TempDir(), format+".onnx")
	runSmelt(t, "quantize", model, "--weights", format, "-o", path)
	return path
}

// scripts/compare_weights.py does the same for any model, with ONNX Runtime at hand.
func TestPackedWeightsMatchONNXRuntime(t *testing.T) {
	// ONNX Runtime 1.32 gives these on the written models, for the first data set.
	probabilities := map[string][]float64{
		"float16":  {.011581, .36833, .55353, .0031663, .010478, .021059, .0042559, .0044941, .003408, .019702},
		"bfloat16": {.011728, .3713, .54953, .0031636, .010704, .021498, .0042797, .0045566, .0034405, .019796},
		"int8":     {.012023, .37639, .5445, .0031293, .010497, .020438, .0042689, .0043481, .0036234, .020789},
		"int4":     {.019847, .31707, .56736, .0026307, .017211, .028346, .0036773, .010187, .0056452, .028032},
		"ternary":  {.088529, .077035, .13366, .14575, .10586, .029058, .10963, .096278, .064991, .1492},
	}
	digits := filepath.Join(testenv.Root(), "examples", "digits", "float")
	targets := []string{"generic", "cortex-m4", "host", "aarch64", "cortex-m55"}
	for i, format := range weights.Formats {
		for j, target := range targets {
			if i != j && !testenv.Full() {
				continue
			}
			t.Run(format.Name+"/"+target, func(t *testing.T) {
				t.Parallel()
				installed(t, target)
				model, results := withWeights(t, filepath.Join(digits, "model.onnx"), format.Name), t.TempDir()
				runSmelt(t, "run", model, "--target", target, "--input", filepath.Join(digits, "test_data_set_0"), "-o", results)
				content, err := os.ReadFile(filepath.Join(results, "output_0.pb"))
				if err != nil {
					t.Fatal(err)
				}
				output, err := onnx.DecodeData(content, ports.Container{})
				if err != nil {
					t.Fatal(err)
				}
				got, want := output.Tensors[0].Floats(), probabilities[format.Name]
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a/b-1) < 1e-4 }) {
					t.Errorf("the probabilities are %v, want %v", got, want)
				}
			})
		}
	}
}

func TestConstantsShrinkAsTheBitsSay(t *testing.T) {
	for i, name := range []string{"llama_step_f32", "resnet_bn_f32"} {
		for j, format := range weights.Formats {
			targets := []string{"generic", "cortex-m4", "x86-avx2", "cortex-m55", "x86-avx512", "aarch64"}
			if !testenv.Full() {
				targets = targets[i+j:][:1]
			}
			t.Run(name+"/"+format.Name, func(t *testing.T) {
				t.Parallel()
				model := testenv.Corpus(t, "exported", name, "model.onnx")
				info, err := os.Stat(model)
				if err != nil {
					t.Fatal(err)
				}
				// One more bit for each weight leaves room for scales, biases and the ends of panels.
				most, packed := int(info.Size())*(format.Type.Bits()+1)/32, withWeights(t, model, format.Name)
				for _, name := range targets {
					target, err := builtin.Lookup(name)
					if err != nil {
						t.Fatal(err)
					}
					if got := compileFile(t, packed, deployer.Options{Target: target}).ConstantBytes; got > most {
						t.Errorf("on %s the constants take %d bytes, want at most %d", name, got, most)
					}
				}
			})
		}
	}
}
