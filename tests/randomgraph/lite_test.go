package randomgraph

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/tensorfile/npy"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tests/randomgraph/lite"
	"github.com/smelt/smelt/tflite"
)

// judged is a TFLite model with what is known of its results.
type judged struct {
	*lite.Model
	// own has all tensors by Smelt's integer layers, in Go, and inFloats each operator's result on those, as ONNX defines it.
	own, inFloats runs
	// whole is an oracle's outputs for the model as given, and apart its results for each operator on Smelt's operands.
	whole, apart runs
	oracle       string
}

func (c *campaign) liteTrial(t *testing.T, seed uint64, s setup, count int) {
	var all []*judged
	for i := range uint64(count) {
		j := &judged{Model: lite.Generate(seedsPerTrial*seed + i)}
		var err error
		if j.own, err = evaluateLite(j.Open(), true); err == nil {
			j.inFloats, err = evaluateLite(j.Cut(j.own), false)
		}
		if err != nil {
			t.Errorf("%v\n%v", err, j.Model)
		} else if !s.isTooSlow(liteSubject(j.Model)) {
			all = append(all, j)
		}
	}
	askInterpreters(t, all)
	var models []*lite.Model
	all = slices.DeleteFunc(all, func(j *judged) bool {
		err := j.checkOracle()
		if err != nil {
			t.Errorf("against %s: %v\n%v", j.oracle, err, j.Model)
		} else {
			models = append(models, j.Model)
		}
		return err != nil
	})
	if len(all) == 0 {
		return
	}
	got, steps, err := s.run(t.Context(), liteSubject(lite.Join(models...)))
	for first, i := 0, 0; err == nil && i < len(all); i++ {
		err = all[i].checkOutputs(got, first)
		first += len(all[i].Outputs)
	}
	if err != nil {
		t.Errorf("trial %d, on %v: %.300v", seed, s, err)
		for _, j := range all {
			if got, _, err = s.run(t.Context(), liteSubject(j.Model)); err != nil || j.checkOutputs(got, 0) != nil {
				t.Fatalf("alone: %v\n%v", cmp.Or(err, j.checkOutputs(got, 0)), j.Model)
			}
		}
		return
	}
	var oracles []string
	for _, j := range all {
		oracles = append(oracles, j.oracle)
	}
	c.count(t, s, "TFLite", oracles)
	c.kernels.note(s.target, steps)
}

func liteSubject(m *lite.Model) subject {
	file, inputs := m.File()
	return subject{file: file, inputs: inputs}
}

// evaluateLite runs a model in Go: as ONNX defines its nodes, or with its integer layers.
func evaluateLite(m *lite.Model, inIntegers bool) (runs, error) {
	file, inputs := m.File()
	lowered, err := tflite.Decode(file)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(lowered, parser.Options{})
	if err != nil {
		return nil, err
	}
	graph := parsed.Graph
	if inIntegers {
		if graph, err = passes.Lower(graph); err != nil {
			return nil, err
		}
	}
	return evaluateRuns(parsed, graph, nil, inputs)
}

// askInterpreters gets the oracle's results. Without Python, those are the evaluation in floats.
func askInterpreters(t *testing.T, all []*judged) {
	dir := t.TempDir()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	caseOf := func(i int, part string) string { return filepath.Join(dir, fmt.Sprint(i, part)) }
	for i, j := range all {
		var wholeErr, apartErr error
		if j.oracle = "TFLite Micro"; *litePython != "" {
			wholeErr, apartErr = writeLiteCase(caseOf(i, "whole"), j.Model), writeLiteCase(caseOf(i, "apart"), j.Cut(j.own))
		} else {
			j.oracle, j.apart = inGo, j.inFloats
			j.whole, wholeErr = evaluateLite(j.Model, false)
		}
		must(errors.Join(wholeErr, apartErr))
	}
	if *litePython == "" {
		return
	}
	text, err := exec.Command(*litePython, filepath.Join(testenv.Root(), "tflite", "testdata", "oracle.py"), dir).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	for i, j := range all {
		if strings.Contains("\n"+string(text), fmt.Sprint("\n", i, "whole is judged by LiteRT")) {
			j.oracle = "LiteRT"
		}
		j.whole, err = readLiteOutputs(caseOf(i, "whole"))
		must(err)
		j.apart, err = readLiteOutputs(caseOf(i, "apart"))
		must(err)
		if len(j.whole[0]) == 0 || len(j.apart[0]) == 0 {
			t.Logf("%s", text)
		}
	}
}

