package deployer

import (
	"cmp"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tiling/schedule"
)

// fitStaged plans for a target with an outer memory, where tiles share ram with the tensors. The planner may need more
// than the scheduler reckons, so each miss leaves that less. The last try takes the least that there can be.
func (d *Deployment) fitStaged(graph *layers.Graph, o Options) (*attempt, error) {
	const mostTries = 6
	capacities, err := new(*d).resizeMemories(o.Memory)
	if err != nil {
		return nil, err
	}
	capacity, budget := capacities[schedule.RAM], 0
	o.Tiling.RAM = cmp.Or(o.Tiling.RAM, capacity)
	for try := 1; ; try++ {
		a, err := d.attempt(graph, o, budget)
		if err != nil || a.ramMisfit == nil || o.Tiling.RAM <= 1 {
			return a, err
		}
		if o.Tiling.RAM -= max(a.RAMBytes()-capacity, capacity>>(mostTries+2-try)); o.Tiling.RAM < 1 || try == mostTries {
			o.Tiling.RAM = 1
		}
		if o.Target.MemoryFor(targets.External).Name == "" {
			budget = o.Tiling.RAM // with nowhere to spill, tensors shrink only by streaming
		}
	}
}
