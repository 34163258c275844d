package command

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/internal/dataset"
	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/runner/evaluate"
	"github.com/smelt/smelt/tensor"
)

type evaluateFlags struct {
	compileFlags
	reading                dataFlags
	data, against, classes string
	decisions              evaluate.Decisions
	floors                 report.Floors
	timeout                timeout
	html                   htmlFlag
}

func (a *app) evaluate() *cobra.Command {
	var f evaluateFlags
	command := &cobra.Command{
		Use:   "evaluate MODEL --data DATA",
		Short: "Run many samples through the generated code; print the accuracy, or the error beside another model",
		Example: `  smelt evaluate int8.onnx --data test.csv --target cortex-m4 --min-accuracy 98
  smelt evaluate int8.onnx --data photos/ --scale 1/255 --fit crop --against float.onnx --html report.html
  smelt evaluate vad.onnx --data speech.wav --state h=hn --against float.onnx --min-agreement 98`,
		Args: oneModel,
		RunE: func(command *cobra.Command, arguments []string) error {
			if err := f.check(); err != nil {
				return err
			}
			reading, err := f.reading.options(command)
			if err != nil {
				return err
			}
			options, err := f.options(command)
			if err != nil {
				return err
			}
			return a.evaluateModel(command.Context(), arguments[0], options, reading, f)
		},
	}
	flags := command.Flags()
	flags.StringVar(&f.data, "data", "",
		"the samples: the `path` of arrays, images, WAV or CSV, as a file or a folder (required)")
	flags.StringVar(&f.against, "against", "", "compare with this `model`, such as the float one, which runs on the host")
	flags.Var(optionalNumber{&f.floors.Accuracy}, "min-accuracy",
		"fail if less than this `percentage` of the samples is right")
	flags.Var(optionalNumber{&f.floors.Agreement}, "min-agreement",
		"fail if less than this `percentage` gets the class that --against gives")
	flags.Var(optionalNumber{&f.floors.SNR}, "min-snr", "fail if an output has fewer `decibels` beside that of --against")
	flags.StringVar(&f.classes, "classes", "",
		"the `names` of the classes in the model's order: joined by commas, or a file with one on each line")
	flags.StringVar(&f.decisions.Output, "scores", "", "the `output` that gives the class (default: the first that can)")
	flags.Var(optionalNumber{&f.decisions.Threshold}, "threshold",
		"the `score` above which a single one means class 1 (default 0.5)")
	f.html.registerAs(command, "the figures and the confusion matrix")
	f.reading.register(command)
	f.timeout.register(command)
	f.register(command, "host")
	return command
}

// optionalNumber is a flag that is nil unless it is given. A percentage may have its sign.
type optionalNumber struct{ value **float64 }

func (optionalNumber) String() string { return "" }
func (optionalNumber) Type() string   { return "number" }

func (n optionalNumber) Set(text string) error {
	numbers, err := parseNumbers(strings.TrimSuffix(text, "%"))
	if err != nil || len(numbers) != 1 {
		return errors.New("write a number, such as 2.5")
	}
	*n.value = &numbers[0]
	return nil
}

func (f *evaluateFlags) check() error {
	// 0.98 would be a gate that nearly any model passes.
	isNoPercentage := func(floor *float64) bool { return floor != nil && (*floor <= 1 || *floor > 100) }
	switch {
	case f.data == "":
		return usagef("give the samples, as --data PATH")
	case isNoPercentage(f.floors.Accuracy), isNoPercentage(f.floors.Agreement):
		return usagef("--min-accuracy and --min-agreement are percentages above 1, such as 98")
	case f.against == "" && (f.floors.Agreement != nil || f.floors.SNR != nil):
		return usagef("--min-agreement and --min-snr go with --against OTHER.onnx")
	}
	return nil
}

func (f *evaluateFlags) classNames() ([]string, error) {
	if f.classes == "" {
		return nil, nil
	} else if _, err := os.Stat(f.classes); err == nil || !strings.Contains(f.classes, ",") {
		return dataset.ReadNames(f.classes)
	}
	names := strings.Split(f.classes, ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	return names, nil
}

func (a *app) evaluateModel(
	ctx context.Context, path string, options deployer.Options, reading dataset.Options, f evaluateFlags,
) (err error) {
	o := evaluate.Options{Decisions: f.decisions, Timeout: time.Duration(f.timeout), Progress: a.progress.Set}
	if o.Classes, err = f.classNames(); err != nil {
		return err
	}
	a.progress.Set("reading " + f.data + " and compiling " + path)
	subject, other, err := prepareSubjects(path, options, reading, f)
	if err != nil {
		return err
	}
	o.Against = other
	switch hasLabels := subject.Data.HasLabels(); {
	case subject.Data.CheckScaled() != nil && (other == nil || other.Data.CheckScaled() != nil):
		return subject.Data.CheckScaled()
	case !hasLabels && (other == nil || f.floors.Accuracy != nil):
		a.notices(subject.Data.Notices)
		return fmt.Errorf("%s has no labels; name their array, column or file with --labels, or use a folder for each "+
			"class. With none, only --against can judge a model", f.data)
	}
	evaluation, err := evaluate.New(subject, o)
	if err != nil {
		return err
	}
	if err := checkDestinations(f.html.destination(), f.tuning.destination()); err != nil {
		return err
	}
	notices := slices.Concat(subject.Deployment.Notices, subject.Data.Notices)
	a.notices(notices)
	result, err := evaluation.Run(ctx)
	if err != nil {
		return err
	}
	a.notices(result.Notices)
	r := report.Evaluated(subject, other, result, f.floors, slices.Concat(notices, result.Notices))
	if err := a.publishPage(f.html, r); err != nil || len(r.Failures) == 0 {
		return err
	}
	return errors.New(strings.Join(r.Failures, "; "))
}

// prepareSubjects gives each --const to the models that have its input, since quantising removes such an input.
func prepareSubjects(path string, options deployer.Options, reading dataset.Options, f evaluateFlags,
) (subject, other *evaluate.Subject, err error) {
	model, err := deployer.Load(path)
	if err != nil {
		return nil, nil, err
	} else if f.against == "" {
		subject, err = evaluate.Prepare(model, options, f.data, reading)
		return subject, nil, err
	}
	otherModel, err := deployer.Load(f.against)
	if err != nil {
		return nil, nil, err
	}
	onHost := deployer.Options{Dims: options.Dims, States: options.States, Consts: constsOf(otherModel, model, options.Consts)}
	if onHost.Target, err = lookup("host"); err != nil {
		return nil, nil, err
	}
	options.Consts = constsOf(model, otherModel, options.Consts)
	if subject, err = evaluate.Prepare(model, options, f.data, reading); err != nil {
		return nil, nil, err
	}
	if other, err = evaluate.Prepare(otherModel, onHost, f.data, reading); err != nil {
		return nil, nil, fmt.Errorf("--against: %w", err)
	}
	return subject, other, nil
}

// constsOf leaves out the constants that only the other model has.
func constsOf(model, other *deployer.Model, all map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	consts := maps.Clone(all)
	maps.DeleteFunc(consts, func(name string, _ *tensor.Tensor) bool {
		isNamed := func(p ports.Port) bool { return p.Name == name }
		return !slices.ContainsFunc(model.Inputs(), isNamed) && slices.ContainsFunc(other.Inputs(), isNamed)
	})
	return consts
}
