// Package runner builds a compiled model with its target's toolchain, runs the image on this machine or on an
// emulator, and reports the outputs and the costs.
//
// This package is no stable API.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/smelt/smelt/targets"
)

// MissingError says that a tool of a target is not installed.
type MissingError struct {
	Target string
	// Tool describes what is missing, such as "the emulator qemu-system-arm".
	Tool string
	// Package is the Debian package that has it, if the target names one.
	Package string
	// Problem, if set, says what is wrong with a tool that Debian's package does not mend, and what to do.
	Problem string
	// Device says that hardware is missing. Simulator is then the target that runs without it, if there is one.
	Device    bool
	Simulator string
}

// LacksHardware is how package testenv tells what even a machine with all tools may lack.
func (e *MissingError) LacksHardware() bool { return e.Device }

func (e *MissingError) Error() string {
	if e.Device {
		text := fmt.Sprintf("target %s needs %s, and finds none on this machine", e.Target, e.Tool)
		if e.Simulator != "" {
			text += "; --target " + e.Simulator + " runs the same code without one"
		}
		return text
	}
	if e.Problem != "" {
		return fmt.Sprintf("target %s needs %s: %s", e.Target, e.Tool, e.Problem)
	}
	text := fmt.Sprintf("target %s needs %s, which is not installed", e.Target, e.Tool)
	if e.Package != "" {
		text += "; on Debian or Ubuntu, run: apt install " + e.Package
	}
	return text
}

func missingTool(platform *targets.Platform, tool, debian string) *MissingError {
	return &MissingError{Target: platform.Name, Tool: tool, Package: debian}
}

func missingDevice(platform *targets.Platform) *MissingError {
	device := platform.Device
	return &MissingError{
		Target: platform.Name, Tool: cmp.Or(device.Name, "its device"), Device: true, Simulator: device.Simulator,
	}
}

// findDevice looks for the files that a device's driver makes. Whether that works, only a run can tell.
func findDevice(platform *targets.Platform) error {
	exists := func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}
	if files := platform.Device.Files; len(files) > 0 && !slices.ContainsFunc(files, exists) {
		return missingDevice(platform)
	}
	return nil
}

// Check reports whether images for a platform can be built and run here. If a tool is absent, the error is a
// *MissingError.
func Check(platform *targets.Platform) error {
	if err := findDevice(platform); err != nil {
		return err
	}
	if _, err := findCompiler(platform); err != nil {
		return err
	}
	_, err := findEmulator(platform)
	return err
}

// findCompiler returns the command that compiles for a platform, with the platform's flags.
func findCompiler(platform *targets.Platform) ([]string, error) {
	if platform.Native() && platform.Run.Lacks != "" {
		return nil, &MissingError{Target: platform.Name, Tool: platform.Run.Lacks, Device: true}
	}
	tools := platform.Toolchain
	tools.Flags = slices.Concat(tools.Flags, tools.IncludeFlags())
	command := []string{tools.Compiler}
	missing := missingTool(platform, "the C compiler "+tools.Compiler, tools.CompilerPackage)
	if cc := strings.TrimSpace(os.Getenv("CC")); cc != "" && platform.Native() && tools.Compiler == "cc" {
		if command = []string{cc}; locate(cc) == "" {
			command = strings.Fields(cc)
		}
		missing = &MissingError{Target: platform.Name, Tool: "the C compiler " + command[0] + " that $CC names"}
	}
	if command[0] = locate(command[0]); command[0] == "" {
		return nil, missing
	}
	// A compiler that is older than the device cannot build for it, but the driver translates what it can build.
	if device := platform.Device; platform.Native() && len(device.Files) > 0 && len(device.NativeFlags) > 0 {
		if native := slices.Concat(command, device.NativeFlags, tools.Flags); probeOnce(platform, native) == nil {
			return native, nil
		}
	}
	folders, err := borrow(platform)
	if command = slices.Concat(command, tools.CPUFlags, tools.Flags, folders.headers); err != nil {
		return command, err
	}
	return command, probeOnce(platform, command)
}

func probeOnce(platform *targets.Platform, command []string) error {
	probe, _ := probes.LoadOrStore(platform.Name+"\x00"+strings.Join(command, "\x00"),
		sync.OnceValue(func() error { return probeLibrary(platform, command) }))
	return probe.(func() error)()
}

// probes holds a once-only function for each compiler command, since a test run builds thousands of images.
var probes sync.Map

var missingLibrary = regexp.MustCompile(`(string|math|stdint)\.h|spec file|cc1plus`)

func probeLibrary(platform *targets.Platform, compiler []string) error {
	arguments := []string{"-fsyntax-only", "-include", "string.h", "-include", "math.h", "-x", "c", "-"}
	if tools := platform.Toolchain; len(tools.Probe) > 0 {
		arguments = tools.Probe
	} else if len(tools.SourceFlags) > 0 {
		arguments = slices.Concat([]string{"-fsyntax-only", "-include", "string.h"}, tools.SourceFlags, []string{"-"})
	}
	output, err := execute(context.Background(), "", nil, slices.Concat(compiler, arguments))
	switch {
	case err == nil:
		return nil
	case missingLibrary.MatchString(output):
		return missingTool(platform, "a C library for "+filepath.Base(compiler[0]), platform.Toolchain.LibraryPackage)
	}
	return fmt.Errorf("target %s: %s does not work (%w)%s", platform.Name, strings.Join(compiler, " "), err,
		quote(output))
}

// findEmulator returns the command that runs a platform's images, with {image} standing for one.
func findEmulator(platform *targets.Platform) ([]string, error) {
	if platform.Native() {
		return []string{"{image}"}, nil
	}
	if runsOnRTL(platform) {
		return findRTL(platform)
	}
	command := slices.Clone(platform.Run.Starter())
	role := "the emulator "
	if len(platform.Run.Flash) > 0 {
		role = "the flash command "
	}
	if command[0] = locate(command[0]); command[0] == "" {
		return nil, missingTool(platform, role+platform.Run.Starter()[0], platform.Run.Package)
	}
	return command, nil
}

// locate returns the absolute path of a program, or "". Tools run in a scratch folder, where a relative one fails.
func locate(program string) string {
	path, err := exec.LookPath(program)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return ""
	}
	return path
}
