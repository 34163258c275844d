package deployer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/memory"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

// allocate gives each buffer in RAM its offset, with the state first, and returns the buffers that share the arena.
func (d *Deployment) allocate(program *schedule.Program, o Options, capacities map[string]int) (pool, error) {
	lifetimes := program.Lifetimes()
	for _, m := range o.Target.Memories {
		if m.Role != targets.Scratchpad && m.Role != targets.Weights {
			continue
		}
		if err := d.checkPlaced(lifetimes, m, capacities[m.Name]); err != nil {
			return nil, err
		}
	}
	var arena, spilled pool
	d.ArenaBytes = 1 // C has no empty arrays
	align := max(d.Target.ArenaAlign(), d.Target.Device.Align)
	for _, lifetime := range lifetimes {
		b := lifetime.Buffer
		b.Align = max(b.Align, d.Target.Device.Align)
		if wish := int(d.Target.Alignment); b.Memory == schedule.RAM && b.Bytes >= wish {
			b.Align = max(b.Align, wish)
		}
		switch {
		case b.Data != nil:
			d.ConstantBytes += b.Bytes
		case b.Memory == d.Target.MemoryFor(targets.External).Name:
			spilled = append(spilled, lifetime)
		case b.Memory != schedule.RAM:
		case b.State:
			b.Offset = d.StateBytes
			d.StateBytes += symbolic.RoundUp(b.Bytes, align)
			d.ArenaBytes = max(d.ArenaBytes, d.StateBytes+b.Overread)
		case o.KeepBuffers:
			arena = append(arena, schedule.Lifetime{Buffer: b, End: 1})
		default:
			arena = append(arena, lifetime)
		}
	}
	d.ArenaCapacity = capacities[schedule.RAM]
	if o.spill {
		var err error
		if arena, spilled, err = spill(program, arena, d.ArenaCapacity-o.spare-d.StateBytes); err != nil {
			return nil, err
		}
	}
	if err := d.placeExternal(spilled, capacities); err != nil {
		return nil, err
	}
	end, bound, err := arena.place(program.Body, d.StateBytes)
	d.ArenaBytes, d.ArenaLowerBound = max(d.ArenaBytes, end), bound
	return arena, err
}

// resizeMemories returns the capacity of each memory. A board grows with a greater capacity but does not shrink with
// a lesser one, since its own code and stack need room beside the model.
func (d *Deployment) resizeMemories(sizes map[string]int) (map[string]int, error) {
	resized := *d.Target
	resized.Memories = slices.Clone(resized.Memories)
	capacities := map[string]int{}
	for i, m := range resized.Memories {
		capacities[m.Name] = cmp.Or(sizes[m.Name], int(m.Size))
		if m.Size > 0 {
			resized.Memories[i].Size = max(m.Size, targets.Size(sizes[m.Name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		if _, ok := capacities[name]; !ok {
			return nil, fmt.Errorf("target %s has no memory %q; it has %s",
				resized.Name, name, strings.Join(slices.Sorted(maps.Keys(capacities)), ", "))
		}
	}
	d.Target = &resized
	return capacities, nil
}

// pool is the buffers that share a memory.
type pool []schedule.Lifetime

func (p pool) blocks() []memory.Block {
	blocks := make([]memory.Block, len(p))
	for i, l := range p {
		blocks[i] = memory.Block{Start: l.Start, End: l.End, Size: l.Buffer.Bytes, Align: l.Buffer.Align}
	}
	return blocks
}

// place gives the buffers their offsets, from a start on, so that moves among the steps are spared where they can be.
// It returns where they end, and where they would at best.
func (p pool) place(steps []schedule.Step, start int) (end, lowerBound int, err error) {
	blocks := p.blocks()
	layout := memory.Plan(blocks, memory.Options{})
	for i, l := range p {
		l.Buffer.Offset = start + layout.Offsets[i]
	}
	p.spareMoves(steps, start, start+layout.Size)
	for i, l := range p {
		layout.Offsets[i] = l.Buffer.Offset - start
	}
	if err := memory.Check(blocks, layout); err != nil {
		return 0, 0, fmt.Errorf("internal error in the memory plan: %w", err)
	}
	return p.end(), start + layout.LowerBound, nil
}

// end is the first byte that no buffer reaches.
func (p pool) end() int {
	end := 0
	for _, l := range p {
		end = max(end, l.Buffer.Offset+l.Buffer.Bytes+l.Buffer.Overread)
	}
	return end
}

// fullest returns the most bytes that are live at once, and which buffers those are.
func (p pool) fullest() (bytes int, live []int) {
	_, live = memory.Peak(p.blocks())
	for _, i := range live {
		bytes += p[i].Buffer.Bytes
	}
	return bytes, live
}

// peak names the largest buffers that are live when the most bytes are.
func (p pool) peak() string {
	const mostShown = 4
	_, live := p.fullest()
	slices.SortStableFunc(live, func(a, b int) int { return p[b].Buffer.Bytes - p[a].Buffer.Bytes })
	var texts []string
	for _, i := range live[:min(len(live), mostShown)] {
		texts = append(texts, fmt.Sprintf("%q (%d bytes)", cmp.Or(p[i].Buffer.Name, "a temporary"), p[i].Buffer.Bytes))
	}
	return strings.Join(texts, ", ")
}
