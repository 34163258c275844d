package cuda

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/targets/internal/scalar"
	"github.com/smelt/smelt/tensor"
)

// teams gives each of Count rows a Team of threads, whose members are Stride threads apart.
type teams struct {
	grid
	Count, Team, Stride int
}

// formTeams is for rows of so many steps of work, of which so many lie side by side in memory.
func formTeams(count, work, abreast, multiprocessors int) teams {
	const mostThreads, usualThreads, usualSteps, sector = 512, 128, 8, 8
	busy := multiprocessors * 1024
	t := teams{Count: count, Stride: min(powerOfTwo(abreast), warpSize)}
	if count < multiprocessors*warpSize {
		t.Stride = min(t.Stride, sector)
	}
	t.Team = min(powerOfTwo(work), mostThreads/t.Stride)
	for t.Team > 1 && count*t.Team > busy && work < t.Team*usualSteps {
		t.Team /= 2
	}
	t.Threads = max(t.Team*t.Stride, warpSize, min(powerOfTwo(count)*t.Team, usualThreads))
	t.Blocks = symbolic.CeilDiv(count, t.Threads/t.Team)
	return t
}

// Member numbers a thread within its team.
func (t teams) Member() symbolic.Int { return t.thread().Div(t.Stride).Mod(t.Team) }

// Row numbers the thread's team.
func (t teams) Row() symbolic.Int {
	inBlock := t.thread().Div(t.Stride * t.Team).Times(t.Stride).Add(t.thread().Mod(t.Stride))
	return t.block().Times(t.Threads / t.Team).Add(inBlock)
}

// totalType is that in which a thread combines so many elements. Long sums of floats would drift.
func totalType(t tensor.Type, op layers.ScalarOp, count int) tensor.Type {
	const longestSum = 256
	if t.IsFloat() && op == layers.Add && count > longestSum {
		return tensor.Float64
	}
	return t.Arithmetic()
}

// rows is a layer that combines the Length elements of each row, into a number of the type Total.
type rows struct {
	teams
	Length  int
	Share   share
	Combine layers.ScalarOp
	Total   tensor.Type
	// Holds says that a thread keeps its elements in registers between passes.
	Holds bool
	// If the output has no such rows, Y has only the counter `row`.
	X, Y   *access
	Others []*access
}

// Element spells the register that holds the current element.
func (r rows) Element() string {
	return fmt.Sprintf("held[%v][%v]", r.Share.Steps.Index(), r.X.Lanes().Index())
}

func foldedAxes(op layers.Op) (axes []int, combine layers.ScalarOp, keepsRows bool) {
	switch op := op.(type) {
	case layers.Reduce:
		return op.Axes, op.Op, false
	case layers.ArgReduce:
		return []int{op.Axis}, op.Op, false
	case layers.Softmax:
		return []int{op.Axis}, layers.Add, true
	case layers.QSoftmax:
		return []int{op.Axis}, layers.Add, true
	case layers.QNorm:
		return op.Axes, layers.Add, true
	case layers.LayerNorm:
		return op.Axes, layers.Add, true
	}
	return op.(layers.RMSNorm).Axes, layers.Add, true
}

func newRows(c *targets.Call, multiprocessors int) rows {
	const mostHeld = 32
	folded, combine, keepsRows := foldedAxes(c.Op)
	shape, order := c.X().Full, c.X().Order()
	isFolded := func(axis int) bool { return slices.Contains(folded, axis) }
	kept := slices.DeleteFunc(slices.Clone(order), isFolded)
	along := slices.DeleteFunc(slices.Clone(order), func(axis int) bool { return !isFolded(axis) })
	find := func(o targets.Operand) *access {
		axes := axesOf(o, shape)
		return reach(o, count("row", tensor.Permute(axes, kept)...), count("k", tensor.Permute(axes, along)...))
	}
	r := rows{Length: tensor.Permute(shape, along).Size(), Combine: combine, X: find(c.X()), Y: find(c.Y())}
	for _, in := range c.Inputs[1:] {
		r.Others = append(r.Others, find(in))
	}
	moved, abreast := append(slices.Clone(r.Others), r.X), 1
	if keepsRows {
		moved = append(moved, r.Y)
	}
	if r.X.Step() == 1 {
		inRuns(widestLoad, moved...)
	} else if across := r.X.counters[0].innermost(); across.stride == 1 {
		abreast = across.extent
	}
	r.teams = formTeams(shape.Size()/r.Length, r.Length/r.X.Width, abreast, multiprocessors)
	r.Share = newShare("k", r.Length, r.Team, r.X.Width)
	r.Share.End = "length"
	if !keepsRows {
		r.splitRows(multiprocessors)
	}
	own := r.Share.Steps.End.High() * r.X.Width
	r.Holds, r.Total = keepsRows && own <= mostHeld, totalType(c.X().Type, combine, own)
	if !r.Holds {
		r.Share.Steps = r.Share.Steps.unrolledBy(4)
	}
	return r
}

// splitRows gives each of the Parts a stretch of the row, of which it leaves a total or a position.
func (r *rows) splitRows(multiprocessors int) {
	const leastSteps, widestResult = 4, 8
	each := r.split(r.Share.Steps.End.High(), leastSteps, multiprocessors) * r.Team * r.X.Width
	part := newShare("k", each, r.Team, r.X.Width)
	r.Share.Steps, r.Share.First = part.Steps, r.part().Times(each).Add(part.First)
	r.scratchBytes = r.Count * r.Parts * widestResult
}

func parseRows(l *layers.Layer, plan *targets.Plan) error {
	cooperate(plan, func(c *targets.Call) rows { return newRows(c, plan.Multiprocessors) })
	return requireAllPlain(l)
}

func parseQSoftmax(l *layers.Layer, plan *targets.Plan) error {
	return cmp.Or(parseRows(l, plan), scalar.ParsePowers(l, plan))
}
