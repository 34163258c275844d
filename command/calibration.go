package command

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize"
	"github.com/smelt/smelt/quantize/sensor"
	"github.com/smelt/smelt/tensor"
)

// calibrationFlags are the flags of smelt quantize that make an integer model.
type calibrationFlags struct {
	data, activations, ranges  string
	percentile, minSNR         float64
	noBiasCorrection           bool
	integerIO, keepFloat, dims []string
	reading                    dataFlags
	sensor                     sensorFlag
	states, consts             []string
}

// calibration is what the flags ask for.
type calibration struct {
	quantize.Options
	data    string
	dims    map[string]int
	reading dataset.Options
	sensor  sensorFlag
	// sensorInput is planned once the model has been read.
	sensorInput *sensor.Input
}

func (f *calibrationFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.data, "calibration", "",
		"typical inputs: the `path` of arrays, images, WAV or CSV, as a file or a folder")
	flags.Float64Var(&f.minSNR, "min-snr", quantize.DefaultMinSNR,
		"raise layers to int16 or float until each output keeps these `decibels` of signal to noise; 0 raises none")
	flags.StringVar(&f.activations, "activations", "int8", "the type of the activations: `int8|int16`")
	flags.StringVar(&f.ranges, "ranges", "",
		"how to choose their ranges: `minmax|percentile|mse` (default: mse for int8, minmax for int16)")
	flags.Float64Var(&f.percentile, "percentile", 99.99, "the `percentage` of values that --ranges percentile keeps")
	flags.BoolVar(&f.noBiasCorrection, "no-bias-correction", false, "leave the mean error of the rounded weights in")
	flags.StringArrayVar(&f.keepFloat, "keep-float", nil,
		"keep nodes in float: a `NAME`, the start of names and *, or an operator (repeatable)")
	flags.StringSliceVar(&f.integerIO, "integer-io", nil,
		"give inputs and outputs the type of the activations: those of these `NAMES`, or all that bear it")
	flags.Lookup("integer-io").NoOptDefVal = allPorts
	flags.StringArrayVar(&f.states, "state", nil,
		"take the samples as consecutive frames, and feed an output back, as `IN=OUT` or past.*=present.* (repeatable)")
	flags.StringArrayVar(&f.consts, "const", nil, "fix an input to an .npy or .pb file, as `INPUT=FILE` (repeatable)")
	flags.StringArrayVar(&f.dims, "dim", nil, "the size of a symbolic dimension in one sample, as `NAME=N` (repeatable)")
	flags.Var(&f.sensor, "sensor-input",
		"make the input take uint8 NHWC pixels or int16 audio: `image|audio`, after INPUT= if there are several")
	f.reading.register(command)
}

// allPorts is the value of --integer-io with no names.
const allPorts = "true"

// takeNames lets --integer-io have its names after a space, where they arrive as an argument after the model.
func (f *calibrationFlags) takeNames(arguments []string) []string {
	if len(arguments) != 2 || !slices.Equal(f.integerIO, []string{allPorts}) {
		return arguments
	}
	f.integerIO = strings.Split(arguments[1], ",")
	return arguments[:1]
}

// options returns nil if --calibration is not given.
func (f *calibrationFlags) options(command *cobra.Command) (*calibration, error) {
	changed := command.Flags().Changed
	if f.data == "" {
		for _, name := range append([]string{
			"min-snr", "activations", "ranges", "percentile", "no-bias-correction", "integer-io", "state", "const", "dim",
			"sensor-input",
		}, dataFlagNames...) {
			if changed(name) {
				return nil, usagef("--%s goes with --calibration DATA", name)
			}
		}
		return nil, nil
	}
	c := &calibration{data: f.data, sensor: f.sensor, Options: quantize.Options{
		Activations: tensor.Int8, Ranges: quantize.LeastError, Percentile: f.percentile,
		BiasCorrection: !f.noBiasCorrection, KeepFloat: f.keepFloat, MinSNR: f.minSNR,
	}}
	for _, name := range f.integerIO {
		if name == allPorts || name == "false" {
			c.IntegerIO = name == allPorts
		} else {
			c.IntegerPorts = append(c.IntegerPorts, name)
		}
	}
	for _, name := range []string{"activations", "ranges", "percentile", "no-bias-correction", "integer-io"} {
		if changed("weights") && changed(name) {
			return nil, usagef("--%s does not go with --weights, which leaves the activations in float", name)
		}
	}
	if changed("weights") && !changed("min-snr") {
		c.MinSNR = 0
	}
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
	case !(f.minSNR >= 0 && f.minSNR <= 120):
		return nil, usagef("--min-snr must be from 0 to 120 decibels, not %v", f.minSNR)
	}
	var err error
	if c.reading, err = f.reading.options(command); err != nil {
		return nil, err
	}
	if c.States, err = assignments("--state", "IN=OUT", f.states, strings.Index, verbatim); err != nil {
		return nil, err
	}
	if c.Consts, err = readConsts(f.consts); err != nil {
		return nil, err
	}
	c.dims, err = assignments("--dim", "NAME=N", f.dims, strings.LastIndex, parseExtent)
	return c, err
}

// readSamples also completes the options that depend on the model.
func (a *app) readSamples(path string, model *onnx.Model, c *calibration) (_ []quantize.Sample, notices []string, err error) {
	c.Progress = a.progress.Set
	if c.States, err = ports.ExpandStates(parser.Inputs(model), c.States); err != nil {
		return nil, nil, about(path, err)
	}
	if c.sensorInput, err = c.planSensor(model); err != nil {
		return nil, nil, about(path, err)
	}
	a.progress.Set("reading " + c.data)
	return quantize.ReadSamples(c.data, model, &quantize.Given{
		Dims: c.dims, Consts: c.Consts, States: c.States, Reading: c.reading, HasSensor: c.sensorInput != nil,
	})
}

func (a *app) calibrate(ctx context.Context, path, output string, html htmlFlag, c calibration) error {
	model, originalBytes, err := a.readFloatModel(path, &c)
	if err != nil {
		return err
	}
	samples, notices, err := a.readSamples(path, model, &c)
	if err != nil {
		return err
	}
	if err := checkModelDestination(output, html); err != nil {
		return err
	}
	result, err := quantize.Quantize(ctx, model, samples, c.Options)
	if err != nil {
		return about(path, err)
	}
	if c.sensorInput != nil {
		attachSensor(c.sensorInput, result)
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
	return a.publishPage(html, r)
}
