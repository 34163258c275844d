package tiling

import (
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// work is a box of a layer's output, with the places of the operands.
type work struct {
	*job
	out      box
	operands []operand
	// splits are the plan's, made stricter by what cannot be cut where the operands lie.
	splits []targets.Split
	// order is how the output's axes lie in memory.
	order tensor.Order
	// effort is the multiply-accumulates or the elements read for one element of the output.
	effort float64
	// floor is where the tensors that stay in the scratchpad end, while the work runs.
	floor int
	// spare is the bytes of ram that the tensors leave it. Outer is set while it is tiled into those.
	spare int
	outer bool
}

type role int

const (
	input role = iota
	packed
	output
	// state is read and written.
	state
)

// operand is a tensor that a kernel may be given.
type operand struct {
	name   string
	role   role
	layout targets.Layout
	// full is the static shape, and extents the one at run time.
	full    tensor.Shape
	extents []symbolic.Int
	reaches []layers.Reach
	// inside says, for each reach, that it never leads into padding.
	inside []bool
	// mentioned says that the kernel uses it.
	mentioned bool
	site
}

// site is where an operand, or the part of it that a tile needs, lies.
type site struct {
	// first is the address of the element whose index is origin.
	first   schedule.Ref
	origin  []symbolic.Int
	strides []int
	// room is how many positions of each axis it holds.
	room tensor.Shape
}

func (o operand) isWritten() bool { return o.role >= output }

func (j *job) newWork(out box) *work {
	l, plan := j.layer, j.match.Plan
	y := l.Outputs[0]
	w := &work{job: j, out: out, order: y.Place.Order()}
	add := func(o operand, first schedule.Ref, place tensor.View) {
		o.full, o.mentioned = place.Shape, true
		o.site = site{first, make([]symbolic.Int, len(o.full)), place.Strides, o.full}
		for axis, reach := range o.reaches {
			inside := !reach.IsWhole() && staysInside(reach, j.extents(y)[reach.Axis], o.extents[axis])
			o.inside = append(o.inside, inside)
		}
		w.operands = append(w.operands, o)
	}
	total := max(l.MACs(), y.Shape.Size())
	if op, ok := l.Op.(layers.Forest); ok {
		const macsPerWalk = 64
		total = max(total, y.Shape[0]*len(op.Trees)*macsPerWalk)
	}
	for i, v := range l.Inputs {
		o := operand{name: targets.OperandName("x", i), layout: plan.In[i], extents: j.extents(v), reaches: j.footprint[i]}
		add(o, j.ref(v), v.Place)
		total = max(total, v.Shape.Size())
	}
	w.effort = float64(total) / float64(max(y.Shape.Size(), 1))
	for _, p := range j.packed {
		first := schedule.Ref{Buffer: j.constant(templates.After(l.Nodes, p.Name), p.Data), Type: p.Data.Type}
		o := operand{
			name:    p.Name,
			role:    packed,
			extents: symbolic.Consts(p.Data.Shape),
			reaches: []layers.Reach{p.Reach},
		}
		add(o, first, tensor.Contiguous(p.Data.Shape))
	}
	_, local := l.Op.(layers.Local)
	for i, v := range l.Outputs {
		o := operand{name: targets.OperandName("y", i), role: output, layout: plan.Out[i], extents: j.extents(v)}
		for axis := 0; local && axis < v.Rank(); axis++ {
			o.reaches = append(o.reaches, layers.Follow(axis))
		}
		add(o, j.ref(v), v.Place)
	}
	if layers.IsRandom(l.Op) {
		generator := schedule.Ref{Buffer: newBuffer("generator", tensor.Uint64, 1), Type: tensor.Uint64}
		generator.Buffer.State = true
		add(operand{name: "generator", role: state}, generator, tensor.View{})
	}
	w.limitSplits(local)
	return w
}

// staysInside reports whether all of an output's axis reads no position outside an operand's.
func staysInside(reach layers.Reach, from, extent symbolic.Int) bool {
	start, end := reach.Span(symbolic.Int{}, from)
	return start.Low() >= 0 && extent.Sub(end).Low() >= 0
}

// noteMentions learns from the kernel for the whole box which operands it uses.
func (w *work) noteMentions(call *schedule.Call) {
	for i, o := range w.operands {
		w.operands[i].mentioned = slices.ContainsFunc(
			call.Pointers,
			func(p schedule.Pointer) bool { return p.Name == o.name },
		)
	}
}

// limitSplits forbids the cuts whose parts could not run in any order, or at once.
func (w *work) limitSplits(local bool) {
	y := w.layer.Outputs[0]
	w.splits = slices.Clone(w.match.Plan.Splits)
	for axis := range w.splits {
		granule := max(w.splits[axis].Granule, 1)
		whole := !local || w.splits[axis].Static && !w.out.shape[axis].IsConst()
		for _, o := range w.operands {
			if o.role == input && w.overwrites(o) {
				whole = whole || !slices.Contains(o.reaches, layers.Follow(axis))
			}
			if perByte := 8 / o.first.Type.Bits(); local && o.role == output && perByte > 1 {
				// Parts must not share a byte, where they meet on this axis or at the end of an outer one's position.
				for granule*o.strides[axis]%perByte != 0 {
					granule *= 2
				}
				whole = whole || !o.address(w.out).Offset.Mod(perByte).Is(0)
				for other, stride := range o.strides {
					whole = whole || o.full[other] > 1 && stride > o.strides[axis] && stride%perByte != 0
				}
			}
		}
		if w.splits[axis].Granule = granule; whole {
			w.splits[axis].Granule = max(y.Shape[axis], 1)
		}
	}
}

// overwrites reports whether the output may lie where an input does.
func (w *work) overwrites(x operand) bool {
	return w.match.Plan.InPlace && x.full.Equal(w.layer.Outputs[0].Shape) &&
		slices.ContainsFunc(
			w.operands,
			func(y operand) bool { return y.role == output && y.first.Buffer == x.first.Buffer },
		)
}

// scratch is the working memory for a box.
func (w *work) scratch(shape tensor.Shape) int {
	if w.match.Plan.Scratch == nil {
		return 0
	}
	return w.match.Plan.Scratch(shape)
}

// part returns the box of the operand that a box of the output needs, and how much padding comes before it.
func (o operand) part(out box) (in box, before []symbolic.Int) {
	in, before = footprint(out, o.reaches, o.extents)
	for axis, reach := range o.reaches {
		if o.inside[axis] && (o.isWritten() || out.shape[reach.Axis].Low() > 0) {
			start, end := reach.Span(out.origin[reach.Axis], out.shape[reach.Axis])
			in.origin[axis], before[axis] = start, symbolic.Int{}
			in.shape[axis] = end.Sub(start).Within(0, o.full[axis])
		}
	}
	return in, before
}

// address is that of the first element of a box.
func (s site) address(b box) schedule.Ref {
	at := s.first
	for axis, stride := range s.strides {
		index := b.origin[axis].Sub(s.origin[axis])
		if b.shape[axis].Low() <= 0 {
			// The origin of an empty box may lie past the end, where no pointer may.
			index = symbolic.Min(index, symbolic.Const(max(s.room[axis]-1, 0)))
		}
		at.Offset = at.Offset.Add(index.Times(stride))
	}
	return at
}

// span is the most positions of an operand's axis that a cell needs, wherever in the grid it lies.
func (w *work) span(o *operand, axis int, cell tensor.Shape) int {
	if axis >= len(o.reaches) || o.reaches[axis].IsWhole() {
		return o.full[axis]
	}
	r := o.reaches[axis]
	positions, blocks := cell[r.Axis], 0
	if r.Divisor > 1 {
		// The first block is entered at most this far in.
		step := w.match.Plan.Splits[r.Axis].Granule
		if origin := w.out.origin[r.Axis]; origin.IsConst() {
			step = symbolic.GCD(positions, origin.High())
		}
		step = symbolic.GCD(max(step, 1)*r.Scale, r.Divisor)
		blocks = r.Divisor - step + (r.First%step+step)%step
	}
	blocks = (blocks+(positions-1)*r.Scale+r.Last-r.First)/r.Divisor + 1
	return max(0, min(blocks*r.Block, o.full[axis]))
}
