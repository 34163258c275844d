package command

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/tensorfile"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/probe"
	"github.com/smelt/smelt/tensor"
)

type runFlags struct {
	compileFlags
	inputs  []string
	output  string
	repeat  int
	timeout timeout
	probes  probeFlags
	html    htmlFlag
	cache   cacheFlag
}

func (a *app) run() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run MODEL",
		Short: "Compile, build and run a model; print its outputs and costs",
		Example: `  smelt run model.onnx --target cortex-m4
  smelt run model.onnx --input test_data_set_0 --output results.npz
  smelt run model.onnx --input image=cat.npy --repeat 100 --json
  smelt run model.onnx --target ./my-chip --verify --profile --html report.html`,
		Args: oneModel,
		RunE: func(command *cobra.Command, arguments []string) error {
			if flags.repeat < 1 || flags.repeat > runner.MaxRepeat {
				return usagef("--repeat must be from 1 to %d, not %d", runner.MaxRepeat, flags.repeat)
			}
			options, err := flags.options(command)
			if err != nil {
				return err
			}
			return a.runModel(command.Context(), arguments[0], options, flags)
		},
	}
	command.Flags().StringArrayVar(&flags.inputs, "input", nil,
		"the `data`: a folder of input_K.pb, an .npz or .safetensors, or NAME=FILE for each input (default: random)")
	command.Flags().StringVarP(&flags.output, "output", "o", "",
		"write the outputs to this `path`: an .npz or .safetensors, or else a folder of output_K.pb")
	command.Flags().IntVar(&flags.repeat, "repeat", 1, "time `N` runs and report the median")
	flags.probes.register(command)
	flags.html.register(command)
	flags.timeout.register(command)
	flags.cache.register(command)
	flags.register(command, "host")
	return command
}

func (a *app) runModel(ctx context.Context, path string, options deployer.Options, flags runFlags) (err error) {
	a.progress.Set("compiling " + path)
	defer runner.Prepare(ctx, options.Target)()
	deployment, inputs, err := deployOnData(path, options, flags.inputs)
	if err != nil {
		return err
	}
	if err := checkDestinations(outputsAt("-o", flags.output), outputsAt("--dump", flags.probes.dump),
		flags.html.destination(), flags.tuning.destination()); err != nil {
		return err
	}
	a.notices(deployment.Notices)
	if err := runner.Check(options.Target); err != nil {
		return err
	}
	images, err := flags.cache.open()
	if err != nil {
		return err
	}
	defer images.Close()
	a.progress.Set("building for " + options.Target.Name)
	image, err := runner.Build(ctx, deployment, runner.BuildOptions{KeepObjects: true, Quick: true, Cache: images})
	if err != nil {
		return about(path, err)
	}
	defer func() { err = errors.Join(err, image.Close()) }()
	limits := runner.RunOptions{Repeat: flags.repeat, Timeout: time.Duration(flags.timeout)}
	a.progress.Set("running on " + options.Target.Name)
	subject := probe.Subject{Deployment: deployment, Inputs: inputs, Options: limits}
	result, err := image.Run(ctx, inputs, limits)
	if err != nil {
		return about(path, a.blame(ctx, subject, err, flags.probes))
	}
	if console := strings.TrimSpace(result.Console); console != "" {
		a.warnf("%s", console)
	}
	sizes, notices, err := a.measure(ctx, image, subject, result)
	if err != nil {
		return about(path, err)
	}
	a.notices(notices)
	deployment.Notices, subject.Estimates = append(deployment.Notices, notices...), result.EstimatedCycles > 0
	probes, err := a.probe(ctx, subject, result, flags.probes)
	if err != nil {
		return about(path, err)
	}
	if flags.output != "" {
		if err := tensorfile.WriteOutputs(flags.output, tensorfile.Group(deployment.Outputs, result.Outputs)); err != nil {
			return err
		}
	}
	err = a.publish(flags.html, path, deployment, report.Ran(deployment, result, sizes, probes))
	return errors.Join(err, report.Mismatch(deployment, probes.Verified))
}

// measure gives a result its estimated cycles, and returns the image's sizes. The notices tell what cannot be measured.
func (a *app) measure(ctx context.Context, image *runner.Image, s probe.Subject, result *runner.Result,
) (sizes runner.Sizes, notices []string, err error) {
	a.progress.Set("measuring")
	if notices, err = image.EstimateRun(ctx, s.Inputs, s.Options, result); err != nil {
		return sizes, nil, err
	}
	if result.Unit == runner.Miscounted {
		notices = append(notices, result.WhyUncounted(s.Deployment.Target).Error())
	}
	if sizes, err = image.Sizes(ctx); errors.Is(err, runner.ErrNotELF) {
		return sizes, append(notices, "flash and static data are given as 0: "+runner.ErrNotELF.Error()), nil
	}
	return sizes, notices, err
}

// deployOnData compiles a model for the data in the sources, or for random data if there are none. The deployment's
// notices include those about the data.
func deployOnData(
	path string, options deployer.Options, sources []string,
) (*deployer.Deployment, []*tensor.Tensor, error) {
	model, err := deployer.Load(path)
	if err != nil {
		return nil, nil, err
	}
	var values tensorfile.Values
	if len(sources) > 0 {
		if values, err = tensorfile.ReadInputs(sources, model.Inputs(), options.Consts); err != nil {
			return nil, nil, err
		}
	}
	options.Sample = values.Data
	samples := countSamples(model, values, options.Dims)
	deployment, err := model.Compile(options)
	if err != nil {
		return nil, nil, samples.explain(err)
	}
	deployment.Notices = slices.Concat(deployment.Notices, deployment.UnrunNotices())
	if len(sources) == 0 {
		return deployment, tensorfile.RandomInputs(deployment.Inputs), nil
	}
	inputs, notices, err := values.Tensors(deployment.Inputs)
	deployment.Notices = slices.Concat(deployment.Notices, values.Notices, notices, samples.notices())
	return deployment, inputs, samples.explain(err)
}
