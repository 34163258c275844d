package targets

import "slices"

// Bfloat16 is what changes for a target to multiply in bfloat16. One without CPUFlags has no instructions for that.
type Bfloat16 struct {
	// CPUFlags follow the toolchain's.
	CPUFlags []string `yaml:"cpu_flags"`
	// Command, if set, replaces that of an emulator.
	Command []string `yaml:"command"`
}

// InBfloat16 returns a copy of the platform whose vector kernels round the operands of float products to bfloat16, if
// it has instructions for those.
func (p *Platform) InBfloat16() *Platform {
	fast := *p
	if fast.asksBfloat16 = true; p.Bfloat16.CPUFlags == nil || p.Vector == (Vector{}) {
		return &fast
	}
	fast.Vector.Bfloat16 = true
	fast.suitEngines()
	fast.Toolchain.CPUFlags = slices.Concat(p.Toolchain.CPUFlags, p.Bfloat16.CPUFlags)
	if !p.Native() && len(p.Bfloat16.Command) > 0 {
		fast.Run.Command = p.Bfloat16.Command
	}
	return &fast
}

// LacksBfloat16 reports whether InBfloat16 had to leave the products as they are.
func (p *Platform) LacksBfloat16() bool { return p.asksBfloat16 && !p.Vector.Bfloat16 }
