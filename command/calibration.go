package command

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/tensor"
)

// calibrationFlags are the flags of smelt quantize that make an integer model.
type calibrationFlags struct {
	data, activations, ranges string
	percentile                float64
	noBiasCorrection          bool
	integerIO                 bool
	keepFloat, dims           []string
}

// calibration is what the flags ask for.
type calibration struct {
	quantize.Options
	data string
	dims map[string]int
}

func (f *calibrationFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.data, "calibration", "",
		"typical inputs: the `path` of an .npz, .npy or .safetensors, or a folder of them or of test_data_set_N")
	flags.StringVar(&f.activations, "activations", "int8", "the type of the activations: `int8|int16`")
	flags.StringVar(&f.ranges, "ranges", "",
		"how to choose their ranges: `minmax|percentile|mse` (default: mse for int8, minmax for int16)")
	flags.Float64Var(&f.percentile, "percentile", 99.99, "the `percentage` of values that --ranges percentile keeps")
	flags.BoolVar(&f.noBiasCorrection, "no-bias-correction", false, "leave the mean error of the rounded weights in")
	flags.StringArrayVar(&f.keepFloat, "keep-float", nil,
		"keep nodes in float: a `NAME`, the start of names and *, or an operator (repeatable)")
	flags.BoolVar(&f.integerIO, "integer-io", false, "give the inputs and outputs the type of the activations")
	flags.StringArrayVar(&f.dims, "dim", nil, "the size of a symbolic dimension in one sample, as `NAME=N` (repeatable)")
}

// options returns nil if --calibration is not given.
func (f *calibrationFlags) options(command *cobra.Command) (*calibration, error) {
	changed := command.Flags().Changed
	if f.data == "" {
		for _, name := range []string{"activations", "ranges", "percentile", "no-bias-correction", "integer-io", "dim"} {
			if changed(name) {
				return nil, usagef("--%s goes with --calibration DATA", name)
			}
		}
		return nil, nil
	}
	c := &calibration{data: f.data, Options: quantize.Options{
		Activations: tensor.Int8, Ranges: quantize.LeastError, Percentile: f.percentile,
		BiasCorrection: !f.noBiasCorrection, KeepFloat: f.keepFloat, IntegerIO: f.integerIO,
	}}
	if f.activations == "int16" {
		c.Activations, c.Ranges = tensor.Int16, quantize.MinMax
	}
	if changed("ranges") {
		c.Ranges = quantize.Method(f.ranges)
	} else if changed("percentile") {
		c.Ranges = quantize.Percentile
	}
	switch {
	case f.activations != c.Activations.String():
		return nil, usagef("--activations must be int8 or int16, not %q", f.activations)
	case !slices.Contains(quantize.Methods(), c.Ranges):
		return nil, usagef("--ranges must be minmax, percentile or mse, not %q", f.ranges)
	case changed("percentile") && c.Ranges != quantize.Percentile:
		return nil, usagef("--percentile goes with --ranges percentile")
	case !(f.percentile > 50 && f.percentile <= 100):
		return nil, usagef("--percentile must be more than 50 and at most 100, not %v", f.percentile)
	}
	var err error
	c.dims, err = assignments("--dim", "NAME=N", f.dims, strings.LastIndex, parseExtent)
	return c, err
}

func (a *app) calibrate(ctx context.Context, path, output string, c calibration) error {
	model, originalBytes, err := a.readFloatModel(path)
	if err != nil {
		return err
	}
	a.progress.Set("reading " + c.data)
	samples, notices, err := quantize.ReadSamples(c.data, model, c.dims)
	if err != nil {
		return err
	}
	if err := checkModelDestination(output); err != nil {
		return err
	}
	c.Progress = a.progress.Set
	result, err := quantize.Quantize(ctx, model, samples, c.Options)
	if err != nil {
		return about(path, err)
	}
	notices = append(notices, result.Notices...)
	a.notices(notices)
	a.progress.Set("writing " + output)
	written, err := onnx.WriteModel(output, result.Model)
	if err != nil {
		return err
	}
	r := report.Quantized(originalBytes, written, notices)
	r.Calibration = report.Calibrated(c.Options, len(samples), result)
	return a.print(r)
}
