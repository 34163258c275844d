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

// runner evaluates a model in Go, on several samples at once. It parses the model again when their shapes change.
type runner struct {
	model *onnx.Model
	mutex sync.Mutex
	// last is the model as parsed for the sample parsedFor.
	last      *parser.Model
	parsedFor Sample
}

func (r *runner) parsed(s Sample) (*parser.Model, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.last != nil && slices.EqualFunc(s.Inputs, r.parsedFor.Inputs, func(a, b ports.Data) bool {
		x, y := a.Tensors[0], b.Tensors[0]
		return x.Shape.Equal(y.Shape) && (!slices.Contains(r.last.Frozen, a.Name) || x.Equal(y))
	}) {
		return r.last, nil
	}
	m, err := parser.Parse(r.model, parser.Options{Sample: s.Inputs, AllTensors: true})
	if err != nil {
		return nil, err
	}
	// A constant is computed when it is first asked for, which two samples must not do at once. An error recurs then.
	m.Graph.Walk(func(l *layers.Layer) {
		for _, v := range l.Inputs {
			if v.IsConstant() && !l.Outputs[0].IsConstant() {
				_, _ = v.Evaluate()
			}
		}
	})
	r.last, r.parsedFor = m, s
	return m, nil
}

// values are tensors by their names.
type values map[string]*tensor.Tensor

// run computes the named tensors. If change is not nil, the layers that it returns are run instead of the model's.
func (r *runner) run(s Sample, names []string, change func([]*layers.Layer) []*layers.Layer) (values, error) {
	m, err := r.parsed(s)
	if err != nil {
		return nil, fmt.Errorf("on %s: %w", s.Origin, err)
	}
	g, results := &layers.Graph{Inputs: m.Graph.Inputs, Layers: m.Graph.Layers}, values{}
	if change != nil {
		g.Layers = change(g.Layers)
	}
	r.mutex.Lock()
	for _, name := range names {
		v := m.Tensors[name]
		if g.Outputs = append(g.Outputs, v); v.IsConstant() {
			_, _ = v.Evaluate()
		}
	}
	r.mutex.Unlock()
	outputs, err := g.Evaluate(ports.Tensors(s.Inputs)...)
	if err != nil {
		return nil, fmt.Errorf("on %s: %w", s.Origin, err)
	}
	for i, name := range names {
		results[name] = outputs[i]
	}
	return results, nil
}

// forEach works on the samples with all processors. It calls the functions that the work returns one at a time and in
// the samples' order, so that sums are rounded alike on every machine.
func forEach(ctx context.Context, samples []Sample, progress func(done int), work func(Sample) (func(), error)) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	turn := make(chan struct{})
	close(turn)
	for i, s := range samples {
		if running.Err() != nil {
			break
		}
		mine, next := turn, make(chan struct{})
		turn = next
		group.Go(func() error {
			merge, err := work(s)
			select {
			case <-running.Done():
				return running.Err()
			case <-mine:
			}
			if err == nil {
				merge()
				progress(i + 1)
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
