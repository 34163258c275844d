package emit

import (
	"cmp"
	"strings"

	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tiling/schedule"
)

// region is the part of a scratchpad or of an external memory that the model uses.
type region struct {
	targets.Memory
	// Symbol is its address, and Macro its size.
	Symbol, Macro string
	Bytes         int
	// Fixed says that it lies at the memory's origin, where no linker need put it.
	Fixed bool
}

func (e *emitter) declareRegions() {
	e.ConstantSection = cmp.Or(e.WeightsSection, e.Target.MemoryFor(targets.ForConstants).Section)
	for _, m := range e.Target.Memories {
		if bytes, used := e.MemoryBytes[m.Name]; used {
			symbol := e.symbol(cmp.Or(templates.Word(m.Name), "other") + "_memory")
			e.Regions = append(e.Regions, region{
				Memory: m, Symbol: symbol, Macro: strings.ToUpper(symbol) + "_BYTES", Bytes: max(bytes, 1),
				Fixed: m.Section == "" && m.Origin != 0,
			})
		}
	}
}

// regionOf returns the zero region for the arena's memory.
func (e *emitter) regionOf(memory string) region {
	for _, r := range e.Regions {
		if r.Name == memory {
			return r
		}
	}
	return region{}
}

// base spells the address from which a buffer's offset counts.
func (e *emitter) base(b *schedule.Buffer) string {
	return cmp.Or(e.regionOf(b.Memory).Symbol, "memory")
}

// withScratchpad adds the addresses and the sizes of the scratchpad and of the arena to what a target's template sees.
func (e *emitter) withScratchpad(f fields) fields {
	r := e.regionOf(e.Target.MemoryFor(targets.Scratchpad).Name)
	f["Scratchpad"], f["ScratchpadBytes"] = r.Symbol, r.Macro
	f["Arena"], f["ArenaBytes"] = "memory", e.Macro+"_ARENA_BYTES"
	return f
}

// memoryOf names a buffer's memory as the manifest does.
func (e *emitter) memoryOf(b *schedule.Buffer) string {
	if b.Data != nil {
		return cmp.Or(e.Target.MemoryFor(targets.ForConstants).Name, b.Memory)
	}
	return b.Memory
}
