package probe

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/targets"
	"github.com/smelt/smelt/tensor"
)

// Goals say what to learn from the values that a run computes.
type Goals struct {
	// Verify compares each layer with its Go evaluation, and then the outputs with the model as it was parsed.
	// Outputs, if set, are the ordinary image's, to compare too.
	Verify  bool
	Outputs []*tensor.Tensor
	// Dump gathers the tensors that have names.
	Dump bool
}

// Findings are what was learnt.
type Findings struct {
	// Verified counts the layers that ran and agree. Declared counts those that were judged by a rounding or a tolerance
	// of their binding's.
	Verified, Declared int
	// Unsplit says why the layers of the regions could not run one by one, so that only the regions' outputs were seen.
	Unsplit error
	// Unverified are those that ran, and have no one right result: they draw random numbers, compute on the
	// positions past a run-time length, or are the target's own operators with no function in the model.
	Unverified []*layers.Layer
	// Difference is the first, or nil.
	Difference *Difference
	// Comparisons are those of the outputs with the whole model, which follow once all layers agree. If there is a
	// Difference too, the last has found it.
	Comparisons []Comparison
	Tensors     []ports.Data
}

// Trace runs the subject, and replays the graph in Go on the values that the target computed. Each layer is thus judged
// on the inputs that it really had, and rounding does not add up. If the run fails, the findings come with the error.
func (s Subject) Trace(ctx context.Context, goals Goals) (*Findings, error) {
	r := s.newReplay(ctx, goals)
	r.alone, r.Unsplit = s.runApart(ctx)
	got, outputs, err := s.replay(ctx, r)
	if err != nil {
		return &r.Findings, err
	}
	r.checkOutputs(s.Deployment.Outputs, got, outputs)
	r.checkOutputs(s.Deployment.Outputs, goals.Outputs, outputs)
	if !goals.Verify || r.Difference != nil {
		return &r.Findings, ctx.Err()
	}
	// This comparison is there to judge the passes. It would need more room for what kernels declare, so where they do,
	// the graph as it is defined stands in for the target.
	inputs := s.Deployment.Parsed.AfterReset(s.Inputs)
	if r.Declared > 0 {
		defined, err := s.Deployment.Graph.Evaluate(inputs...)
		if err != nil {
			r.Comparisons = []Comparison{{AsParsed, err}}
			return &r.Findings, ctx.Err()
		}
		got = defined[:len(got)]
	}
	r.Comparisons, r.Difference = compareWithModel(ctx, s.Deployment.Parsed, inputs, got, r.rounding)
	return &r.Findings, ctx.Err()
}

func (s Subject) newReplay(ctx context.Context, goals Goals) *replay {
	r := &replay{
		Goals: goals, trace: trace{boxes: map[*layers.Value][]box{}}, agrees: map[*layers.Layer]bool{},
		hasKernel: map[*layers.Layer]bool{}, undefined: map[*layers.Value]bool{}, stop: ctx.Err,
		rounding: s.Deployment.Target.Vector,
		accuracy: map[*layers.Layer]targets.Accuracy{}, alone: map[*layers.Layer][]execution{},
		outermost: map[*layers.Layer]bool{}, dumped: map[string]bool{"": true},
	}
	for _, step := range s.Deployment.Steps {
		r.hasKernel[step.Layer] = true
	}
	for _, step := range s.Deployment.Leaves() {
		r.accuracy[step.Layer] = step.Accuracy
	}
	return r
}

// replay runs the subject, and returns its outputs and those that follow from what its kernels computed.
func (s Subject) replay(ctx context.Context, r *replay) (got, outputs []*tensor.Tensor, err error) {
	s.Options.Repeat = 1
	result, notes, runErr := s.run(ctx, s.rewritten(r.watch))
	if r.cutShort = runErr != nil; r.cutShort && len(notes) == 0 {
		return nil, nil, runErr
	}
	for _, note := range notes {
		if err := r.receive(note); err != nil {
			return nil, nil, errors.Join(runErr, err)
		}
	}
	outputs, err = r.evaluate(s.Deployment.Graph, s.Deployment.Parsed.AfterReset(s.Inputs))
	switch {
	case r.cutShort:
		return nil, nil, runErr
	case err != nil:
		return nil, nil, fmt.Errorf("the target ran, but the Go evaluation fails: %w", err)
	}
	return result.Outputs, outputs, nil
}

