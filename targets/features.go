package targets

import (
	"fmt"
	"maps"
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
)

// Demands reports whether the engine's kernels need a feature.
func (e *Engine) Demands(feature Feature) bool {
	return slices.Contains(e.Needs, feature) || feature == FPU && e.vector != Vector{}
}

func (e *Engine) checkNeeds(at yamlfile.Node) error {
	for i, feature := range e.Needs {
		if feature != FPU && feature != Unaligned {
			return at.At("needs", i).Errorf("an engine cannot need %q; use fpu or unaligned", feature)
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
	lesser.Engines, lesser.runtime = nil, maps.Clone(p.runtime)
	for _, engine := range slices.Backward(p.Engines) {
		if engine.Demands(feature) {
			if feature == FPU {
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

// Lacks reports whether the platform was made to do without a feature.
func (p *Platform) Lacks(feature Feature) bool { return slices.Contains(p.lacks, feature) }

// HasEngine reports whether the platform has, or inherits, an engine of the platform that is named.
func (p *Platform) HasEngine(platform, engine string) bool {
	return slices.ContainsFunc(p.Engines, func(e *Engine) bool { return e.Platform == platform && e.Name == engine })
}
