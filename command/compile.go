package command

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
)

type projectFlags struct {
	compileFlags
	folder string
	force  bool
}

func (a *app) compile() *cobra.Command {
	var flags projectFlags
	command := &cobra.Command{
		Use:   "compile MODEL -o DIR",
		Short: "Write a model as C, with board files and build files for CMake and make",
		Example: `  smelt compile model.onnx -o out
  smelt compile kws.onnx -o firmware/kws --name kws --target cortex-m55
  smelt compile bert.onnx -o out --dim sequence=128`,
		Args: oneModel,
		RunE: func(command *cobra.Command, arguments []string) error {
			if flags.folder == "" {
				return usagef("give the folder to write, as -o DIR")
			}
			options, err := flags.options(command)
			if err != nil {
				return err
			}
			return a.writeProject(command.Context(), arguments[0], options, flags)
		},
	}
	command.Flags().StringVarP(&flags.folder, "output", "o", "", "the `folder` to write (required)")
	command.Flags().BoolVar(&flags.force, "force", false,
		"replace generated files that have been edited, or a model of another --name")
	flags.register(command, "generic")
	return command
}

func (a *app) writeProject(ctx context.Context, path string, options deployer.Options, flags projectFlags) error {
	a.progress.Set("compiling " + path)
	deployment, err := deploy(path, options)
	if err != nil {
		return err
	}
	a.notices(deployment.Notices)
	a.progress.Set("writing " + flags.folder)
	files, err := deployer.NewProject(deployment)
	if err != nil {
		return err
	}
	folder, err := files.Into(flags.folder)
	if err != nil {
		return err
	}
	written := destination{flag: "-o", path: flags.folder, others: folder.Affected()}
	if err := cmp.Or(ctx.Err(), checkDestinations(written, flags.tuning.destination())); err != nil {
		return err
	}
	notices, err := folder.Write(flags.force)
	if err != nil {
		return err
	}
	a.notices(notices)
	deployment.Notices = append(deployment.Notices, notices...)
	return a.print(report.Compiled(deployment, flags.folder, files.Paths()))
}

func deploy(path string, options deployer.Options) (*deployer.Deployment, error) {
	model, err := deployer.Load(path)
	if err != nil {
		return nil, err
	}
	return model.Compile(options)
}
