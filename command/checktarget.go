package command

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	var inherited bool
	var limit timeout
	command := &cobra.Command{
		Use:   "check TARGET",
		Short: "Test each of a target's bindings on random layers, against Smelt's evaluation",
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
			engines := targetcheck.Due(target)
			if inherited || only != "" && !hasCheck(target, engines, only) {
				engines = target.Engines
			} else if command.Flags().Changed("inherited") {
				engines = targetcheck.Own(target)
			}
			return a.checkBindings(command.Context(), target, engines, only, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&only, "kernel", "", "check only the binding of this `name`")
	flags.BoolVar(&inherited, "inherited", false,
		"also check the inherited bindings (default: if the target has none of its own, or has its own runner)")
	flags.IntVar(&options.Cases, "cases", 24, "give each binding `N` layers")
	flags.Uint64Var(&options.Seed, "seed", 0, "draw other layers, by a number `N`")
	flags.BoolVar(&options.Build.Sanitize, "sanitize", false, "build with AddressSanitizer and UBSan")
	limit.register(command)
	return command
}

func isCalled(engine *targets.Engine, check targetcheck.Check, name string) bool {
	return name == check.Name || name == engine.Name+"/"+check.Name
}

func hasCheck(target *targets.Platform, engines []*targets.Engine, name string) bool {
	return slices.ContainsFunc(engines, func(e *targets.Engine) bool {
		return slices.ContainsFunc(targetcheck.Checks(target, e), func(c targetcheck.Check) bool { return isCalled(e, c, name) })
	})
}

func (a *app) checkBindings(
	ctx context.Context, target *targets.Platform, engines []*targets.Engine, only string, o targetcheck.Options,
) error {
	if err := runner.Check(target); err != nil {
		return err
	}
	checked := report.Check{Target: target.Name}
	for _, engine := range engines {
		for _, check := range targetcheck.Checks(target, engine) {
			if only != "" && !isCalled(engine, check, only) {
				continue
			}
			result := check.Run(ctx, o)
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
		return usagef("target %s has no binding %q", target.Name, only)
	case len(checked.Bindings) == 0:
		return fmt.Errorf("the manifest of %s has no bindings; leave out --inherited=false to check those that it inherits", target.Name)
	case checked.Failed > 0 || checked.Passed == 0:
		a.warnf("smelt: %d of %d bindings failed, and %d passed", checked.Failed, len(checked.Bindings), checked.Passed)
		return errors.Join(a.print(checked), errExplained)
	}
	return a.print(checked)
}
