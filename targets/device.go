package targets

import (
	"math/bits"
	"regexp"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Device describes a processor with memory of its own, on whose many threads a host launches kernels.
type Device struct {
	// Block is how many threads go into a block, where each computes a box of its own. It is 0 if there is no device.
	Block int `yaml:"block"`
	// Threads is the most that share a layer in that way.
	Threads int `yaml:"threads"`
	// Multiprocessors is how many blocks it takes to occupy the device.
	Multiprocessors int `yaml:"multiprocessors"`
	// Align is the multiple of bytes at which every buffer and constant begins.
	Align int `yaml:"align"`
	// Suffix ends the names of the sources, such as ".cu".
	Suffix string `yaml:"suffix"`
	// Qualifier lets both sides call a helper that is declared "static inline".
	Qualifier string `yaml:"qualifier"`
	// Name is what a machine lacks if it has none of the Files. Simulator is the target to try then.
	Name      string   `yaml:"name"`
	Files     []string `yaml:"files"`
	Simulator string   `yaml:"simulator"`
	// NativeFlags replace the toolchain's CPUFlags in an image for this machine's own device, if the compiler takes
	// them. A manifest that gives CPUFlags does not inherit them.
	NativeFlags []string `yaml:"native_flags"`
}

// Launch is the threads of a cooperative kernel. An extent of 0 counts as 1.
type Launch struct {
	Grid, Block [3]int
	// SharedBytes is what each block gets besides the shared arrays that the kernel declares.
	SharedBytes int
	// ScratchBytes is the least size of `scratch`, which all blocks share.
	ScratchBytes int
	// Joins launches the kernel again once all blocks have ended, with a single block along y. That is how blocks
	// can add up what they have left in `scratch` in a fixed order, and without atomics.
	Joins bool
}

// HasDevice reports whether kernels run on a device.
func (h *Hardware) HasDevice() bool { return h.Device.Block > 0 }

var suffixPattern = regexp.MustCompile(`^\.\w+$`)

func (h *Hardware) checkDevice(at yamlfile.Node) error {
	const leastAlign, mostMultiprocessors = 16, 4096
	switch d := h.Device; {
	case d.Block == 0:
		return nil
	case d.Block < 0 || d.Threads < d.Block:
		return at.Errorf("a device needs a block of 1 or more, and at least as many threads")
	case d.Multiprocessors < 0 || d.Multiprocessors > mostMultiprocessors:
		return at.Errorf("a device has from 1 to %d multiprocessors, not %d", mostMultiprocessors, d.Multiprocessors)
	case d.Align < leastAlign || bits.OnesCount(uint(d.Align)) != 1:
		return at.Errorf("a device's align must be a power of two, and at least %d", leastAlign)
	case !suffixPattern.MatchString(d.Suffix):
		return at.Errorf("a device needs the suffix of its sources, such as .cu")
	case h.Cores > 1 || h.MemoryFor(Scratchpad).Name != "" || h.MemoryFor(External).Name != "":
		return at.Errorf("a target with a device can have no cores, scratchpad or external memory")
	case h.HasStagedMemory() || h.MemoryFor(Weights).Name != "":
		return at.Errorf("a target with a device can have no staged memory, and none for an engine's weights")
	}
	return nil
}
