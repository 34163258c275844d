package targets

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/yamlfile"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
)

// WeightMemory returns the memory from which an engine reads its constants, or the zero Memory.
func (h *Hardware) WeightMemory(e *Engine) Memory {
	if i := slices.IndexFunc(h.Memories, func(m Memory) bool { return m.Engine == e.Name }); i >= 0 {
		return h.Memories[i]
	}
	return Memory{}
}

// WeightLimit is the most bytes of constants that one call of an engine may read, or 0 where there is no limit.
func (h *Hardware) WeightLimit(e *Engine) int {
	limit := h.WeightMemory(e).Size
	if e.Regions != nil && e.Regions.MaxWeights > 0 {
		limit = min(cmp.Or(limit, e.Regions.MaxWeights), e.Regions.MaxWeights)
	}
	return int(limit)
}

// Padded is the room that so many bytes take among others, where each begins as the arena does.
func (h *Hardware) Padded(bytes int) int { return symbolic.RoundUp(bytes, h.ArenaAlign()) }

// checkWeights refuses a layer whose constants alone are more than its engine can hold.
func (h *Hardware) checkWeights(e *Engine, l *layers.Layer, plan *Plan) error {
	limit, bytes := h.WeightLimit(e), 0
	if limit == 0 {
		return nil
	}
	if plan.Pack != nil {
		packed, err := plan.Pack()
		if err != nil {
			return err
		}
		for _, p := range packed {
			bytes += h.Padded(len(p.Data.Data))
		}
	}
	for i, v := range l.Inputs {
		if root := v.Root(); v.IsConstant() && !plan.Packs(i) {
			bytes += h.Padded(root.Type.Bytes(root.Shape.Size()) + plan.Overread)
		}
	}
	if bytes > limit {
		return fmt.Errorf("its weights take %d bytes, and the engine has room for %d", bytes, limit)
	}
	return nil
}

// checkWeightMemories makes sure that each belongs to an engine that there is.
func (p *Platform) checkWeightMemories(at yamlfile.Node) error {
	var names []string
	for _, e := range p.Engines {
		names = append(names, e.Name)
	}
	for i, m := range p.Memories {
		if m.Role == Weights && !slices.Contains(names, m.Engine) {
			return at.At(i, "engine").Errorf("memory %q: there is no engine %q; use one of %q", m.Name, m.Engine, names)
		}
	}
	return nil
}
