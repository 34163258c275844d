package quantize

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// mostParses bounds the shapes of samples for which a model is kept parsed.
const mostParses = 16

// runner evaluates a model in Go, on several clips at once. It parses the model for each shape of the inputs.
type runner struct {
	model *onnx.Model
	// states names the output that replaces each input from one frame to the next.
	states map[string]string
	// lowered, if set, names all the tensors to compute, which is then done in the integer layers of the compiler.
	lowered []string
	mutex   sync.Mutex
	parses  []parse
}

type parse struct {
	*parser.Model
	inputs []ports.Data
}

func newRunner(m *onnx.Model, states map[string]string) *runner {
	return &runner{model: m, states: states}
}

func (r *runner) parsed(inputs []ports.Data) (*parser.Model, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, p := range r.parses {
		if slices.EqualFunc(inputs, p.inputs, func(a, b ports.Data) bool {
			x, y := a.Tensors[0], b.Tensors[0]
			return x.Shape.Equal(y.Shape) && (!slices.Contains(p.Frozen, a.Name) || x.Equal(y))
		}) {
			return p.Model, nil
		}
	}
	m, err := parser.Parse(r.model, parser.Options{Sample: inputs, AllTensors: true, Custom: markerOperator})
	if err == nil && r.lowered != nil {
		err = lower(m, r.lowered)
	}
	if err != nil {
		return nil, err
	}
	// A constant is computed when it is first asked for, which two clips must not do at once. An error recurs then.
	settle := func(values []*layers.Value) {
		for _, v := range values {
			if v.IsConstant() {
				_, _ = v.Evaluate()
			}
		}
	}
	m.Graph.Walk(func(l *layers.Layer) {
		if l.Outputs[0].IsConstant() {
			return
		}
		settle(l.Inputs)
		if nested, ok := l.Op.(layers.Nested); ok {
			for _, g := range nested.Subgraphs() {
				settle(g.Outputs)
			}
		}
	})
	r.parses = append(r.parses[max(len(r.parses)+1-mostParses, 0):], parse{m, inputs})
	return m, nil
}

// clip is consecutive frames, from a state of zeros. A model with no state has one for each sample.
type clip struct {
	frames []Sample
	// flipped names an If that takes the other branch than the frames would have it take.
	flipped string
}

func clipsOf(samples []Sample, hasState bool) (clips []clip) {
	for _, s := range samples {
		if !hasState || !s.Continues || clips == nil {
			clips = append(clips, clip{})
		}
		clips[len(clips)-1].frames = append(clips[len(clips)-1].frames, s)
	}
	return clips
}

func countFrames(clips []clip) (frames int) {
	for _, c := range clips {
		frames += len(c.frames)
	}
	return frames
}

// trace is all that a run on one frame has computed.
type trace struct {
	*runner
	parsed *parser.Model
	known  map[*layers.Value]*tensor.Tensor
}

func (t *trace) lookUp(v *layers.Value) (*tensor.Tensor, error) {
	if v.IsConstant() {
		return v.Evaluate()
	}
	return t.known[v], nil
}

// tensor returns a tensor of the main graph, which is empty if it cannot be computed.
func (t *trace) tensor(name string) *tensor.Tensor {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if v := t.parsed.Tensors[name]; v != nil {
		if data, _ := t.lookUp(v); data != nil {
			return data
		}
	}
	return tensor.New(tensor.Float32, tensor.Shape{0})
}

// values are tensors by their names.
type values map[string]*tensor.Tensor

// playback says how to run a clip.
type playback struct {
	// stored follow the inputs of each frame.
	stored []ports.Data
	// watch returns what is to pass a marker in place of a tensor.
	watch func(marker, *tensor.Tensor) *tensor.Tensor
	// earlier may have a trace for each frame. Layers whose inputs are the very same are not computed again.
	earlier []*trace
	visit   func(frame int, t *trace) error
}

func (r *runner) play(ctx context.Context, c clip, p playback) error {
	var last *trace
	for i, frame := range c.frames {
		inputs, earlier := slices.Concat(frame.Inputs, p.stored), []*trace{last}
		for k, input := range frame.Inputs {
			if output, isState := r.states[input.Name]; isState && last != nil {
				inputs[k].Tensors = []*tensor.Tensor{last.tensor(output)}
			}
		}
		if p.earlier != nil {
			earlier = append(earlier, p.earlier[i])
		}
		t, err := r.run(inputs, binding{p.watch, c.flipped}, earlier)
		if err != nil {
			return fmt.Errorf("on %s: %w", frame.Origin, err)
		}
		if err := p.visit(i, t); err != nil {
			return err
		}
		if last = t; ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func (r *runner) run(inputs []ports.Data, b binding, earlier []*trace) (*trace, error) {
	m, err := r.parsed(inputs)
	if err != nil {
		return nil, err
	}
	t := &trace{r, m, make(map[*layers.Value]*tensor.Tensor, len(m.Graph.Layers))}
	for i, data := range ports.Tensors(inputs) {
		t.known[m.Graph.Inputs[i]] = data
	}
	for _, l := range m.Graph.Layers {
		_, isNested := l.Op.(layers.Nested)
		if mark, isMarker := l.Op.(marker); l.Outputs[0].IsConstant() {
			continue
		} else if isMarker {
			t.known[l.Outputs[0]] = b.watch(mark, t.known[l.Inputs[0]])
			continue
		} else if !isNested && slices.ContainsFunc(earlier, func(other *trace) bool { return t.reuse(l, other) }) {
			continue
		}
		outputs, err := b.bind(l).Evaluate(t.lookUp)
		if err != nil {
			return nil, err
		}
		for i, v := range l.Outputs {
			t.known[v] = outputs[i]
		}
	}
	return t, nil
}

// reuse takes a layer's outputs from another trace, if that gave it the same inputs.
func (t *trace) reuse(l *layers.Layer, other *trace) bool {
	if other == nil || other.parsed != t.parsed ||
		slices.ContainsFunc(l.Inputs, func(v *layers.Value) bool { return t.known[v] != other.known[v] }) {
		return false
	}
	for _, v := range l.Outputs {
		t.known[v] = other.known[v]
	}
	return true
}

// forEach works on the items with all processors. It calls the functions that the work returns one at a time and in
// the items' order, so that sums are rounded alike on every machine.
func forEach[T any](ctx context.Context, items []T, work func(T) (func(), error)) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	turn := make(chan struct{})
	close(turn)
	for _, item := range items {
		if running.Err() != nil {
			break
		}
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			merge, err := work(item)
			select {
			case <-running.Done():
				return running.Err()
			case <-mine:
			}
			if err == nil {
				merge()
				close(next)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// evaluate runs a few nodes on given tensors.
func evaluate(like *onnx.Model, nodes []*onnx.Node, given values, outputs ...string) ([]*tensor.Tensor, error) {
	g := &onnx.Graph{Nodes: nodes}
	for name, data := range given {
		g.Initializers = append(g.Initializers, onnx.Initializer{Name: name, Tensor: data})
	}
	for _, name := range outputs {
		g.Outputs = append(g.Outputs, onnx.ValueInfo{Name: name})
	}
	m, err := parser.Parse(&onnx.Model{IRVersion: like.IRVersion, Opsets: like.Opsets, Graph: g}, parser.Options{})
	if err != nil {
		return nil, err
	}
	return m.Graph.Evaluate()
}
