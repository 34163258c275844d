package probe

import (
	"encoding/binary"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// trace is every box that the kernels of a run computed.
type trace struct {
	// sites are the places in the code that send boxes, by their numbers.
	sites []site
	// boxes has those of each output that are yet to be taken, in the order in which they were computed.
	boxes map[*layers.Value][]box
}

type site struct {
	output  *layers.Value
	strides []int
}

// box is a part of an output, whose elements lie in data as the view says.
type box struct {
	origin []int
	view   tensor.View
	data   *tensor.Tensor
}

// watch returns a step followed by those that send what it has computed, while that still lies where it was written.
func (t *trace) watch(step schedule.Step) schedule.Step {
	switch s := step.(type) {
	case *schedule.Call:
		return sequence(s, t.send(s))
	case *schedule.Parallel:
		// The cores run undisturbed, and then one sends the share of each.
		return sequence(s, &schedule.For{
			Var: s.Var, Count: symbolic.Const(s.Count), Body: []schedule.Step{t.send(sequence(s.Body...))},
		})
	}
	return schedule.MapInner(step, t.watch)
}

// send returns steps that compute nothing, and send the boxes of a step's calls.
func (t *trace) send(step schedule.Step) schedule.Step {
	call, isCall := step.(*schedule.Call)
	if _, bodies := schedule.Parts(step); len(bodies) > 0 {
		return schedule.MapInner(step, t.send)
	} else if !isCall {
		return sequence()
	}
	var steps []schedule.Step
	for i, result := range call.Results {
		if slices.ContainsFunc(call.Pointers, func(p schedule.Pointer) bool { return p.Name == result.Name }) {
			steps = append(steps, t.sendBox(call.Layer.Outputs[i], result))
		}
	}
	return sequence(steps...)
}

// sendBox sends all that lies from a box's first element to its last, after the site's number, the position of that
// first element in its byte, and the box's origin and shape.
func (t *trace) sendBox(output *layers.Value, r schedule.Result) schedule.Step {
	first, skipped, bits := r.First, symbolic.Int{}, r.First.Type.Bits()
	if perByte := 8 / bits; perByte > 1 {
		first.Type, first.Offset, skipped = tensor.Uint8, first.Offset.Div(perByte), first.Offset.Mod(perByte)
	}
	elements := skipped.Plus(1)
	for axis, stride := range r.Strides {
		elements = elements.Add(r.Shape[axis].Plus(-1).Times(stride))
	}
	numbers := slices.Concat([]symbolic.Int{symbolic.Const(len(t.sites)), skipped}, r.Origin, r.Shape)
	t.sites = append(t.sites, site{output, r.Strides})
	var step schedule.Step = &schedule.Hook{
		Function: "smelt_probe_trace", Data: &first,
		Ints: append([]symbolic.Int{elements, symbolic.Const(bits), symbolic.Const(len(numbers))}, numbers...),
	}
	for _, extent := range r.Shape {
		step = &schedule.When{Test: extent.Plus(-1), Body: []schedule.Step{step}}
	}
	return step
}

// receive adds the box that a note holds.
func (t *trace) receive(note []byte) error {
	if len(note) < 4 || binary.LittleEndian.Uint32(note) >= uint32(len(t.sites)) {
		return errGarbled
	}
	s := t.sites[binary.LittleEndian.Uint32(note)]
	rank := len(s.strides)
	numbers := make([]int32, 2+2*rank)
	read, err := binary.Decode(note, binary.LittleEndian, numbers)
	if err != nil || slices.Min(numbers) < 0 {
		return errGarbled
	}
	b := box{view: tensor.View{Strides: s.strides, Offset: int(numbers[1])}}
	elements := b.view.Offset + 1
	for axis, stride := range s.strides {
		origin, extent := int(numbers[2+axis]), int(numbers[2+rank+axis])
		if extent == 0 || origin+extent > s.output.Shape[axis] {
			return errGarbled
		}
		b.origin, b.view.Shape = append(b.origin, origin), append(b.view.Shape, extent)
		elements += (extent - 1) * stride
	}
	b.data = &tensor.Tensor{Type: s.output.Type, Shape: tensor.Shape{elements}, Data: note[read:]}
	if len(b.data.Data) != b.data.Type.Bytes(elements) {
		return errGarbled
	}
	if _, dense := layers.ProducedBy[layers.Compact](s.output); dense {
		b.view.Strides = tensor.Contiguous(b.view.Shape).Strides
	}
	t.boxes[s.output] = append(t.boxes[s.output], b)
	return nil
}

// take fills a tensor with the next boxes of an output, as far as there are any, and returns how many elements it set.
func (t *trace) take(output *layers.Value, into *tensor.Tensor) (taken int, err error) {
	whole := tensor.Contiguous(into.Shape)
	for taken < into.Size() && len(t.boxes[output]) > 0 {
		b := t.boxes[output][0]
		t.boxes[output] = t.boxes[output][1:]
		for axis, extent := range b.view.Shape {
			if b.origin[axis]+extent > into.Shape[axis] {
				return taken, errGarbled
			}
		}
		corner, index := whole.At(b.origin), make([]int, len(b.origin))
		for range b.view.Shape.Size() {
			into.Set(corner+whole.At(index), b.data.At(b.view.At(index)))
			advance(index, b.view.Shape)
			taken++
		}
	}
	return taken, nil
}

// advance moves an index to the next element in row-major order.
func advance(index []int, shape tensor.Shape) {
	for axis := len(index) - 1; axis >= 0; axis-- {
		if index[axis]++; index[axis] < shape[axis] {
			return
		}
		index[axis] = 0
	}
}
