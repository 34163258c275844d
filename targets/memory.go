package targets

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/smelt/smelt/internal/yamlfile"
)

// Memory is one address range of a platform. The arena lies in "ram", and code in "flash", as do the constants unless
// another memory is for them.
type Memory struct {
	Name   string `yaml:"name"`
	Origin Size   `yaml:"origin"`
	// Size is 0 where there is no limit.
	Size Size `yaml:"size"`
	Role Role `yaml:"role"`
	// Section is the linker section that places a memory with a role. A scratchpad or an external memory that has none
	// lies at its Origin, or, if that is 0, is a plain array.
	Section string `yaml:"section"`
	// DoubleBuffer lets copies to and from a scratchpad or a staged memory go on while kernels compute.
	DoubleBuffer bool `yaml:"double_buffer"`
	// Staged says that only a DMA of its own reaches the memory, and copies between it and ram alone.
	Staged bool `yaml:"staged"`
	// Engine names the owner of a memory for Weights.
	Engine string `yaml:"engine"`
	// BytesPerCycle is the bandwidth of the memory's DMA, or 0 for the default.
	BytesPerCycle float64 `yaml:"bytes_per_cycle"`
}

// CopyCycles estimates the time that the memory's DMA takes.
func (m Memory) CopyCycles(bytes int) float64 {
	const usual = 4
	return float64(bytes) / cmp.Or(m.BytesPerCycle, usual)
}

// Role is what a memory is used for. At most one memory has each, or one for each engine.
type Role string

// The roles.
const (
	// Scratchpad is the small memory on which kernels compute. Tiles are copied into it and out of it.
	Scratchpad Role = "scratchpad"
	// External holds the tensors for which "ram" has no room.
	External Role = "external"
	// ForConstants holds the weights.
	ForConstants Role = "constants"
	// Weights is where one engine reads its constants, once they have been loaded there.
	Weights Role = "weights"
)

// MemoryFor returns the memory that has a role, or the zero Memory.
func (h *Hardware) MemoryFor(role Role) Memory {
	if i := slices.IndexFunc(h.Memories, func(m Memory) bool { return m.Role == role }); i >= 0 {
		return h.Memories[i]
	}
	return Memory{}
}

// HasStagedMemory reports whether anything must go through ram on its way to the kernels.
func (h *Hardware) HasStagedMemory() bool {
	return slices.ContainsFunc(h.Memories, func(m Memory) bool { return m.Staged })
}

// CheckCores refuses more cores than the platform has.
func (p *Platform) CheckCores(wanted int) error {
	switch {
	case wanted <= max(p.Cores, 1):
		return nil
	case p.Cores <= 1:
		return fmt.Errorf("target %s has one core, so it cannot use %d; leave out --cores", p.Name, wanted)
	}
	return fmt.Errorf("target %s has %d cores, so it cannot use %d; give --cores %[2]d or fewer",
		p.Name, p.Cores, wanted)
}

func (h *Hardware) check(file yamlfile.Node) error {
	const mostCores = 4096
	if h.Cores < 0 || h.Cores > mostCores {
		return file.At("cores").Errorf("cores must be from 1 to %d", mostCores)
	}
	if h.DefaultCores < 0 {
		return file.At("default_cores").Errorf("default_cores cannot be negative")
	}
	if h.Alignment > 4096 || h.Alignment&(h.Alignment-1) != 0 {
		return file.At("alignment").Errorf("alignment must be a power of two, at most 4096")
	}
	if h.LeastWork < 0 {
		return file.At("least_work").Errorf("least_work cannot be negative")
	}
	for i, m := range h.Memories {
		if err := m.check(h.Memories[:i]); err != nil {
			return file.At("memories", i).Errorf("memory %q: %w", m.Name, err)
		}
	}
	if err := h.Timing.check(file.At("timing")); err != nil {
		return err
	}
	return h.checkDevice(file.At("device"))
}

var sectionPattern = regexp.MustCompile(`^[\w.,$]*$`)

// IsSectionName reports whether a name, which may be empty, can stand for a linker section in C and in assembly.
func IsSectionName(name string) bool { return sectionPattern.MatchString(name) }

func (m Memory) check(earlier []Memory) error {
	const align = 16
	holdsTensors := m.Role == Scratchpad || m.Role == External || m.Role == Weights
	switch {
	case m.Name == "" || slices.ContainsFunc(earlier, func(e Memory) bool { return e.Name == m.Name }):
		return errors.New("it needs a name of its own")
	case !holdsTensors && m.Role != ForConstants && m.Role != "":
		return fmt.Errorf("its role is %q; use scratchpad, external, constants or weights", m.Role)
	case (m.Role == Weights) != (m.Engine != ""):
		return errors.New("the role weights and the key engine go together, as in \"role: weights, engine: npu\"")
	case m.Role != "" && slices.ContainsFunc(earlier, func(e Memory) bool { return e.Role == m.Role && e.Engine == m.Engine }):
		return fmt.Errorf("another memory has the role %s already", m.Role)
	case holdsTensors && (m.Name == "ram" || m.Name == "flash"):
		return fmt.Errorf("ram holds the arena and flash the code; give the %s memory another name", m.Role)
	case m.Role == Scratchpad && m.Size == 0:
		return errors.New("a scratchpad needs a size")
	case m.Role == Weights && m.Size == 0:
		return errors.New("an engine's weight memory needs a size")
	case m.Staged && m.Role != External && m.Role != ForConstants:
		return errors.New("only a memory with the role external or constants can be staged")
	case m.Staged && m.Name == "ram":
		return errors.New("copies are staged through ram; give the outer memory another name")
	case m.DoubleBuffer && m.Role != Scratchpad && !m.Staged:
		return errors.New("only a scratchpad can have double_buffer, or a memory that is staged")
	case m.BytesPerCycle != 0 && (m.Role != Scratchpad && !m.Staged || !(m.BytesPerCycle >= 0.001)):
		return errors.New("only a scratchpad can have bytes_per_cycle, or a memory that is staged; it must be 0.001 or more")
	case m.Section != "" && m.Role == "":
		return errors.New("only a memory with a role can have a section")
	case !IsSectionName(m.Section):
		return fmt.Errorf("%q is no section's name; use letters, digits, dots and underscores", m.Section)
	case holdsTensors && m.Origin%align != 0:
		return fmt.Errorf("its origin must be a multiple of %d", align)
	}
	return nil
}