type replay struct {
	Goals
	Findings
	trace
	hasKernel, agrees map[*layers.Layer]bool
	// undefined has the values some of whose elements may hold anything on the target, where Go has zeros.
	undefined map[*layers.Value]bool
	// rounding tells how products may round their operands.
	rounding targets.Vector
	// cutShort tells that the run failed, so that boxes may be missing.
	cutShort bool
	stop     func() error
	// constants are the layers that have kernels, though they read only constants. No graph's evaluation visits them.
	constants []*layers.Layer
	accuracy  map[*layers.Layer]targets.Accuracy
	// alone has the executions of the layers of regions. With records set, this replay gathers them.
	alone   map[*layers.Layer][]execution
	records bool
	// outermost has the layers that lie in no branch or loop, and dumped the names of the tensors to gather.
	outermost map[*layers.Layer]bool
	dumped    map[string]bool
}

// toDump returns the outputs of a layer that are to be gathered, unless one of the same name is already.
func (r *replay) toDump(l *layers.Layer) (values []*layers.Value) {
	for _, v := range l.Outputs {
		if r.Dump && !r.dumped[v.Name] && !v.IsConstant() {
			r.dumped[v.Name], values = true, append(values, v)
		}
	}
	return values
}

// expect computes a layer in Go as its binding rounds.
func (r *replay) expect(l *layers.Layer, in, like []*tensor.Tensor) ([]*tensor.Tensor, error) {
	return evaluate(r.accuracy[l].Rounding.Of(l.Op), in, like)
}

// differs notes the first difference, which may be nil, unless the layer has no one right result.
func (r *replay) differs(l *layers.Layer, d *Difference) {
	if r.Verify && r.Difference == nil && !layers.IsRandom(l.Op) && !r.anyUndefined(l.Inputs) {
		r.Difference = d
	}
}

func (r *replay) evaluate(g *layers.Graph, inputs []*tensor.Tensor) ([]*tensor.Tensor, error) {
	replayed := r.standIns(g)
	for _, l := range g.Layers {
		r.outermost[l], replayed.Outputs = true, append(replayed.Outputs, r.toDump(l)...)
	}
	for _, l := range r.constants {
		if err := r.replayConstant(l); err != nil {
			return nil, err
		}
	}
	results, err := replayed.Evaluate(inputs...)
	if err != nil {
		return nil, err
	}
	for i := len(g.Outputs); i < len(results); i++ {
		r.Tensors = append(r.Tensors, ports.Data{Name: replayed.Outputs[i].Name, Tensors: results[i : i+1]})
	}
	return results[:len(g.Outputs)], nil
}

func (r *replay) replayConstant(l *layers.Layer) error {
	tensors := make([]*tensor.Tensor, len(l.Inputs)+len(l.Outputs))
	for i, v := range slices.Concat(l.Inputs, l.Outputs) {
		data, err := v.Evaluate()
		if err != nil {
			return err
		} else if tensors[i] = data; i >= len(l.Inputs) {
			tensors[i] = tensor.New(data.Type, data.Shape)
		}
	}
	if len(r.boxes[l.Outputs[0]]) == 0 {
		return nil // It lies in a branch that was not taken.
	}
	return standIn{l.Op, l, r}.Eval(tensors[:len(l.Inputs)], tensors[len(l.Inputs):])
}

// standIns returns a graph of the same values, whose layers give what the target computed.
func (r *replay) standIns(g *layers.Graph) *layers.Graph {
	replayed := &layers.Graph{Inputs: g.Inputs, Outputs: slices.Clone(g.Outputs)}
	for _, l := range g.Layers {
		copied, undefined := *l, r.anyUndefined(l.Inputs)
		switch op := l.Op.(type) {
		case layers.Nested:
			var subgraphs []*layers.Graph
			for _, subgraph := range op.Subgraphs() {
				r.markUndefined(subgraph.Inputs, r.anyUndefined(l.Inputs))
				subgraphs = append(subgraphs, r.standIns(subgraph))
				undefined = undefined || r.anyUndefined(subgraph.Outputs)
			}
			loop, _ := op.(layers.Loop)
			copied.Op = op.WithSubgraphs(subgraphs)
			r.markUndefined(l.Outputs[loop.Carried:], loop.While)
		case layers.Unlimit:
			undefined = true
		default:
			if r.hasKernel[l] && l.Outputs[0].IsConstant() {
				r.constants = append(r.constants, l)
			} else if r.hasKernel[l] {
				copied.Op, undefined = standIn{op, l, r}, false
			}
		}
		r.markUndefined(l.Outputs, undefined)
		replayed.Layers = append(replayed.Layers, &copied)
	}
	return replayed
}

