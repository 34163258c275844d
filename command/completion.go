package command

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/deployer"
	"github.com/smelt/smelt/targets/builtin"
)

// addCompletions tells the scripts of 'smelt completion' what the arguments and flags of some commands may be.
func addCompletions(commands []*cobra.Command) {
	flags := map[string]cobra.CompletionFunc{
		"target": completeTarget, "extends": completeTarget,
		"optimize": cobra.FixedCompletions([]string{"speed", "ram", "flash"}, cobra.ShellCompDirectiveNoFileComp),
		"package":  cobra.FixedCompletions(deployer.Packages(), cobra.ShellCompDirectiveNoFileComp),
		"after":    cobra.FixedCompletions(deployer.Passes(), cobra.ShellCompDirectiveNoFileComp),
	}
	for _, command := range commands {
		switch {
		case strings.Contains(command.Use, "MODEL"):
			command.ValidArgsFunction = cobra.FixedCompletions([]string{"onnx", "tflite"}, cobra.ShellCompDirectiveFilterFileExt)
		case strings.Contains(command.Use, "TARGET"):
			command.ValidArgsFunction = completeTarget
		case strings.Contains(command.Use, "DIR"):
			command.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
		}
		for name, complete := range flags {
			_ = command.RegisterFlagCompletionFunc(name, complete) // It fails where the command lacks the flag.
		}
		addCompletions(command.Commands())
	}
}

// completeTarget offers the built-in names or, if none fits, folders.
func completeTarget(_ *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
	names := slices.DeleteFunc(append(builtin.Names(), "host"),
		func(name string) bool { return !strings.HasPrefix(name, start) })
	if len(names) == 0 {
		return nil, cobra.ShellCompDirectiveFilterDirs
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
