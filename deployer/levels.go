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
	o.Tiling.Scratchpad = pad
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

// checkScratchpad proves that the offsets which tiling gave are within the capacity, and that no live bytes collide.
func (d *Deployment) checkScratchpad(lifetimes []schedule.Lifetime, pad targets.Memory) error {
	if pad.Size == 0 {
		return nil
	}
	local := pool(
		slices.DeleteFunc(
			slices.Clone(lifetimes),
			func(l schedule.Lifetime) bool { return l.Buffer.Memory != pad.Name },
		),
	)
	blocks, layout := local.blocks(), memory.Layout{Size: local.end()}
	for _, l := range local {
		layout.Offsets = append(layout.Offsets, l.Buffer.Offset)
	}
	layout.LowerBound, _ = local.fullest()
	if err := memory.Check(blocks, layout); err != nil {
		return fmt.Errorf("internal error in the plan of %s: %w", pad.Name, err)
	}
	if layout.Size > int(pad.Size) {
		return fmt.Errorf(
			"internal error: the tiles take %d bytes of %s, which has %d",
			layout.Size,
			pad.Name,
			pad.Size,
		)
	}
	d.Levels = append(d.Levels, Level{pad.Name, pad.Role, int(pad.Size), layout.Size, layout.LowerBound})
	return nil
}

// spill moves buffers to the external memory until the rest fit so many bytes, and returns that rest.
func (d *Deployment) spill(program *schedule.Program, arena pool, room int, capacities map[string]int) (pool, error) {
	external := d.Target.MemoryFor(targets.External)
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
	var spilled pool
	for {
		bytes, live := arena.fullest()
		if bytes <= room {
			var err error
			if bytes, _, err = arena.place(nil, 0); err != nil {
				return nil, err
			}
		}
		live = slices.DeleteFunc(live, func(i int) bool { return pinned[arena[i].Buffer] })
		if bytes <= room || len(live) == 0 {
			break
		}
		if inner := slices.DeleteFunc(slices.Clone(live), func(i int) bool { return isPort[arena[i].Buffer] }); len(
			inner,
		) > 0 {
			live = inner
		}
		// The smallest that is enough goes, or else the largest.
		slices.SortStableFunc(live, func(a, b int) int { return arena[a].Buffer.Bytes - arena[b].Buffer.Bytes })
		chosen := live[len(live)-1]
		if i := slices.IndexFunc(live, func(i int) bool { return arena[i].Buffer.Bytes >= bytes-room }); i >= 0 {
			chosen = live[i]
		}
		arena[chosen].Buffer.Memory = external.Name
		spilled = append(spilled, arena[chosen])
		arena = slices.Delete(arena, chosen, chosen+1)
	}
	end, bound, err := spilled.place(nil, 0)
	if limit := cmp.Or(capacities[external.Name], tensor.MaxElements); err == nil && end > limit {
		err = fmt.Errorf("the tensors for which ram has no room need %d bytes, but %s has %d; the peak holds %s; "+
			"give --memory %[2]s=SIZE if the chip has more, or shrink the model", end, external.Name, limit, spilled.peak())
	}
	if len(spilled) > 0 {
		d.Levels = append(d.Levels, Level{external.Name, external.Role, capacities[external.Name], end, bound})
	}
	return arena, err
}