func (r *replay) anyUndefined(values []*layers.Value) bool {
	return slices.ContainsFunc(values, func(v *layers.Value) bool { return r.undefined[v] })
}

func (r *replay) markUndefined(values []*layers.Value, undefined bool) {
	for _, v := range values {
		r.undefined[v] = r.undefined[v] || undefined
	}
}

// standIn is the op of a layer that the target has computed.
type standIn struct {
	layers.Op
	layer  *layers.Layer
	replay *replay
}

// Eval gives the target's results. Go supplies those that the target had no need to compute.
func (s standIn) Eval(in, out []*tensor.Tensor) error {
	r, l := s.replay, s.layer
	if err := r.stop(); err != nil {
		return err
	}
	if region, ok := l.Op.(*targets.Region); ok {
		return r.region(l, region, in, out)
	}
	want, err := r.expect(l, in, out)
	unknown := errors.Is(err, errNoEvaluation)
	if unknown {
		want = out
	} else if err != nil {
		return err
	}
	var difference *Difference
	for i, v := range l.Outputs {
		copy(out[i].Data, want[i].Data)
		taken, err := r.take(v, out[i])
		if err != nil {
			return err
		}
		if taken == 0 && out[i].Size() > 0 && v.Uses > 0 && !r.cutShort {
			difference = &Difference{Layer: l, Tensor: v.Name, Size: out[i].Size()}
		}
	}
	clearSpareRows(l.Op, out)
	if !r.Verify || r.Difference != nil {
		return nil
	}
	if difference == nil && !unknown {
		difference = compareLayer(l, r.accuracy[l], in, out, want, 0)
		if difference != nil && r.rounding.Int8 && layers.RoundsToInt8(l) {
			if difference, err = compareInInt8(l, in, out); err != nil {
				return err
			}
		}
		if difference != nil && r.rounding.Bfloat16 && roundedOperands(l.Op) > 0 {
			if difference, err = compareInBfloat16(l, in, out); err != nil {
				return err
			}
		}
	}
	r.differs(l, difference)
	r.count(l, difference == nil && !unknown)
	return nil
}

// clearSpareRows gives Go's zeros to the rows past the count, of the ops that give rows and their count.
func clearSpareRows(op layers.Op, out []*tensor.Tensor) {
	switch op.(type) {
	case layers.NonZero, layers.NonMaxSuppression:
		rows, count := out[0], out[1].Int(0)
		if count >= 0 && count < int64(rows.Shape[0]) {
			clear(rows.Data[rows.Type.Bytes(int(count)*rows.Shape[1:].Size()):])
		}
	}
}

// count notes one execution of a layer, which is verified only if it agrees every time.
func (r *replay) count(l *layers.Layer, agrees bool) {
	agreed, seen := r.agrees[l]
	if !r.Verify || r.Difference != nil && agrees || seen && (agrees || !agreed) {
		return
	} else if !seen && r.accuracy[l].IsDeclared() {
		r.Declared++
	}
	if r.agrees[l] = agrees; agrees {
		r.Verified++
		return
	}
	if agreed {
		r.Verified--
	}
	if r.Difference == nil {
		r.Unverified = append(r.Unverified, l)
	}
}

// checkOutputs finds what goes wrong after the kernels: in copies, or by a stray write.
func (r *replay) checkOutputs(outputs []ports.Port, got, want []*tensor.Tensor) {
	if !r.Verify || got == nil {
		return
	}
	for _, port := range outputs {
		for i := range port.Slots {
			if r.Difference == nil {
				r.Difference = compareOutput(port.Name, got[i], want[i])
			}
		}
		got, want = got[len(port.Slots):], want[len(port.Slots):]
	}
}

var errNoEvaluation = errors.New("only the target knows what the op means")

// evaluate computes an op in Go, into new tensors like the given ones.
func evaluate(op layers.Op, in, like []*tensor.Tensor) (out []*tensor.Tensor, err error) {
	switch op := op.(type) {
	case layers.Primitive:
		for _, t := range like {
			out = append(out, tensor.New(t.Type, t.Shape))
		}
		return out, op.Eval(in, out)
	case layers.Composite:
		var operands []*layers.Value
		for _, t := range in {
			operands = append(operands, layers.NewLiteral(t))
		}
		err = layers.Try(func() {
			b := new(layers.Builder)
			for _, result := range op.Decompose(b, operands) {
				out = append(out, b.Data(result))
			}
		})
		return out, err
	}
	return nil, errNoEvaluation
}
