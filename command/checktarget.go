package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/smelt/smelt/command/internal/report"
	"github.com/smelt/smelt/runner"
	"github.com/smelt/smelt/runner/targetcheck"
	"github.com/smelt/smelt/targets"
)

func (a *app) checkTarget() *cobra.Command {
	const mostCases = 10_000
	var options targetcheck.Options
	var only string
	var limit timeout
	command := &cobra.Command{
		Use:   "check TARGET",
		Short: "Test each of a target's own bindings on random layers, against Smelt's evaluation",
		Example: `  smelt targets check my-chip
  smelt targets check my-chip --kernel softmax --cases 200 --sanitize`,
		Args: oneOf("target"),
		RunE: func(command *cobra.Command, arguments []string) error {
			if options.Cases < 1 || options.Cases > mostCases {
				return usagef("--cases must be from 1 to %d, not %d", mostCases, options.Cases)
			}
			target, err := lookup(arguments[0])
			if err != nil {
				return err
			}
			if options.Build.Sanitize && !target.Sanitizes() {
				return usagef("--sanitize needs a target that runs on this machine, not %s", target.Name)
			}
			options.Run.Timeout = time.Duration(limit)
			return a.checkBindings(command.Context(), target, only, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&only, "kernel", "", "check only the binding of this `name`")
	flags.IntVar(&options.Cases, "cases", 24, "give each binding `N` layers")
	flags.Uint64Var(&options.Seed, "seed", 0, "draw other layers, by a number `N`")
	flags.BoolVar(&options.Build.Sanitize, "sanitize", false, "build with AddressSanitizer and UBSan")
	limit.register(command)
	return command
}

func (a *app) checkBindings(ctx context.Context, target *targets.Platform, only string, o targetcheck.Options) error {
	if err := runner.Check(target); err != nil {
		return err
	}
	checked := report.Check{Target: target.Name}
	for _, engine := range targetcheck.Own(target) {
		for _, binding := range engine.Bindings {
			if only != "" && only != binding.Name && only != engine.Name+"/"+binding.Name {
				continue
			}
			result := targetcheck.Binding(ctx, target, engine, binding, o)
			if err := ctx.Err(); err != nil {
				return err
			}
			if line := checked.Add(result); !a.json {
				if err := report.Write(a.stdout, line, false); err != nil {
					return err
				}
			}
		}
	}
	switch {
	case len(checked.Bindings) == 0 && only != "":
		return usagef("the manifest of %s has no binding %q", target.Name, only)
	case len(checked.Bindings) == 0:
		return fmt.Errorf("the manifest of %s has no bindings; check the target that it extends", target.Name)
	case checked.Failed > 0 || checked.Passed == 0:
		a.warnf("smelt: %d of %d bindings failed, and %d passed", checked.Failed, len(checked.Bindings), checked.Passed)
		return errors.Join(a.print(checked), errExplained)
	}
	return a.print(checked)
}
