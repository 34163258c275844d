package tiling

import (
	"slices"

	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// slot is where the parts of an operand lie in the scratchpad.
type slot struct {
	*operand
	index  int
	buffer *schedule.Buffer
	// It has one or two copies, each of a shape and so many bytes. A part stays for a period of tiles.
	shape                 tensor.Shape
	copies, bytes, period int
}

// start is the address of the copy that a tile uses.
func (s slot) start(tile symbolic.Int) schedule.Ref {
	t := s.first.Type
	return schedule.Ref{
		Buffer: s.buffer,
		Type:   t,
		Offset: tile.Div(s.period).Mod(s.copies).Times(s.bytes * 8 / t.Bits()),
	}
}

// local returns where a tile's part lies. Its axes have the order and the directions that they have outside, without
// the gaps.
func (s slot) local(part box, tile symbolic.Int) site {
	local := site{s.start(tile), part.origin, s.strides, s.shape}
	if perByte := 8 / s.first.Type.Bits(); perByte > 1 {
		lowest, _ := s.ends(part)
		local.first.Offset = local.first.Offset.Add(s.address(part).Offset).Sub(lowest.Div(perByte).Times(perByte))
		return local
	}
	local.strides = tensor.Dense(s.shape, s.axisOrder()).Strides
	for axis, stride := range s.strides {
		if stride < 0 {
			local.first.Offset = local.first.Offset.Plus(max(s.shape[axis]-1, 0) * local.strides[axis])
		}
		local.strides[axis] *= min(max(stride, -1), 1)
	}
	return local
}

// axisOrder is the order of the operand's axes in memory. Of two with one stride, the kernel's innermost comes last.
func (o *operand) axisOrder() tensor.Order {
	order := o.layout.Order
	if len(order) == 0 {
		order = tensor.RowMajor(len(o.full))
	}
	return tensor.Permute(order, tensor.View{Shape: o.full, Strides: o.strides}.Transpose(order).Order())
}

// ends returns the offsets of the lowest and the highest element of a box.
func (s site) ends(b box) (lowest, highest symbolic.Int) {
	lowest = s.address(b).Offset
	highest = lowest
	for axis, stride := range s.strides {
		lowest = lowest.Add(b.shape[axis].Plus(-1).Times(min(stride, 0)))
		highest = highest.Add(b.shape[axis].Plus(-1).Times(max(stride, 0)))
	}
	return lowest, highest
}

// stretch is an axis of a copy: how many steps it has, and the elements that one takes in the tensor and in the slot.
type stretch struct {
	count     symbolic.Int
	far, near int
}

// transfer returns the copies of the part of an operand that a tile needs, into its slot or out of it.
func (p *pipeline) transfer(s slot, cell box, tile symbolic.Int, inbound bool) []schedule.Step {
	part, _ := s.part(cell)
	if s.isWritten() && s.reaches == nil {
		// A kernel with no footprint may write anywhere in its output, whatever the lengths at run time.
		part.shape = symbolic.Consts(s.full)
	}
	for axis, stride := range s.strides {
		// One copy serves all tiles along a broadcast axis, even if the first of them reads none of it.
		if stride == 0 {
			part = part.with(axis, part.origin[axis], symbolic.Const(min(s.full[axis], 1)))
		}
	}
	local := s.local(part, tile)
	far, near := s.address(part), local.first
	var stretches []stretch
	if perByte := 8 / far.Type.Bits(); perByte > 1 {
		lowest, highest := s.ends(part)
		far = schedule.Ref{Buffer: far.Buffer, Type: tensor.Uint8, Offset: lowest.Div(perByte)}
		near = schedule.Ref{Buffer: s.buffer, Type: tensor.Uint8, Offset: s.start(tile).Offset.Div(perByte)}
		stretches = []stretch{{highest.Div(perByte).Sub(far.Offset).Plus(1), 1, 1}}
	} else {
		far.Offset, _ = s.ends(part)
		near.Offset, _ = site{near, part.origin, local.strides, s.shape}.ends(part)
		stretches = s.stretches(part, local)
	}
	steps := p.copies(stretches, far, near, inbound)
	for _, extent := range part.shape {
		steps = guard(extent.Plus(-1), steps...)
	}
	return steps
}

// stretches lists the axes of a copy from the innermost, joined where both ends allow. The first is a run of elements.
func (s slot) stretches(part box, local site) []stretch {
	stretches := []stretch{{symbolic.Const(1), 1, 1}}
	for _, axis := range slices.Backward(s.axisOrder()) {
		if s.shape[axis] <= 1 || part.shape[axis].High() <= 1 {
			continue
		}
		next := stretch{
			part.shape[axis],
			max(s.strides[axis], -s.strides[axis]),
			max(local.strides[axis], -local.strides[axis]),
		}
		last := &stretches[len(stretches)-1]
		if n := last.count.High(); last.count.IsConst() && next.far == n*last.far && next.near == n*last.near {
			last.count = next.count.Times(n)
		} else {
			stretches = append(stretches, next)
		}
	}
	return stretches
}

// copies makes the first two stretches a Copy, and the others loops around it.
func (p *pipeline) copies(stretches []stretch, far, near schedule.Ref, inbound bool) []schedule.Step {
	if last := len(stretches) - 1; last > 1 {
		outer := stretches[last]
		loop := &schedule.For{Var: p.variable("plane"), Count: outer.count}
		plane := counter(loop.Var, outer.count.High())
		far.Offset, near.Offset = far.Offset.Add(plane.Times(outer.far)), near.Offset.Add(plane.Times(outer.near))
		loop.Body = p.copies(stretches[:last], far, near, inbound)
		return []schedule.Step{loop}
	}
	size, rows := far.Type.Bytes(1), stretch{count: symbolic.Const(1)}
	if len(stretches) > 1 {
		rows = stretches[1]
	}
	c := &schedule.Copy{
		From: far, To: near, Rows: rows.count, Bytes: stretches[0].count.Times(size),
		FromPitch: rows.far * size, ToPitch: rows.near * size, Inbound: inbound, Overlapped: p.double, Outer: p.outer,
	}
	if !inbound {
		c.From, c.To, c.FromPitch, c.ToPitch = c.To, c.From, c.ToPitch, c.FromPitch
	}
	return []schedule.Step{c}
}
