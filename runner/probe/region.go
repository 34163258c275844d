package probe

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// What passes between the layers of a region never leaves its engine. So the model first runs with each of them as a
// region of its own, which shows them all; the real region must then give what its layers gave one by one.

// execution is what the target made of a layer's inputs.
type execution struct{ in, out []*tensor.Tensor }

// runApart returns the executions of each layer of the regions, in their order.
func (s Subject) runApart(ctx context.Context) (_ map[*layers.Layer][]execution, err error) {
	if s.Deployment, err = s.Deployment.Apart(); err != nil || s.Deployment == nil {
		return nil, err
	}
	r := s.newReplay(ctx, Goals{})
	r.records = true
	_, _, err = s.replay(ctx, r)
	return r.alone, err
}

// callback is an op that a function computes.
type callback struct {
	layers.Op
	eval func(in, out []*tensor.Tensor) error
}

func (c callback) Eval(in, out []*tensor.Tensor) error { return c.eval(in, out) }

// regionRun is the replay of one run of a region.
type regionRun struct {
	*replay
	*targets.Region
	layer *layers.Layer
	// got has what the target gave, and is nil if it did not get that far.
	got []*tensor.Tensor
	// guessed is set once Go has stood in for a layer that may differ from it, and unseen lists all that it stood in for.
	guessed bool
	unseen  []*layers.Layer
}

// region gives the target's results, and judges them and the layers within.
func (r *replay) region(l *layers.Layer, region *targets.Region, in, out []*tensor.Tensor) error {
	run := &regionRun{replay: r, Region: region, layer: l, got: out}
	for i, v := range l.Outputs {
		if taken, err := r.take(v, out[i]); err != nil {
			return err
		} else if taken == 0 && v.Uses > 0 {
			run.got = nil
		}
	}
	if run.got == nil && !r.cutShort {
		r.differs(l, &Difference{Layer: l, Tensor: l.Outputs[0].Name, Size: out[0].Size()})
	}
	want, err := run.evaluate(in)
	if err != nil {
		return err
	}
	for i, v := range l.Outputs {
		if run.got == nil {
			copy(out[i].Data, want[i].Data)
		} else if d := compareOutput(v.Name, out[i], want[i]); d != nil && !run.guessed {
			d.Layer, d.Joined = l, run.unseen == nil
			r.differs(l, d)
		}
	}
	for _, member := range run.unseen {
		r.count(member, run.got != nil && !run.guessed && !r.anyUndefined(l.Inputs))
	}
	return nil
}

// evaluate returns the outputs that the region should give.
func (r *regionRun) evaluate(in []*tensor.Tensor) ([]*tensor.Tensor, error) {
	body := &layers.Graph{Inputs: r.Body.Inputs, Outputs: slices.Clone(r.Body.Outputs)}
	for _, l := range r.Body.Layers {
		copied := *l
		if _, isView := l.Op.(layers.View); !isView {
			copied.Op = callback{l.Op, func(in, out []*tensor.Tensor) error { return r.member(l, in, out) }}
		}
		if body.Layers = append(body.Layers, &copied); r.outermost[r.layer] {
			body.Outputs = append(body.Outputs, r.toDump(l)...)
		}
	}
	results, err := body.Evaluate(in...)
	if err != nil {
		return nil, err
	}
	for i := len(r.Outputs); i < len(results); i++ {
		r.Tensors = append(r.Tensors, ports.Data{Name: body.Outputs[i].Name, Tensors: results[i : i+1]})
	}
	return results[:len(r.Outputs)], nil
}

// member judges one layer as the target ran it alone, and gives what it should make of the inputs that it has here.
func (r *regionRun) member(l *layers.Layer, in, out []*tensor.Tensor) error {
	var seen *execution
	if len(r.Layers) == 1 && r.got != nil {
		if seen = (&execution{in, r.got}); r.records {
			r.alone[l] = append(r.alone[l], *seen)
		}
	} else if queue := r.alone[l]; len(queue) > 0 && !r.records {
		seen, r.alone[l] = &queue[0], queue[1:]
	}
	if seen != nil && r.Verify {
		want, err := r.expect(l, seen.in, out)
		if err != nil && !errors.Is(err, errNoEvaluation) {
			return err
		}
		var d *Difference
		if err == nil {
			d = compareLayer(l, r.accuracy[l], seen.in, seen.out, want, 0)
		}
		r.differs(r.layer, d)
		r.count(l, d == nil && err == nil)
	}
	sameData := func(a, b *tensor.Tensor) bool { return bytes.Equal(a.Data, b.Data) }
	if seen != nil && slices.EqualFunc(in, seen.in, sameData) {
		copyAll(out, seen.out)
		return nil
	}
	r.unseen = append(r.unseen, l)
	want, err := r.expect(l, in, out)
	r.guessed = r.guessed || err != nil || r.accuracy[l].Tolerance != targets.Tolerance{} ||
		slices.ContainsFunc(slices.Concat(in, out), func(t *tensor.Tensor) bool { return t.Type.IsFloat() })
	if errors.Is(err, errNoEvaluation) {
		return nil
	}
	copyAll(out, want)
	return err
}

func copyAll(to, from []*tensor.Tensor) {
	for i, t := range from {
		copy(to[i].Data, t.Data)
	}
}
