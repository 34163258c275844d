package targets

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Feature is something that an engine needs, and that a firmware may have to do without.
type Feature string

// The features.
const (
	// FPU is the floating-point unit and its registers, which vector instructions share.
	FPU Feature = "fpu"
	// Unaligned is loads and stores at addresses that are no multiple of their size.
	Unaligned Feature = "unaligned"
	// Vectors is the unit that the platform's Vector describes. The parsers of an engine that needs it get its traits.
	Vectors Feature = "vector"
)

// Demands reports whether the engine's kernels need a feature.
func (e *Engine) Demands(feature Feature) bool {
	return slices.Contains(e.Needs, feature) || feature == FPU && e.vector != Vector{} && !e.vector.OwnRegisters
}

func (e *Engine) checkNeeds(at yamlfile.Node) error {
	for i, feature := range e.Needs {
		if feature != FPU && feature != Unaligned && feature != Vectors {
			return at.At("needs", i).Errorf("an engine cannot need %q; use fpu, unaligned or vector", feature)
		}
	}
	return nil
}

// Without returns a copy of the platform whose kernels and flags do without a feature.
func (p *Platform) Without(feature Feature) (*Platform, error) {
	if p.HasDevice() {
		return nil, fmt.Errorf("target %s runs on a device, which cannot do without %q", p.Name, feature)
	}
	lesser := *p
	lesser.lacks = append(slices.Clip(p.lacks), feature)
	lesser.Toolchain.CPUFlags = flagsWithout(feature, p.Toolchain.CPUFlags)
	if feature == FPU && p.Vector.OwnRegisters {
		lesser.Toolchain.CPUFlags = withoutRISCVFloats(lesser.Toolchain.CPUFlags)
		lesser.Toolchain.LibraryCompiler = withoutRISCVFloats(p.Toolchain.LibraryCompiler)
	}
	lesser.Engines, lesser.runtime = nil, maps.Clone(p.runtime)
	for _, engine := range slices.Backward(p.Engines) {
		if engine.Demands(feature) {
			if feature == FPU {
				lesser.Drivers = slices.DeleteFunc(slices.Clone(lesser.Drivers), func(d Driver) bool { return d.Engine == engine.Name })
				continue
			}
			// Its helpers stay, since the compiler aligns what they load, and other engines build on them.
			engine = new(*engine)
			engine.Bindings = nil
		}
		lesser.Engines = slices.Insert(lesser.Engines, 0, engine)
		maps.Copy(lesser.runtime, engine.runtime)
	}
	return &lesser, nil
}

// flagsWithout changes the flags of 32-bit Arm, which alone name a floating-point ABI.
func flagsWithout(feature Feature, flags []string) []string {
	abi := slices.IndexFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-mfloat-abi=") })
	if abi < 0 {
		return flags
	}
	flags = slices.Clone(flags)
	if feature == Unaligned {
		return append(flags, "-mno-unaligned-access")
	}
	flags[abi] = "-mfloat-abi=soft"
	return slices.DeleteFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-mfpu=") })
}

var (
	riscvArchitecture = regexp.MustCompile(`^(-march=rv\d+)([a-y]+)(.*)`)
	riscvFloatABI     = regexp.MustCompile(`^(-mabi=(?:ilp32|lp64))[fd]$`)
	riscvFloatLetters = strings.NewReplacer("g", "ima", "f", "", "d", "", "v", "")
	riscvFloatVectors = regexp.MustCompile(`(_zve\d\d)[fd]`)
)

// withoutRISCVFloats takes the extensions F and D out of RISC-V's flags, and leaves the vectors of integers.
func withoutRISCVFloats(flags []string) (lesser []string) {
	for _, flag := range flags {
		if parts := riscvArchitecture.FindStringSubmatch(flag); parts != nil {
			flag = parts[1] + riscvFloatLetters.Replace(parts[2]) + riscvFloatVectors.ReplaceAllString(parts[3], "${1}x")
			if strings.Contains(parts[2], "v") {
				flag += "_zve64x_zvl128b"
			}
		}
		lesser = append(lesser, riscvFloatABI.ReplaceAllString(flag, "$1"))
	}
	return lesser
}

// Lacks reports whether the platform was made to do without a feature.
func (p *Platform) Lacks(feature Feature) bool { return slices.Contains(p.lacks, feature) }

// HasEngine reports whether the platform has, or inherits, an engine of the platform that is named.
func (p *Platform) HasEngine(platform, engine string) bool {
	return slices.ContainsFunc(p.Engines, func(e *Engine) bool { return e.Platform == platform && e.Name == engine })
}
