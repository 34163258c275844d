package deployer

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates/emit"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling"
	"github.com/smelt/smelt/tiling/schedule"
	"github.com/smelt/smelt/tiling/streaming"
)

// hostedStackAllowance is left free where streaming can make room for it, on a target whose stack is not counted.
const hostedStackAllowance = 512

// attempt is a schedule with its memory planned.
type attempt struct {
	Deployment
	program *schedule.Program
	// functions names the function of each call, if the code was surveyed.
	functions map[*schedule.Call]string
	// ramMisfit and flashMisfit say which memory is too small.
	ramMisfit, flashMisfit error
	// spills is set if tensors may lie in the external memory.
	spills bool
}

func (d *Deployment) attempt(graph *layers.Graph, o Options, budget int) (*attempt, error) {
	a := &attempt{Deployment: *d, spills: o.spill}
	capacities, err := a.resizeMemories(o.Memory)
	if err != nil {
		return nil, err
	}
	o.Tiling.Budget = budget
	if a.program, err = tiling.Schedule(graph, o.Target, o.Tiling); err != nil {
		return nil, err
	}
	arena, err := a.allocate(a.program, o, capacities)
	if err != nil {
		return nil, err
	}
	if d.prefill != nil {
		a.ArenaBytes = max(a.ArenaBytes, d.prefill.ArenaBytes)
	}
	if o.Target.BareMetal() || o.mindsFlash() {
		survey, err := emit.Survey(a.emittable(a.program))
		if err != nil {
			return nil, err
		}
		a.Bounds, a.functions = survey.Bounds, survey.Functions
	}
	a.ramMisfit, a.flashMisfit = a.checkRAM(arena), a.checkConstants(o, "", a.ConstantBytes)
	return a, nil
}

func (d *Deployment) emittable(program *schedule.Program) emit.Model {
	var prefill *emit.Model
	if d.prefill != nil {
		prefill = &d.prefill.emitted
	}
	return emit.Model{
		Name: d.Name, Target: d.Target, Program: program, Inputs: d.Inputs, Outputs: d.Outputs,
		Variables: d.Parsed.Variables, Prefill: prefill,
		ArenaBytes: d.ArenaBytes, StateBytes: d.StateBytes, MemoryBytes: d.memoryBytes(), Placement: d.Placement,
	}
}

// besideArena is what a run needs of ram for its stack and the C library. An operating system has other memory for those.
func (d *Deployment) besideArena() int {
	if !d.Target.BareMetal() {
		return 0
	}
	return d.Bounds.Stack + d.Bounds.Static
}

// RAMBytes is the least capacity of ram that holds this plan.
func (d *Deployment) RAMBytes() int { return d.ArenaBytes + d.besideArena() }

var errArena = errors.New("the arena is too large")

func (d *Deployment) checkRAM(arena pool) error {
	limit, parts := cmp.Or(d.ArenaCapacity, tensor.MaxElements), ""
	if d.RAMBytes() <= limit {
		return nil
	}
	if d.besideArena() > 0 {
		parts = fmt.Sprintf("; that is %d for the arena, %d for the stack and %d for the C library's data",
			d.ArenaBytes, d.Bounds.Stack, d.Bounds.Static)
	}
	if peak := arena.peak(); peak != "" {
		parts += "; the peak holds " + peak
	}
	return fmt.Errorf("%w: it needs %d bytes, but ram has %d%s; "+
		"give --memory ram=SIZE if the chip has more, or shrink the model", errArena, d.RAMBytes(), limit, parts)
}

// fit schedules and allocates the graph: about as fast as the memories allow, or in the least RAM or flash.
func (d *Deployment) fit(graph *layers.Graph, o Options) (*schedule.Program, error) {
	if err := d.refuseHugeWeights(graph, o); err != nil {
		return nil, err
	}
	if o.Optimize == "ram" || o.Optimize == "flash" {
		o.Target = o.Target.Frugal()
	} else if (len(o.Memory) > 0 || o.Target.BareMetal()) && getsLavishKernels(graph, o.Target) {
		if a := d.fitLavishly(graph, o); a != nil {
			*d = a.Deployment
			return a.program, nil
		}
		o.Target = o.Target.Frugal()
	}
	a, err := d.fitRAM(graph, o)
	if err == nil && o.mindsFlash() {
		a, err = d.fitFlash(graph, o, a)
	}
	if err != nil {
		return nil, err
	}
	*d = a.Deployment
	return a.program, cmp.Or(a.ramMisfit, a.flashMisfit)
}

