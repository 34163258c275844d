package tests

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
)

// Floats may only enter and leave, and no layer between may be left to portable C.
func TestQuantizedModelsRunOnTunedKernels(t *testing.T) {
	models := []string{"mlperf-tiny/ic_f32", "exported/mobilenet_v3_f32"}
	targets := []string{"cortex-m4", "cortex-m55", "x86-avx512"}
	if testenv.Full() {
		models = append(models, "mlperf-tiny/vww_f32", "exported/mobilenet_v2_f32")
		targets = append(targets, "x86-avx2", "aarch64")
	}
	for _, name := range models {
		t.Run(filepath.Base(name), func(t *testing.T) {
			t.Parallel()
			model := quantizeCase(t, testenv.Corpus(t, name))
			for _, target := range targets {
				for _, step := range deployOn(t, model, target).Steps {
					isFloat := func(v *layers.Value) bool { return v.Type.IsFloat() }
					readsFloats, givesFloats := slices.ContainsFunc(step.Layer.Inputs, isFloat), isFloat(step.Layer.Outputs[0])
					isEnd := readsFloats != givesFloats && step.Kind == "Elementwise"
					if (step.Engine == "generic" || readsFloats || givesFloats) && !isEnd {
						t.Errorf("%s: %s of %q runs on %s/%s", target, step.Kind, step.Nodes, step.Engine, step.Kernel)
					}
				}
			}
		})
	}
}

// quantizeCase calibrates a case's model on its own test data.
func quantizeCase(t *testing.T, dir string) *onnx.Model {
	t.Helper()
	model, err := onnx.ReadModel(filepath.Join(dir, "model.onnx"))
	if err != nil {
		t.Fatal(err)
	}
	samples, _, err := quantize.ReadSamples(dir, model, nil)
	if err != nil {
		t.Fatal(err)
	}
	options := quantize.Options{Activations: tensor.Int8, Ranges: quantize.LeastError, BiasCorrection: true}
	result, err := quantize.Quantize(t.Context(), model, samples, options)
	if err != nil {
		t.Fatal(err)
	}
	return result.Model
}

func deployOn(t *testing.T, model *onnx.Model, name string) *deployer.Deployment {
	t.Helper()
	target, err := builtin.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.Parse(model, parser.Options{})
	if err != nil {
		t.Fatal(err)
	}
	d, err := deployer.Deploy(parsed, deployer.Options{Target: target})
	if err != nil {
		t.Fatal(err)
	}
	return d
}
