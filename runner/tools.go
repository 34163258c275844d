package runner

import (
	"errors"
	"path/filepath"

	"github.com/smelt/smelt/targets"
)

// Tool is something that a platform needs on this machine.
type Tool struct {
	// Role is "compiler", "library", "run" or "device".
	Role, Name string
	// Path is where a program was found, and Package the Debian package that has the tool.
	Path, Package string
	// Problem is empty if the tool works.
	Problem string
}

// Tools examines each tool of a platform. Check stops at the first that is missing.
func Tools(platform *targets.Platform) []Tool {
	const missing = "not installed"
	chain := platform.Toolchain
	compiler := Tool{Role: "compiler", Name: chain.Compiler, Package: chain.CompilerPackage}
	library := Tool{Role: "library", Name: "C library", Package: chain.LibraryPackage}
	command, err := findCompiler(platform)
	_, absent := errors.AsType[*MissingError](err)
	if command != nil {
		compiler.Name, compiler.Path = filepath.Base(command[0]), command[0]
	}
	switch {
	case command == nil:
		compiler.Problem, library.Problem = err.Error(), "unknown without the compiler"
	case absent:
		library.Problem = missing
	case err != nil:
		compiler.Problem = err.Error()
	}
	if len(platform.Device.Files) > 0 {
		device := Tool{Role: "device", Name: platform.Device.Name}
		if err := findDevice(platform); err != nil {
			device.Problem = err.Error()
		}
		return []Tool{compiler, library, device}
	}
	if platform.Native() {
		return []Tool{compiler, library}
	}
	if runsOnRTL(platform) {
		return append([]Tool{compiler, library}, rtlTools()...)
	}
	program := platform.Run.Starter()[0]
	run := Tool{Role: "run", Name: program, Path: locate(program), Package: platform.Run.Package}
	if run.Path == "" {
		run.Problem = missing
	}
	return []Tool{compiler, library, run}
}
