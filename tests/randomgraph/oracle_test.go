package randomgraph

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

const dataSet = "test_data_set_0"

var errRefused = errors.New("the parser refuses it")

// evaluate runs the parsed graph in Go, before any pass.
func evaluate(g *Graph) ([]*tensor.Tensor, error) {
	file, inputs := g.Model()
	parsed, err := parser.Parse(file, parser.Options{})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	return parsed.Graph.Evaluate(inputs...)
}

// writeCase writes a graph as a case for smelt test.
func writeCase(dir string, g *Graph, outputs []*tensor.Tensor) error {
	file, inputs := g.Model()
	encoded, err := onnx.EncodeModel(file)
	err = errors.Join(err, os.RemoveAll(dir), os.MkdirAll(filepath.Join(dir, dataSet), 0o777),
		os.WriteFile(filepath.Join(dir, "model.onnx"), encoded, 0o666))
	for kind, tensors := range map[string][]*tensor.Tensor{"input": inputs, "output": outputs} {
		for i, data := range tensors {
			encoded, encodeErr := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{data}})
			err = errors.Join(err, encodeErr, os.WriteFile(dataFile(dir, kind, i), encoded, 0o666))
		}
	}
	return err
}

func dataFile(dir, kind string, index int) string {
	return filepath.Join(dir, dataSet, fmt.Sprintf("%s_%d.pb", kind, index))
}

// errNoKernel says that ONNX Runtime lacks an operator for some type.
var errNoKernel = errors.New("ONNX Runtime has no kernel")

// onnxRuntime is a Python process that runs one graph after another.
type onnxRuntime struct {
	dir      string
	requests io.Writer
	answers  *bufio.Reader
}

func startONNXRuntime(t *testing.T, python string) *onnxRuntime {
	t.Helper()
	process := exec.Command(python, filepath.Join("testdata", "oracle.py"))
	process.Stderr = os.Stderr
	requests, inErr := process.StdinPipe()
	answers, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(requests.Close(), process.Wait()); err != nil {
			t.Errorf("%s: %v", python, err)
		}
	})
	return &onnxRuntime{filepath.Join(t.TempDir(), "case"), requests, bufio.NewReader(answers)}
}

func (o *onnxRuntime) run(g *Graph) ([]*tensor.Tensor, error) {
	if err := writeCase(o.dir, g, nil); err != nil {
		return nil, err
	}
	if _, err := fmt.Fprintln(o.requests, o.dir); err != nil {
		return nil, err
	}
	switch answer, err := o.answers.ReadString('\n'); {
	case err != nil:
		return nil, fmt.Errorf("ONNX Runtime has stopped: %w", err)
	case strings.Contains(answer, "NOT_IMPLEMENTED"):
		return nil, fmt.Errorf("%w: %s", errNoKernel, answer)
	case answer != "ok\n":
		return nil, errors.New(answer)
	}
	file, _ := g.Model()
	outputs := make([]*tensor.Tensor, len(file.Graph.Outputs))
	for i := range outputs {
		encoded, err := os.ReadFile(dataFile(o.dir, "output", i))
		if err != nil {
			return nil, err
		}
		data, err := onnx.DecodeData(encoded, ports.Container{})
		if err != nil {
			return nil, err
		}
		outputs[i] = data.Tensors[0]
	}
	return outputs, nil
}
