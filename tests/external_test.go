package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/onnxtest"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/tensor"
)

func TestExternalDataIsNotOverwritten(t *testing.T) {
	dir, weight := t.TempDir(), tensor.FromFloats(tensor.Float32, tensor.Shape{1}, 2.5)
	expected, err := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{weight}})
	if err != nil {
		t.Fatal(err)
	}
	if err := os.CopyFS(dir, fstest.MapFS{
		"model.onnx": {Data: onnxtest.ExternalModel("weights")}, "weights": {Data: weight.Data},
		"test_data_set_0/output_0.pb": {Data: expected},
	}); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		"inspect model.onnx --html weights", "quantize model.onnx --weights int8 -o weights", "test . --junit weights",
	} {
		command := exec.CommandContext(t.Context(), "smelt", strings.Fields(line)...)
		command.Dir, command.Env = dir, append(os.Environ(), "SMELT_CACHE=off")
		output, _ := command.CombinedOutput()
		left, _ := os.ReadFile(filepath.Join(dir, "weights"))
		if string(left) != string(weight.Data) || !strings.Contains(string(output), "would replace") {
			t.Fatalf("smelt %s left %d bytes, and said: %s", line, len(left), output)
		}
	}
}
