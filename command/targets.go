package command

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/builtin"
)

func (a *app) targets() *cobra.Command {
	var boards bool
	command := &cobra.Command{
		Use:   "targets [TARGET]",
		Short: "List the targets, or show one's tools, memories and kernels",
		Example: `  smelt targets
  smelt targets cortex-m55
  smelt targets new my-chip
  smelt targets check my-chip`,
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 1 {
				return usagef("give one target or none, not %d arguments", len(arguments))
			}
			if boards && len(arguments) > 0 {
				return usagef("give a target or --boards, not both")
			} else if boards {
				return a.print(report.Boards())
			}
			names := arguments
			if len(arguments) == 0 {
				names = builtin.Names()
			}
			platforms, err := lookupAll(names)
			if err != nil {
				return err
			}
			if len(arguments) == 1 {
				return a.print(report.Target(platforms[0]))
			}
			return a.print(report.Targets(names, platforms))
		},
	}
	command.Flags().BoolVar(&boards, "boards", false, "list the chips that --board knows")
	command.AddCommand(a.newTarget(), a.checkTarget())
	return command
}

func lookup(name string) (*targets.Platform, error) {
	platform, err := builtin.Lookup(name)
	if errors.Is(err, builtin.ErrUnknown) {
		err = usageError{err}
	}
	return platform, err
}

func lookupAll(names []string) (platforms []*targets.Platform, err error) {
	platforms = make([]*targets.Platform, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		platforms[i], err = lookup(names[i])
	}
	return platforms, err
}
