package command

import (
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

func (a *app) newTarget() *cobra.Command {
	var extends string
	command := &cobra.Command{
		Use:   "new DIR",
		Short: "Write a working target to begin from",
		Example: `  smelt targets new my-chip
  smelt targets new my-board --extends cortex-m4`,
		Args: oneOf("folder"),
		RunE: func(_ *cobra.Command, arguments []string) (err error) {
			folder := arguments[0]
			if folder == "" || isBuiltin(folder) {
				return usagef("--target %q would not mean this folder; choose another name", folder)
			}
			if _, err := lookup(extends); err != nil {
				return err
			}
			if !isBuiltin(extends) {
				if extends, err = relative(folder, extends); err != nil {
					return err
				}
			}
			files, err := writeScaffold(folder, extends)
			if err != nil {
				return err
			}
			return a.print(report.Scaffold{Folder: folder, Files: files})
		},
	}
	command.Flags().StringVar(&extends, "extends", "generic", "the `target` that gives all that the new one leaves out")
	return command
}

func isBuiltin(name string) bool { return name == "host" || slices.Contains(builtin.Names(), name) }

// relative spells a target's path as a manifest in a folder names it.
func relative(folder, target string) (path string, err error) {
	if filepath.Base(target) == targets.ManifestName {
		target = filepath.Dir(target)
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return "", err
	}
	if target, err = filepath.Abs(target); err != nil {
		return "", err
	}
	path, err = filepath.Rel(folder, target)
	return filepath.ToSlash(path) + "/", err
}
