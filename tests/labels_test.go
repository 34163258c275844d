package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/cases"
	"github.com/smelt/smelt/tensor"
)

func TestStringLabelsAreInTheHeaderAndInTestCases(t *testing.T) {
	const odd = "é\"*/??/"
	m := onnxtest.Model(onnxtest.Graph("x -> label", onnxtest.Node("label scores = ai.onnx.ml.LinearClassifier x",
		"classlabels_strings", []string{"cat", odd}, "coefficients", []float32{1}, "intercepts", []float32{0})), 1, 1)
	m.Opsets["ai.onnx.ml"], m.Graph.Outputs[0].Type = 1, &onnx.ValueType{Unsupported: "string"}
	input, err := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{tensor.FromFloats(tensor.Float32, tensor.Shape{1, 1}, 2.0)}})
	if err != nil {
		t.Fatal(err)
	}
	for label, status := range map[string]cases.Status{odd: cases.Passed, "cat": cases.Failed, "dog": cases.Failed} {
		dir := t.TempDir()
		// A TensorProto of one string.
		expected := append([]byte{0x08, 1, 0x10, 8, 0x32, byte(len(label))}, label...)
		if err := os.Mkdir(filepath.Join(dir, "test_data_set_0"), 0o755); err != nil {
			t.Fatal(err)
		}
		for name, content := range map[string][]byte{
			"model.onnx": onnxtest.Encode(t, m), "test_data_set_0/input_0.pb": input, "test_data_set_0/output_0.pb": expected,
		} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o644); err != nil {
				t.Fatal(err)
			}
		}
		found, _, err := cases.Find(dir)
		if err != nil {
			t.Fatal(err)
		}
		outcome := found[0].Run(t.Context(), cases.Options{
			Compile: deployer.Options{Target: installed(t, "generic")},
			Observe: func(d *deployer.Deployment, _ *runner.Image, _ *runner.Result) error {
				const want = "#define NET_OUTPUT_LABEL_NAMES { \\\n    \"cat\", \\\n    \"\\303\\251\\042\\052/\\077\\077/\", \\\n}\n"
				if header := string(d.Files["net.h"]); !strings.Contains(header, want) {
					t.Errorf("the header lacks %s:\n%s", want, header)
				}
				return nil
			},
		})
		if outcome.Status != status || status == cases.Failed && !strings.Contains(outcome.Err.Error(), "elements differ") {
			t.Errorf("with the label %q the case is %v: %v", label, outcome.Status, outcome.Err)
		}
	}
}
