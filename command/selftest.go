package command

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/runner/cases"
)

func (a *app) selfTest() *cobra.Command {
	var flags projectFlags
	command := &cobra.Command{
		Use:   "self-test CASE -o DIR",
		Short: "Write a test case as firmware that has its vectors linked in and prints a verdict",
		Long: `Write a test case as firmware that has its vectors linked in and prints a verdict.

The firmware reads and writes no file, so it needs only a console. It exits with 0 if all outputs are within the case's
tolerance. 'smelt help test' describes the folder of a case.`,
		Example: `  smelt self-test examples/digits/int8 --target mempool -o out`,
		RunE: func(command *cobra.Command, dirs []string) error {
			if len(dirs) != 1 || flags.folder == "" {
				return usagef("give the folder of one test case, and the folder to write as -o DIR")
			}
			options, err := flags.options(command)
			if err != nil {
				return err
			}
			d, err := a.compileSelfTest(dirs[0], options)
			if err != nil {
				return err
			}
			project, err := deployer.NewProject(d)
			if err != nil {
				return err
			}
			folder, err := project.Into(flags.folder)
			if err != nil {
				return err
			}
			written := destination{flag: "-o", path: flags.folder, others: folder.Affected()}
			if err := cmp.Or(command.Context().Err(), checkDestinations(written, flags.tuning.destination())); err != nil {
				return err
			}
			notices, err := folder.Write(flags.force)
			if err != nil {
				return err
			}
			a.notices(append(d.Notices, notices...))
			return a.print(report.SelfTest{Folder: flags.folder, Target: d.Target.Name, Image: d.Name + ".elf"})
		},
	}
	flags.registerFolder(command)
	flags.register(command, "generic")
	return command
}

func (a *app) compileSelfTest(dir string, options deployer.Options) (*deployer.Deployment, error) {
	found, notices, err := cases.Find(dir)
	if err != nil {
		return nil, err
	}
	if a.notices(notices); len(found) != 1 {
		return nil, fmt.Errorf("%s has %d test cases; give the folder of one", dir, len(found))
	}
	a.progress.Set("compiling " + found[0].Model)
	d, err := found[0].SelfTest(options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", found[0].Dir, err)
	}
	return d, nil
}
