package targets

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Hardware is the part of a target.yaml that says how to build and run an image. A manifest that extends another
// starts from the other's values, and replaces each scalar and each list that it gives.
type Hardware struct {
	// DualIssue says that the core can issue a load beside a multiplication, for kernels that schedule their code.
	DualIssue bool `yaml:"dual_issue"`
	// Cores is how many cores share each layer; 0 means 1.
	Cores int `yaml:"cores"`
	// DefaultCores is how many are used unless more are asked for; 0 means all.
	DefaultCores int `yaml:"default_cores"`
	// Alignment is a power of two at whose multiples tensors and constants begin, unless they are smaller.
	Alignment Size `yaml:"alignment"`
	// LeastWork is the multiply-accumulates or elements that make it worth starting one more core.
	LeastWork int       `yaml:"least_work"`
	Memories  []Memory  `yaml:"memories"`
	Timing    Timing    `yaml:"timing"`
	Vector    Vector    `yaml:"vector"`
	Bfloat16  Bfloat16  `yaml:"bfloat16"`
	Device    Device    `yaml:"device"`
	Toolchain Toolchain `yaml:"toolchain"`
	Board     Board     `yaml:"board"`
	Run       Run       `yaml:"run"`
}

// Native reports whether images run directly on this machine.
func (h *Hardware) Native() bool { return len(h.Run.Starter()) == 0 }

// Sanitizes reports whether images can be built with the sanitizers.
func (h *Hardware) Sanitizes() bool { return h.Native() && len(h.Toolchain.Probe) == 0 }

// ArenaAlign is the alignment that generated code asks of the arena and of external weights.
func (h *Hardware) ArenaAlign() int { return max(16, int(h.Alignment)) }

// BareMetal reports whether images run with no operating system. Such a board has a linker script.
func (h *Hardware) BareMetal() bool {
	return slices.ContainsFunc(h.Board.Names(), func(name string) bool {
		return path.Ext(strings.TrimSuffix(name, ".tmpl")) == ".ld"
	})
}

// forgetPackages drops the Debian packages of the programs that a child replaces.
func (h *Hardware) forgetPackages(child Hardware) {
	if compiler := child.Toolchain.Compiler; compiler != "" && compiler != h.Toolchain.Compiler {
		h.Toolchain.CompilerPackage, h.Toolchain.LibraryPackage, h.Toolchain.LibraryCompiler = "", "", nil
	}
	if !child.Native() && (h.Native() || child.Run.Starter()[0] != h.Run.Starter()[0]) {
		h.Run.Package = ""
	}
}

// anchor makes the commands work from any folder: {target} becomes the manifest's, and so does the start of a
// program's or an include folder's relative path. The name of a root in braces becomes that.
func (h *Hardware) anchor(target, folder string) {
	h.Toolchain.addRoots(target, folder)
	pairs := []string{"{target}", folder}
	for _, root := range h.Toolchain.Roots {
		pairs = append(pairs, "{"+root.Name+"}", root.Folder)
	}
	expand := strings.NewReplacer(pairs...).Replace
	program := func(name string) string {
		if name = expand(name); strings.Contains(name, "/") && !filepath.IsAbs(name) {
			return filepath.Join(folder, name)
		}
		return name
	}
	tools := &h.Toolchain
	lists := []*[]string{
		&tools.CPUFlags, &tools.Flags, &tools.LinkFlags, &tools.Libraries, &h.Run.Command, &h.Run.Flash, &h.Run.Identify,
	}
	for _, list := range lists {
		*list = slices.Clone(*list)
		for i, word := range *list {
			(*list)[i] = expand(word)
		}
	}
	tools.Includes = slices.Clone(tools.Includes)
	for i, include := range tools.Includes {
		tools.Includes[i] = within(folder, expand(include))
	}
	tools.Compiler, tools.LibraryCompiler = program(tools.Compiler), slices.Clone(tools.LibraryCompiler)
	for _, command := range [][]string{tools.LibraryCompiler, h.Run.Command, h.Run.Flash, h.Run.Identify} {
		if len(command) > 0 {
			command[0] = program(command[0])
		}
	}
}

// Toolchain says how to compile and link for a platform. The compiler takes GCC's options.
type Toolchain struct {
	Compiler string `yaml:"compiler"`
	// CompilerPackage and LibraryPackage are the Debian packages of the compiler and of its C library.
	CompilerPackage string `yaml:"compiler_package"`
	LibraryPackage  string `yaml:"library_package"`
	// LibraryCompiler, if set, is a GCC and its flags. The compiler has no C library of its own, and takes the folders
	// of headers and libraries that this one names.
	LibraryCompiler []string `yaml:"library_compiler"`
	// CPUFlags choose the instruction set and the ABI. They and Flags are given to every compilation and link.
	CPUFlags  []string `yaml:"cpu_flags"`
	Flags     []string `yaml:"flags"`
	LinkFlags []string `yaml:"link_flags"`
	// Includes are the folders of a vendor's headers. Unlike flags, they also hold under a firmware's own build.
	Includes []string `yaml:"includes"`
	// Paths names folders, such as an SDK's. Loading moves them to Roots.
	Paths map[string]string `yaml:"paths"`
	Roots []Root            `yaml:"-"`
	// Libraries follow the objects in a link.
	Libraries []string `yaml:"libraries"`
	// SourceFlags precede each source that has the device's suffix.
	SourceFlags []string `yaml:"source_flags"`
	// StrictFlags, if set, replace those with which GCC takes only ISO C99 and makes errors of warnings.
	StrictFlags []string `yaml:"strict_flags"`
	// Probe, if set, is arguments on which a compiler succeeds that takes only the commonest of GCC's options.
	Probe []string `yaml:"probe"`
}
