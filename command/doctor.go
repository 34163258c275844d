package command

import (
	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/targets/builtin"
)

func (a *app) doctor() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor [TARGET...]",
		Short: "List each target's tools, and how to get those that are missing",
		Long: `List each target's tools, and how to get those that are missing.

It fails if a target that you name lacks a tool or, if you name none, if no target has all of its tools.`,
		Example: `  smelt doctor
  smelt doctor cortex-m4 my-chip`,
		RunE: func(_ *cobra.Command, names []string) error {
			needed := max(len(names), 1)
			if len(names) == 0 {
				names = builtin.Names()
			}
			platforms, err := lookupAll(names)
			if err != nil {
				return err
			}
			diagnosis := report.Diagnose(platforms)
			if err := a.print(diagnosis); err != nil || diagnosis.Ready >= needed {
				return err
			}
			a.warnf("smelt: tools are missing")
			return errExplained
		},
	}
}
