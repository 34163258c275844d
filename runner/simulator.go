package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/smelt/smelt/runner/rtl"
	"github.com/smelt/smelt/targets"
)

var rtlSources = sync.OnceValue(func() *rtl.Sources { return rtl.Find(context.Background()) })

func runsOnRTL(platform *targets.Platform) bool {
	return !platform.Native() && platform.Run.Starter()[0] == rtl.Placeholder
}

// rtlTools examines what the simulator is built from.
func rtlTools() (tools []Tool) {
	for _, need := range rtlSources().Needs {
		tools = append(tools, Tool{Role: "run", Name: need.Name, Path: need.Path, Package: need.Package, Problem: need.Problem})
	}
	return tools
}

// findRTL is findEmulator for a platform that runsOnRTL. It builds nothing.
func findRTL(platform *targets.Platform) ([]string, error) {
	for _, need := range rtlSources().Needs {
		switch {
		case need.Problem == "":
		case need.Path == "" && need.Package != "":
			return nil, missingTool(platform, need.Name, need.Package)
		default:
			return nil, &MissingError{Target: platform.Name, Tool: need.Name, Problem: need.Problem}
		}
	}
	return slices.Clone(platform.Run.Starter()), nil
}

// buildSimulator replaces the placeholder at the start of a command, if there is one.
func buildSimulator(ctx context.Context, command []string) (err error) {
	if command[0] == rtl.Placeholder {
		command[0], err = rtlSources().Simulator(ctx, func(ctx context.Context, dir string, command []string) (string, error) {
			return execute(ctx, dir, nil, command)
		})
	}
	return err
}

// Emulator returns the command that runs a platform's images, with {image} standing for one.
func Emulator(ctx context.Context, platform *targets.Platform) ([]string, error) {
	command, err := findEmulator(platform)
	if err != nil {
		return nil, err
	}
	return command, buildSimulator(ctx, command)
}
