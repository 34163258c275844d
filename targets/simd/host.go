package simd

import (
	"os"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/smelt/smelt/targets"
)

// host says whether this machine runs a built-in platform. The kernels know nothing of it.
type host struct {
	platform, processor string
	// present tells that this machine runs the instruction set, and dotProducts that it has those of bytes too.
	present, dotProducts bool
	// plainFlags are for a processor without the dot products.
	plainFlags []string
	// matrices tells that it has those of matrices too, which the matrixFlags allow.
	matrices    bool
	matrixFlags []string
	// bfloat16 tells that it has the dot products of those.
	bfloat16 bool
}

var hasAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasFMA

// hosts has the better of two that can be present together first.
var hosts = []host{
	{
		platform: "x86-avx512", processor: "a processor with AVX-512",
		present:     hasAVX2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL && cpu.X86.HasAVX512DQ,
		dotProducts: cpu.X86.HasAVX512VNNI, plainFlags: []string{"-march=skylake-avx512"},
		bfloat16: cpu.X86.HasAVX512BF16,
	},
	{
		platform: "x86-avx-vnni", processor: "a processor with AVX-VNNI", present: hasAVX2 && cpu.X86.HasAVXVNNI,
		dotProducts: true,
	},
	{platform: "x86-avx2", processor: "a processor with AVX2", present: hasAVX2, dotProducts: true},
	{
		platform: "aarch64", processor: "an AArch64 processor", present: runtime.GOARCH == "arm64",
		dotProducts: cpu.ARM64.HasASIMDDP, plainFlags: []string{"-march=armv8-a"}, bfloat16: hasArmBfloat16(),
		matrices: cpu.ARM64.HasI8MM, matrixFlags: []string{"-march=armv8.2-a+dotprod+i8mm"},
	},
}

// hasArmBfloat16 asks Linux, since the package cpu does not tell.
func hasArmBfloat16() bool {
	if runtime.GOARCH != "arm64" {
		return false
	}
	info, err := os.ReadFile("/proc/cpuinfo")
	return err == nil && slices.Contains(strings.Fields(string(info)), "bf16")
}

// Best names the fastest platform that this machine runs, if any.
func Best() string {
	if i := slices.IndexFunc(hosts, func(h host) bool { return h.present }); i >= 0 {
		return hosts[i].platform
	}
	return ""
}

// suitToHost builds and runs a platform natively if this machine can, and otherwise says what it lacks.
func suitToHost(p *targets.Platform) {
	i := slices.IndexFunc(hosts, func(h host) bool { return h.platform == p.Name })
	if i < 0 {
		return
	}
	h, tools := hosts[i], &p.Toolchain
	if !h.present {
		p.Run.Lacks = h.processor
		return
	}
	tools.Compiler, tools.CompilerPackage, tools.LibraryPackage = "cc", "gcc", "libc6-dev"
	tools.LinkFlags, p.Run = nil, targets.Run{}
	if !h.dotProducts {
		tools.CPUFlags = h.plainFlags
	} else if h.matrices {
		tools.CPUFlags = h.matrixFlags
	}
	if !h.bfloat16 {
		p.Bfloat16 = targets.Bfloat16{}
	}
}
