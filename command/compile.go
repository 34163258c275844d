package command

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt"
	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
)

type projectFlags struct {
	compileFlags
	folder string
	force  bool
}

func (f *projectFlags) registerFolder(command *cobra.Command) {
	command.Flags().StringVarP(&f.folder, "output", "o", "", "the `folder` to write (required)")
	command.Flags().BoolVar(&f.force, "force", false,
		"replace generated files that have been edited, or a model of another --name")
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
			options, err := flags.settings(command)
			if err != nil {
				return err
			}
			return a.writeProject(command.Context(), arguments[0], smelt.Options(options), flags)
		},
	}
	flags.registerFolder(command)
	command.Flags().BoolVar(&flags.given.NoBoard, "no-board", false,
		"leave out board/, for an IDE that builds every source in the folder")
	command.Flags().StringVar(&flags.given.Package, "package", "",
		"write the folder as a library for `"+strings.Join(deployer.Packages(), "|")+"`")
	flags.register(command, "generic")
	return command
}

func (a *app) writeProject(ctx context.Context, path string, options smelt.Options, flags projectFlags) error {
	a.progress.Set("compiling " + path)
	model, err := smelt.Load(path)
	if err != nil {
		return err
	}
	if err := flags.tuning.checkCache(); err != nil {
		return err
	}
	out, err := model.Compile(ctx, options)
	if err != nil {
		return err
	}
	a.notices(out.Notices)
	a.progress.Set("writing " + flags.folder)
	affected, err := out.Affected(flags.folder)
	if err != nil {
		return err
	}
	written := destination{flag: "-o", path: flags.folder, others: affected}
	if err := cmp.Or(ctx.Err(), checkDestinations(written, flags.tuning.destination())); err != nil {
		return err
	}
	write, told := out.Write, len(out.Notices)
	if flags.force {
		write = out.Overwrite
	}
	if err := write(flags.folder); err != nil {
		return err
	}
	a.notices(out.Notices[told:])
	return a.print(report.Compiled(out, flags.folder))
}
