package command

import (
	"github.com/spf13/cobra"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/onnx"
)

type quantizeFlags struct {
	output      string
	html        htmlFlag
	weights     weightsFlags
	calibration calibrationFlags
}

func (a *app) quantize() *cobra.Command {
	var flags quantizeFlags
	command := &cobra.Command{
		Use:   "quantize MODEL -o OUT.onnx",
		Short: "Make a float model small, and write it as standard ONNX",
		Example: `  smelt quantize model.onnx --calibration samples.npz -o int8.onnx
  smelt quantize model.onnx --calibration samples/ --integer-io --keep-float Softmax -o int8.onnx
  smelt quantize model.onnx --calibration photos/ --scale 1/255 --fit crop --sensor-input image -o int8.onnx
  smelt quantize vad.onnx --calibration frames.npz --state h=hn --const rate=rate.npy -o int8.onnx
  smelt quantize model.onnx --weights int4 -o int4.onnx`,
		Args: func(command *cobra.Command, arguments []string) error {
			return oneModel(command, flags.calibration.takeNames(arguments))
		},
		RunE: func(command *cobra.Command, arguments []string) error {
			if flags.output == "" {
				return usagef("give the file to write, as -o OUT.onnx")
			}
			shrink, err := flags.weights.options(command)
			if err != nil {
				return err
			}
			calibration, err := flags.calibration.options(command)
			switch {
			case err != nil:
				return err
			case shrink == nil && calibration == nil:
				return usagef("give either --calibration DATA, for an integer model, or --weights FORMAT")
			case shrink != nil:
				shrink.KeepFloat = flags.calibration.keepFloat
				return a.shrinkWeights(command.Context(), arguments[0], flags.output, flags.html, *shrink, calibration)
			}
			return a.calibrate(command.Context(), arguments[0], flags.output, flags.html, *calibration)
		},
	}
	command.Flags().SortFlags = false
	command.Flags().StringVarP(&flags.output, "output", "o", "", "the `file` to write (required)")
	flags.calibration.register(command)
	flags.weights.register(command)
	flags.html.registerAs(command, "the error and the range of each layer")
	return command
}

// readFloatModel also returns the model's size.
func (a *app) readFloatModel(path string, c *calibration) (*onnx.Model, int, error) {
	a.progress.Set("reading " + path)
	model, err := deployer.Read(path)
	if err != nil {
		return nil, 0, about(path, err)
	}
	if len(model.Variables) > 0 {
		notice, err := exposeVariables(model, c)
		if err != nil {
			return nil, 0, about(path, err)
		}
		a.notices([]string{notice})
	}
	size, err := onnx.Size(model)
	if err != nil {
		return nil, 0, about(path, err)
	}
	return model, size, nil
}

// checkModelDestination also guards the file into which the weights of a very large model go.
func checkModelDestination(output string, html htmlFlag) error {
	return checkDestinations(destination{flag: "-o", path: output, others: []string{output + ".data"}}, html.destination())
}