func writeLiteCase(dir string, m *lite.Model) error {
	file, inputs := m.File()
	var arrays []ports.Data
	for i, first := range inputs[0] {
		all := &tensor.Tensor{Type: first.Type, Shape: slices.Concat(tensor.Shape{len(inputs)}, first.Shape)}
		for _, run := range inputs {
			all.Data = append(all.Data, run[i].Data...)
		}
		arrays = append(arrays, ports.Data{Name: fmt.Sprint("input_", i), Tensors: []*tensor.Tensor{all}})
	}
	archive, err := npy.EncodeArchive(arrays)
	return errors.Join(err, os.MkdirAll(dir, 0o777), os.WriteFile(filepath.Join(dir, "model.tflite"), file, 0o666),
		os.WriteFile(filepath.Join(dir, "runs.npz"), archive, 0o666))
}

func readLiteOutputs(dir string) (runs, error) {
	arrays, err := npy.ReadArchive(filepath.Join(dir, "runs.npz"))
	outputs := make(runs, lite.Runs)
	for _, array := range arrays {
		for run := 0; run < lite.Runs && strings.HasPrefix(array.Name, "output_"); run++ {
			outputs[run] = append(outputs[run], (&value{Tensor: array.Tensors[0]}).row(run).Tensor)
		}
	}
	return outputs, err
}

// checkOracle holds each operator to the oracle's, and then the whole model, unless an operator rounded the other way.
func (j *judged) checkOracle() error {
	tensors, roundsApart := j.Open().Outputs, false
	if len(j.whole[0]) != len(j.Outputs) || len(j.apart[0]) != len(tensors) {
		return errors.New("no interpreter runs the model")
	}
	for run, own := range j.own {
		for i, v := range tensors {
			if err := j.compare(v, own[i], j.inFloats[run][i], v.Steps); err != nil {
				return fmt.Errorf("run %d, even in floats: %w", run, err)
			} else if err := j.compare(v, own[i], j.apart[run][i], v.Steps+v.Slack); err != nil {
				return fmt.Errorf("run %d, on the same operands: %w", run, err)
			}
			roundsApart = roundsApart || !v.Type.IsFloat() && !own[i].Equal(j.apart[run][i])
		}
	}
	for run, own := range j.own {
		for i, v := range j.Outputs {
			if err := j.compare(v, own[slices.Index(tensors, v)], j.whole[run][i], 1+v.Slack); err != nil && roundsApart {
				j.oracle += ", operator by operator, since it amplifies a difference of one step"
				j.whole = nil
				return nil
			} else if err != nil {
				return fmt.Errorf("run %d: %w", run, err)
			}
		}
	}
	return nil
}

// checkOutputs takes those from some index on. Those of integer layers must be Smelt's own to the bit.
func (j *judged) checkOutputs(got runs, first int) error {
	tensors := j.Open().Outputs
	for run, outputs := range got {
		for i, v := range j.Outputs {
			err := j.compare(v, outputs[first+i], j.own[run][slices.Index(tensors, v)], v.Spread)
			if err == nil && j.whole != nil {
				err = j.compare(v, outputs[first+i], j.whole[run][i], 1+v.Slack+v.Spread)
			}
			if err != nil {
				return fmt.Errorf("run %d: %w", run, err)
			}
		}
	}
	return nil
}

// compare allows integers some steps, and floats a share of the model's greatest one.
func (j *judged) compare(v *lite.Value, got, want *tensor.Tensor, steps float64) error {
	const share = 0x1p-16
	if v.Type.IsFloat() {
		steps = 0
		for _, t := range slices.Concat(j.own...) {
			if t.Type.IsFloat() {
				steps = math.Max(steps, share*max(largest(t), 1))
			}
		}
	}
	exact := value{Tensor: tensor.New(v.Type, v.Shape), bounds: slices.Repeat([]float64{steps / 2}, v.Shape.Size())}
	if err := exact.compare(got, want); err != nil {
		return fmt.Errorf("%s: %w", v.Name, err)
	}
	return nil
}
