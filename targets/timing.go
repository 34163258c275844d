package targets

import (
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Timing describes the core and its flash, from which cycles are estimated.
type Timing struct {
	// Core is one of the cores below, or empty or "none" for no estimate.
	Core string `yaml:"core"`
	// ClockMHz, if set, turns cycles into milliseconds.
	ClockMHz float64     `yaml:"clock_mhz"`
	Flash    FlashTiming `yaml:"flash"`
}

// FlashTiming describes the memory "flash". It serves one line at a time, behind fully associative LRU caches.
type FlashTiming struct {
	WaitStates int  `yaml:"wait_states"`
	Line       Size `yaml:"line"`
	// CacheLine is a whole number of lines, which are filled one by one. By default it is one.
	CacheLine        Size `yaml:"cache_line"`
	InstructionCache Size `yaml:"instruction_cache"`
	DataCache        Size `yaml:"data_cache"`
	// Prefetch reads the next line of code while one is executed.
	Prefetch bool `yaml:"prefetch"`
}

// The cores whose timings are modelled.
const (
	CortexM4  = "cortex-m4"
	CortexM55 = "cortex-m55"
	// RVV is no core, but counts beats: one for a scalar instruction, and one for each register of a vector one.
	RVV = "rvv"
)

// timedCores lists them.
var timedCores = []string{CortexM4, CortexM55, RVV}

// IsModelled reports whether cycles can be estimated.
func (t Timing) IsModelled() bool { return slices.Contains(timedCores, t.Core) }

// IsCalibrated reports whether the model has been compared with times measured on silicon.
func (t Timing) IsCalibrated() bool { return t.Core == CortexM4 }

// CyclesPerMAC is roughly what the tuned int8 kernels take. It is that of a Cortex-M4 for a core that is not modelled.
func (t Timing) CyclesPerMAC() float64 {
	switch t.Core {
	case CortexM55:
		return 0.2
	case RVV:
		return 0.45
	}
	return 1.1
}

// forgetUnlessNamed drops an inherited model if a child compiles for another core.
func (t *Timing) forgetUnlessNamed(cpuFlags []string) {
	if !slices.ContainsFunc(cpuFlags, func(flag string) bool {
		cpu, _, _ := strings.Cut(flag, "+")
		return cpu == "-mcpu="+t.Core || t.Core == RVV && strings.HasPrefix(flag, "-march=rv32")
	}) {
		*t = Timing{}
	}
}

func (t Timing) check(at yamlfile.Node) error {
	const mostWaitStates, longestLine, mostLines, mostCacheLines = 1000, 1024, 32, 4096
	f := t.Flash
	cacheLine := max(f.CacheLine, f.Line, 1)
	switch {
	case t.Core != "" && t.Core != "none" && !t.IsModelled():
		return at.At("core").Errorf("core is %q; use %s or none", t.Core, strings.Join(timedCores, ", "))
	case !(t.ClockMHz == 0 || t.ClockMHz >= 1e-3 && t.ClockMHz <= 1e5):
		return at.At("clock_mhz").Errorf("clock_mhz must be from 0.001 to 100000, or 0 if it is unknown")
	case f.WaitStates < 0 || f.WaitStates > mostWaitStates:
		return at.At("flash").Errorf("wait_states must be from 0 to %d", mostWaitStates)
	case f.WaitStates == 0:
		return nil
	case t.Core != CortexM4 && t.IsModelled():
		return at.At("flash").Errorf("the model of %s has all code and data in TCM; give wait_states: 0", t.Core)
	case f.Line < 4 || f.Line > longestLine || f.Line&(f.Line-1) != 0:
		return at.At("flash").Errorf("line must be a power of two from 4 to %d bytes", longestLine)
	case f.CacheLine%f.Line != 0 || f.CacheLine > mostLines*f.Line:
		return at.At("flash").Errorf("cache_line must be 1 to %d times line", mostLines)
	case max(f.InstructionCache, f.DataCache) > mostCacheLines*cacheLine:
		return at.At("flash").Errorf("a cache can have at most %d lines", mostCacheLines)
	}
	return nil
}
