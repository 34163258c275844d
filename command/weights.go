package command

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/quantize/weights"
)

// weightsFlags are the flags of smelt quantize that need no calibration.
type weightsFlags struct {
	format  string
	block   int
	uniform bool
}

func weightFormats() []string {
	var names []string
	for _, format := range weights.Formats {
		names = append(names, format.Name)
	}
	return names
}

func (f *weightsFlags) register(command *cobra.Command) {
	command.Flags().StringVar(&f.format, "weights", "",
		"store only the weights narrower, which needs no calibration: `"+strings.Join(weightFormats(), "|")+"`")
	command.Flags().IntVar(&f.block, "block", 0,
		"with --weights, give a scale to every `N` integers (default: 32 for int4, else a whole row)")
	command.Flags().BoolVar(&f.uniform, "uniform", false,
		"with --weights int4, do not keep tied embeddings and attention's values in int8")
}

// options returns nil if --weights is not given.
func (f *weightsFlags) options(command *cobra.Command) (*weights.Options, error) {
	const leastBlock = 8
	i, hasBlock := slices.Index(weightFormats(), f.format), command.Flags().Changed("block")
	switch {
	case i < 0 && command.Flags().Changed("weights"):
		return nil, usagef("--weights must be one of %s, not %q", strings.Join(weightFormats(), ", "), f.format)
	case hasBlock && (i < 0 || weights.Formats[i].Type.IsFloat()):
		return nil, usagef("--block goes with --weights int8, int4 or ternary")
	case hasBlock && (f.block < leastBlock || f.block%leastBlock != 0):
		return nil, usagef("--block must be a positive multiple of %d, not %d", leastBlock, f.block)
	case f.uniform && f.format != "int4":
		return nil, usagef("--uniform goes with --weights int4")
	case i < 0:
		return nil, nil
	}
	return &weights.Options{Format: weights.Formats[i], Block: f.block, Uniform: f.uniform}, nil
}

func (a *app) shrinkWeights(ctx context.Context, path, output string, html htmlFlag, o weights.Options, c *calibration) error {
	model, originalBytes, err := a.readFloatModel(path, c)
	if err != nil {
		return err
	}
	var samples []quantize.Sample
	var notices []string
	if c != nil {
		if samples, notices, err = a.readSamples(path, model, c); err != nil {
			return err
		}
	}
	if err := checkModelDestination(output, html); err != nil {
		return err
	}
	a.progress.Set("storing the weights as " + o.Format.Name)
	var result *weights.Result
	var outputs []*quantize.OutputError
	if c == nil {
		result, err = weights.Shrink(ctx, model, o)
	} else {
		result, outputs, err = quantize.ShrinkWeights(ctx, model, samples, c.Options, o)
	}
	if err != nil {
		return about(path, err)
	}
	result.Notices = append(notices, result.Notices...)
	a.notices(result.Notices)
	if c != nil && c.sensorInput != nil {
		c.sensorInput.Apply(model)
	}
	a.progress.Set("writing " + output)
	written, err := onnx.WriteModel(output, model)
	if err != nil {
		return err
	}
	r := report.Quantized(originalBytes, written, result.Notices)
	r.Weights = report.ShrunkWeights(o.Format.Name, result.Tensors, outputs)
	return a.publishPage(html, r)
}
