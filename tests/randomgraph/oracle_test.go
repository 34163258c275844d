package randomgraph

import (
	"bufio"
	"encoding/json"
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

var errRefused = errors.New("the parser refuses it")

// evaluate runs the parsed graph in Go, before any pass. Each run starts from the states that its nodes gave one by one.
func evaluate(g *Graph) (outputs runs, _ error) {
	for _, run := range g.Runs() {
		file, inputs := run.Model()
		parsed, err := parser.Parse(file, parser.Options{})
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errRefused, err)
		}
		results, err := parsed.Graph.Evaluate(inputs...)
		if outputs = append(outputs, results); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// writeCase writes a graph as a case for smelt test, with a data set for each run.
func writeCase(dir string, g *Graph, outputs runs) error {
	m := setup{}.subjectOf(g)
	states, err := json.Marshal(m.states)
	err = errors.Join(err, os.RemoveAll(dir), os.MkdirAll(dir, 0o777),
		os.WriteFile(filepath.Join(dir, "model.onnx"), m.file, 0o666),
		os.WriteFile(filepath.Join(dir, "states.json"), states, 0o666))
	for kind, all := range map[string]runs{"input": m.inputs, "output": outputs} {
		for run, tensors := range all {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(dataFile(dir, run, kind, 0)), 0o777))
			for i, data := range tensors {
				encoded, encodeErr := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{data}})
				err = errors.Join(err, encodeErr, os.WriteFile(dataFile(dir, run, kind, i), encoded, 0o666))
			}
		}
	}
	return err
}

func dataFile(dir string, run int, kind string, index int) string {
	return filepath.Join(dir, fmt.Sprint("test_data_set_", run), fmt.Sprintf("%s_%d.pb", kind, index))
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

func (o *onnxRuntime) run(g *Graph) (runs, error) {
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
	outputs := make(runs, 1+len(g.later))
	for run := range outputs {
		for i := range g.outputs {
			encoded, err := os.ReadFile(dataFile(o.dir, run, "output", i))
			if err != nil {
				return nil, err
			}
			data, err := onnx.DecodeData(encoded, ports.Container{})
			if err != nil {
				return nil, err
			}
			outputs[run] = append(outputs[run], data.Tensors[0])
		}
	}
	return outputs, nil
}
