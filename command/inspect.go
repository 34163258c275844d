package command

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
)

func (a *app) inspect() *cobra.Command {
	var flags compileFlags
	var after, node string
	var html htmlFlag
	command := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's layers, their kernels and its memory; build nothing",
		Example: `  smelt inspect model.onnx --target cortex-m4 --html plan.html
  smelt inspect model.onnx --target cortex-m4 --explain conv1
  smelt inspect model.onnx --after ` + deployer.Passes()[0],
		Args: oneModel,
		RunE: func(command *cobra.Command, arguments []string) error {
			if given := command.Flags().Changed; given("after") && given("explain") ||
				given("html") && (given("after") || given("explain")) {
				return usagef("give only one of --after, --explain and --html")
			}
			options, err := flags.options(command)
			if err != nil {
				return err
			}
			if command.Flags().Changed("after") {
				return a.printGraph(arguments[0], after, options)
			}
			a.progress.Set("compiling " + arguments[0])
			if command.Flags().Changed("explain") {
				return a.explain(arguments[0], node, options)
			}
			deployment, err := deploy(arguments[0], options)
			if err != nil {
				return err
			}
			if err := checkDestinations(html.destination(), flags.tuning.destination()); err != nil {
				return err
			}
			a.notices(deployment.Notices)
			return a.publish(html, arguments[0], deployment, report.Inspected(deployment))
		},
	}
	command.Flags().StringVar(&after, "after", "",
		"print the graph after a `pass`: "+strings.Join(deployer.Passes(), ", "))
	command.Flags().StringVar(&node, "explain", "", "show the bindings tried for a `node`, or for the layer of that number")
	html.register(command)
	flags.register(command, "host")
	return command
}

func (a *app) explain(path, node string, options deployer.Options) error {
	model, err := deployer.Load(path)
	if err != nil {
		return err
	}
	explanations, err := model.Explain(node, options)
	if err != nil {
		return err
	}
	return a.print(report.Explained(options.Target.Name, node, explanations))
}

// printGraph prints the graph even if a later phase fails, since that is when it is most wanted.
func (a *app) printGraph(path, after string, options deployer.Options) error {
	if !slices.Contains(deployer.Passes(), after) {
		return usagef("there is no pass %q; the passes are %s", after, strings.Join(deployer.Passes(), ", "))
	}
	var graph *report.Graph
	options.AfterPass = func(pass, text string) {
		if pass == after {
			graph = &report.Graph{After: pass, Text: text}
		}
	}
	_, err := deploy(path, options)
	if graph == nil {
		return err
	}
	return errors.Join(err, a.print(graph))
}

func deploy(path string, options deployer.Options) (*deployer.Deployment, error) {
	model, err := deployer.Load(path)
	if err != nil {
		return nil, err
	}
	return model.Compile(options)
}