// fitLavishly returns a plan with lavish kernels, or nil if none fits with ease. The lean ones are a little slower, so
// within a budget of RAM they come second. Otherwise they are taken unless the others save over a twentieth of the RAM.
func (d *Deployment) fitLavishly(graph *layers.Graph, o Options) (best *attempt) {
	for _, o.Target = range []*targets.Platform{o.Target, o.Target.Lean()} {
		a, err := d.fitRAM(graph, o)
		if err != nil || !a.fitsWithEase(o) {
			continue
		} else if o.Memory[schedule.RAM] > 0 || o.Tiling.Cut != nil { // A trial checks the boxes that were last cut.
			return a
		} else if best == nil || 20*best.RAMBytes() >= 19*a.RAMBytes() {
			best = a
		}
	}
	return best
}

func getsLavishKernels(graph *layers.Graph, target *targets.Platform) (gets bool) {
	graph.Walk(func(l *layers.Layer) {
		if !gets {
			match, err := target.Bind(l)
			gets = err == nil && match.Binding.Lavish
		}
	})
	return gets
}

// fitsWithEase reports whether the plan fits all memories as it is, with nothing in the external one.
func (a *attempt) fitsWithEase(o Options) bool {
	return a.ramMisfit == nil && a.flashMisfit == nil && !a.spills &&
		a.Bounds.Flash <= cmp.Or(o.Memory[schedule.Flash], a.Bounds.Flash)
}

func (o Options) mindsFlash() bool { return o.Memory[schedule.Flash] > 0 || o.Optimize == "flash" }

// firstBudget streams by default on a plain microcontroller, whose RAM is scarce and whose overheads are known.
// With a budget, the fastest plan that meets it is wanted.
func (o Options) firstBudget() int {
	if !o.Target.BareMetal() || o.Target.HasDevice() || o.Tiling.Cores > 1 || o.Tiling.Scratchpad.Size > 0 ||
		o.Tiling.Cut != nil || o.Optimize == "ram" || o.Memory[schedule.RAM] > 0 || o.mindsFlash() {
		return 0
	}
	return streaming.NearlyFree
}

func (d *Deployment) fitRAM(graph *layers.Graph, o Options) (*attempt, error) {
	if o.Target.HasStagedMemory() {
		return d.fitStaged(graph, o)
	}
	best, err := d.attempt(graph, o, o.firstBudget())
	if err != nil || o.Target.HasDevice() { // a few rows at a time would leave a device idle
		return best, err
	}
	whole := best
	if best.program.Streams {
		if whole, err = d.attempt(graph, o, 0); err != nil {
			return nil, err
		} else if whole.RAMBytes() <= best.RAMBytes() {
			best = whole
		}
	}
	smaller := func(budget int) error {
		a, err := d.attempt(graph, o, budget)
		if err == nil && a.RAMBytes() < best.RAMBytes() {
			best = a
		}
		return err
	}
	if o.Optimize == "ram" {
		err = smaller(streaming.Thrifty)
	}
	if err != nil || best.ramMisfit == nil || best.ArenaCapacity == 0 {
		return best, err
	}
	// The planner may need more than the scheduler reckons, so each miss lowers the budget by as much.
	const mostTries = 6
	capacity := best.ArenaCapacity
	budget := capacity - cmp.Or(best.besideArena(), hostedStackAllowance) - best.StateBytes
	for try := 0; try < mostTries && budget > 0; try++ {
		a, err := d.attempt(graph, o, budget)
		if err != nil || a.ramMisfit == nil {
			return a, err
		}
		if a.program.Peak > budget {
			break
		}
		budget = a.program.Peak - (a.RAMBytes() - capacity)
	}
	if err = smaller(1); err != nil || best.ramMisfit == nil || o.Target.MemoryFor(targets.External).Name == "" {
		return best, err
	}
	// Other addresses may take a little more stack.
	for o.spill, best = true, whole; ; {
		o.spare = best.besideArena()
		if best, err = d.attempt(graph, o, 0); err != nil || best.ramMisfit == nil || best.besideArena() <= o.spare {
			return best, err
		}
	}
}
