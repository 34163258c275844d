package tiling

import (
	"fmt"
	"slices"

	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/symbolic"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/templates"
	"github.com/smelt/smelt/tensor"
	"github.com/smelt/smelt/tiling/schedule"
)

// scratchAlign suits any element type.
const scratchAlign = 8

// job is the scheduling of one bound layer.
type job struct {
	*scheduler
	layer *layers.Layer
	match *targets.Match
	// footprint has no reaches for a layer that is always computed whole.
	footprint [][]layers.Reach
	packed    []targets.Packed
	// lengths are the run-time lengths of the operands, and lengthVars the C variables that hold them.
	lengths    []*layers.Value
	lengthVars []string
}

func (s *scheduler) newJob(l *layers.Layer, match *targets.Match) (*job, error) {
	j := &job{scheduler: s, layer: l, match: match, footprint: make([][]layers.Reach, len(l.Inputs))}
	if op, ok := l.Op.(layers.Local); ok {
		j.footprint = op.Footprint(l)
	}
	var err error
	if match.Plan.Pack != nil {
		j.packed, err = match.Plan.Pack()
	}
	return j, err
}

// extents returns a value's shape, with a variable for each run-time length.
func (j *job) extents(v *layers.Value) []symbolic.Int {
	extents := symbolic.Consts(v.Shape)
	for axis, length := range v.Lengths {
		if length == nil {
			continue
		}
		if !slices.Contains(j.lengths, length) {
			j.lengths, j.lengthVars = append(j.lengths, length), append(j.lengthVars, j.variable("length"))
		}
		extents[axis] = symbolic.Var(j.lengthVars[slices.Index(j.lengths, length)], 0, v.Shape[axis])
	}
	return extents
}

// readLengths wraps steps in the definitions of the variables that extents has used.
func (j *job) readLengths(steps []schedule.Step) []schedule.Step {
	for i, length := range j.lengths {
		steps = []schedule.Step{&schedule.Let{Var: j.lengthVars[i], From: j.ref(length), Body: steps}}
	}
	return steps
}

// call renders the kernel for one box of the output, on the operands where they lie now. If the target has several
// cores or a scratchpad, distribute later replaces the call by steps that compute the same box in another order.
func (j *job) call(out box) (*schedule.Call, error) {
	w := j.newWork(out)
	for _, o := range w.operands {
		if o.role == input {
			o.first.Buffer.Overread = max(o.first.Buffer.Overread, j.match.Plan.Overread)
		}
		o.first.Buffer.Align = max(o.first.Buffer.Align, w.leastAlign())
		if o.role == state {
			j.generators = append(j.generators, o.first.Buffer)
		}
	}
	scratch := w.scratchBuffer(w.scratch(out.bounds()))
	step, err := w.render(w.operands, out, schedule.Ref{Buffer: scratch})
	if err != nil {
		return nil, err
	}
	w.noteMentions(step)
	if j.works[step] = w; j.target.HasDevice() {
		err = w.launch(step, scratch)
	}
	return step, err
}

func (j *job) scratchBuffer(bytes int) *schedule.Buffer {
	return &schedule.Buffer{Name: "scratch", Memory: schedule.RAM, Bytes: bytes, Align: max(scratchAlign, j.leastAlign())}
}

// leastAlign is what the kernel asks of the start of each buffer, beyond its type's alignment.
func (j *job) leastAlign() int {
	if j.match.Plan.InRAM {
		return j.target.ArenaAlign()
	}
	return 0
}

// render returns the call of the kernel for a box, with the arguments that its body mentions.
func (j *job) render(operands []operand, out box, scratch schedule.Ref) (*schedule.Call, error) {
	step := &schedule.Call{Layer: j.layer, Match: j.match}
	call := targets.Call{Op: j.layer.Op, Packed: map[string]targets.Operand{}, DualIssue: j.target.DualIssue}
	for _, o := range operands {
		seen := o.pass(step, out)
		seen.Align = j.alignment(step.Pointers[len(step.Pointers)-1].Ref)
		switch o.role {
		case input:
			call.Inputs = append(call.Inputs, seen)
		case packed:
			i := slices.IndexFunc(j.packed, func(p targets.Packed) bool { return p.Name == o.name })
			seen.Format = j.packed[i].Format
			call.Packed[o.name] = seen
		case output:
			call.Outputs = append(call.Outputs, seen)
			part, _ := o.part(out)
			step.Results = append(step.Results, schedule.Result{
				Name: o.name, First: o.address(part), Origin: part.origin, Shape: part.shape, Strides: o.strides,
			})
		}
	}
	if j.match.Plan.Scratch != nil || j.match.Plan.Launch != nil {
		scratch.Type = tensor.Uint8
		step.Pointers = append(
			step.Pointers,
			schedule.Pointer{Name: "scratch", Ref: scratch, Written: true, Scratch: true},
		)
	}

	var err error
	if step.Kernel, err = j.match.Render(call); err != nil {
		return nil, err
	}
	mentioned := templates.Identifiers(step.Kernel.Body)
	step.Pointers = slices.DeleteFunc(
		step.Pointers,
		func(p schedule.Pointer) bool { return !slices.Contains(mentioned, p.Name) },
	)
	step.Ints = slices.DeleteFunc(step.Ints, func(n schedule.Int) bool { return !slices.Contains(mentioned, n.Name) })
	return step, nil
}

// pass adds to a call the arguments for the part of the operand that a box of the output needs, and returns that part
// as the kernel sees it.
func (o operand) pass(call *schedule.Call, out box) targets.Operand {
	parameter := func(name string, value symbolic.Int) symbolic.Int {
		if value.IsConst() {
			return value
		}
		call.Ints = append(call.Ints, schedule.Int{Name: name, Value: value})
		return symbolic.Var(name, value.Low(), value.High())
	}
	part, before := o.part(out)
	seen := targets.Operand{Name: o.name, Type: o.first.Type, Strides: o.strides, Full: o.full}
	for axis := range o.strides {
		seen.Shape = append(seen.Shape, parameter(fmt.Sprintf("%s_size%d", o.name, axis), part.shape[axis]))
		seen.Origin = append(seen.Origin, parameter(fmt.Sprintf("%s_origin%d", o.name, axis), part.origin[axis]))
		seen.Before = append(seen.Before, parameter(fmt.Sprintf("%s_pad%d", o.name, axis), before[axis]))
	}
	first := o.address(part)
	if first.Type.Bits() < 8 {
		seen.Offset, first.Offset = parameter(o.name+"_offset", first.Offset), symbolic.Int{}
	}
	call.Pointers = append(call.Pointers, schedule.Pointer{Name: o.name, Ref: first, Written: o.isWritten()})
	return seen
}
