package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/smelt/smelt/internal/fileio"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/internal/testing/testenv"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/targets/builtin"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tests/benchmark/irregular"
)

const (
	irregularPrefix = "irregular_"
	int16Suffix     = "_int16"
	recordedSeeds   = 50
)

// writeIrregular makes a test case of a generated model, in a folder below parent. Its output must be met exactly.
func writeIrregular(parent string, seed uint64) (string, error) {
	model, err := irregular.Generate(seed)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, fmt.Sprintf("%s%02d", irregularPrefix, seed))
	return dir, writeCase(dir, model.File, model.Input, 0)
}

// writeInt16 makes a test case of a float model of the corpus, quantised on its own test data. A softmax of int16 is
// computed in float, so the output may be off by one of its steps.
func writeInt16(ctx context.Context, parent, name string) (string, error) {
	source, err := testenv.FindCorpus("mlperf-tiny", strings.TrimSuffix(name, int16Suffix)+"_f32")
	if err != nil {
		return "", err
	}
	model, err := onnx.ReadModel(filepath.Join(source, "model.onnx"))
	if err != nil {
		return "", err
	}
	samples, _, err := quantize.ReadSamples(source, model, nil)
	if err != nil {
		return "", err
	}
	options := quantize.Options{Activations: tensor.Int16, Ranges: quantize.MinMax, BiasCorrection: true}
	result, err := quantize.Quantize(ctx, model, samples, options)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(parent, name)
	return dir, writeCase(dir, result.Model, samples[0].Inputs[0].Tensors[0], 1.01/(1<<15))
}

func writeCase(dir string, model *onnx.Model, x *tensor.Tensor, tolerance float64) error {
	result, err := evaluateInIntegers(model, x)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Base(dir), err)
	}
	file, fileErr := onnx.EncodeModel(model)
	input, inputErr := onnx.EncodeData(ports.Data{Tensors: []*tensor.Tensor{x}})
	output, outputErr := onnx.EncodeData(ports.Data{Tensors: result})
	if err := errors.Join(fileErr, inputErr, outputErr); err != nil {
		return err
	}
	return fileio.Update(dir, map[string][]byte{
		"model.onnx": file, "data.json": fmt.Appendf(nil, `{"rtol": 0, "atol": %g}`+"\n", tolerance),
		"test_data_set_0/input_0.pb": input, "test_data_set_0/output_0.pb": output,
	}, nil)
}

// evaluateInIntegers is the Go evaluation of the model's integer definition, which is the same for all targets.
func evaluateInIntegers(model *onnx.Model, x *tensor.Tensor) ([]*tensor.Tensor, error) {
	target, err := builtin.Lookup("generic")
	if err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(model, parser.Options{})
	if err != nil {
		return nil, err
	}
	graph, _, err := passes.Run(parsed.Graph, target, nil)
	if err != nil {
		return nil, err
	}
	return graph.Evaluate(x)
}
