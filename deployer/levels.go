package deployer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/memory"
	"github.com/smelt/smelt/passes"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
	"github.com/smelt/smelt/tiling/schedule"
)

// Level is what a run needs of one memory.
type Level struct {
	Name string
	Role targets.Role
	// Capacity is 0 where there is no limit. LowerBound is the most bytes that are live at one time.
	Capacity, Bytes, LowerBound int
}

// fitToTarget tells tiling of the cores and the scratchpad that the options leave it.
func (o *Options) fitToTarget() error {
	o.Tiling.Cores = cmp.Or(o.Cores, min(o.Target.DefaultCores, o.Target.Cores), o.Target.Cores)
	pad := o.Target.MemoryFor(targets.Scratchpad)
	pad.Size = cmp.Or(targets.Size(o.Memory[pad.Name]), pad.Size)
	o.Tiling.Scratchpad, o.Tiling.WeightsChange = pad, o.Placement.ExternalWeights
	// The size of an engine's weight memory decides which layers it takes.
	for i, m := range o.Target.Memories {
		if m.Role == targets.Weights && o.Memory[m.Name] > 0 {
			o.Target = new(*o.Target)
			o.Target.Memories = slices.Clone(o.Target.Memories)
			o.Target.Memories[i].Size = targets.Size(o.Memory[m.Name])
		}
	}
	return o.Target.CheckCores(o.Cores)
}

// passTarget is the target as the passes see it.
func (o *Options) passTarget() passes.Target {
	if o.Tiling.Scratchpad.Size == 0 {
		return o.Target
	}
	return tiling.NewGauge(o.Target, o.Tiling.Scratchpad)
}

func (d *Deployment) memoryBytes() map[string]int {
	bytes := map[string]int{}
	for _, level := range d.Levels {
		bytes[level.Name] = level.Bytes
	}
	return bytes
}

// checkPlaced proves that the offsets which tiling gave are within the capacity, and that no live bytes collide.
func (d *Deployment) checkPlaced(lifetimes []schedule.Lifetime, pad targets.Memory, capacity int) error {
	pad.Size = targets.Size(capacity)
	local := pool(slices.Clone(lifetimes))
	local = slices.DeleteFunc(local, func(l schedule.Lifetime) bool { return l.Buffer.Memory != pad.Name })
	if len(local) == 0 && pad.Role == targets.Weights {
		return nil
	}
	blocks, layout := local.blocks(), memory.Layout{Size: local.end()}
	for _, l := range local {
		layout.Offsets = append(layout.Offsets, l.Buffer.Offset)
	}
	layout.LowerBound, _ = local.fullest()
	if err := memory.Check(blocks, layout); err != nil {
		return fmt.Errorf("internal error in the plan of %s: %w", pad.Name, err)
	}
	if layout.Size > int(pad.Size) {
		return fmt.Errorf("internal error: the tiles take %d bytes of %s, which has %d",
			layout.Size, pad.Name, pad.Size)
	}
	d.Levels = append(d.Levels, Level{pad.Name, pad.Role, int(pad.Size), layout.Size, layout.LowerBound})
	return nil
}

// spill takes buffers from the arena until the rest fit so many bytes.
func spill(program *schedule.Program, arena pool, room int) (rest, spilled pool, err error) {
	// Inputs and outputs leave the arena last, and their lengths never.
	isPort, pinned := map[*schedule.Buffer]bool{}, map[*schedule.Buffer]bool{}
	for _, port := range slices.Concat(program.Inputs, program.Outputs) {
		isPort[port.Buffer] = true
		for _, length := range port.Lengths {
			if length != nil {
				pinned[length.Buffer] = true
			}
		}
	}
	for {
		bytes, live := arena.fullest()
		if bytes <= room {
			if bytes, _, err = arena.place(nil, 0); err != nil {
				return nil, nil, err
			}
		}
		live = slices.DeleteFunc(live, func(i int) bool { return pinned[arena[i].Buffer] })
		if bytes <= room || len(live) == 0 {
			return arena, spilled, nil
		}
		inner := slices.DeleteFunc(slices.Clone(live), func(i int) bool { return isPort[arena[i].Buffer] })
		if len(inner) > 0 {
			live = inner
		}
		buffers := make([]*schedule.Buffer, len(live))
		for k, i := range live {
			buffers[k] = arena[i].Buffer
		}
		leaving := schedule.ToSpill(buffers, bytes-room)
		chosen := slices.IndexFunc(arena, func(l schedule.Lifetime) bool { return l.Buffer == leaving })
		spilled = append(spilled, arena[chosen])
		arena = slices.Delete(arena, chosen, chosen+1)
	}
}

// placeExternal gives the buffers for which ram has no room their places in the external memory.
func (d *Deployment) placeExternal(spilled pool, capacities map[string]int) error {
	if len(spilled) == 0 {
		return nil
	}
	external := d.Target.MemoryFor(targets.External)
	for _, l := range spilled {
		l.Buffer.Memory = external.Name
	}
	end, bound, err := spilled.place(nil, 0)
	if limit := cmp.Or(capacities[external.Name], tensor.MaxElements); err == nil && end > limit {
		err = fmt.Errorf("the tensors for which ram has no room need %d bytes, but %s has %d; the peak holds %s; "+
			"give --memory %[2]s=SIZE if the chip has more, or shrink the model", end, external.Name, limit, spilled.peak())
	}
	d.Levels = append(d.Levels, Level{external.Name, external.Role, capacities[external.Name], end, bound})
	return err
}
