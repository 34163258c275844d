package quantize

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/quantize/internal/inline"
	"github.com/smelt/smelt/quantize/internal/opset"
	"github.com/smelt/smelt/tensor"
)

// The opsets that brought scales for each channel, and 16 bits.
const (
	opsetOfChannels = 13
	opsetOf16Bits   = 21
)

var errQuantized = errors.New("the model is already quantised; start from the float model")

// prepare refuses what cannot be quantised. It fixes the constant inputs, raises the opset, and writes out the calls and
// the branches that are always taken. It returns the samples without those inputs.
func prepare(m *onnx.Model, samples []Sample, o Options) (*graph, []Sample, error) {
	// The model's own mistakes come first, in the words of the other commands.
	_, err := parser.Parse(m, parser.Options{Sample: samples[0].Inputs, Consts: o.Consts, AllTensors: true})
	if err != nil {
		return nil, nil, err
	}
	samples = fixInputs(m, samples, o.Consts)
	inline.Functions(m, func(n *onnx.Node) bool { return isNamed(n, o.KeepFloat) })
	if err := opset.Raise(m, opsetOfChannels); err != nil {
		return nil, nil, err
	}
	for {
		g, err := newGraph(newRunner(m, o.States), samples[0])
		if err != nil {
			return nil, nil, err
		}
		for _, n := range g.nodes {
			if n.OpType == "QuantizeLinear" || n.OpType == "DequantizeLinear" {
				return nil, nil, fmt.Errorf("%s: %w", label(n), errQuantized)
			}
		}
		if !g.inlineFixedBranches(o.KeepFloat) {
			return g, samples, g.checkStates()
		}
	}
}

func isNamed(n *onnx.Node, lists []string) bool {
	return slices.ContainsFunc(slices.Concat(lists, strings.Split(strings.Join(lists, ","), ",")), n.Matches)
}

// fixInputs turns inputs into initializers.
func fixInputs(m *onnx.Model, samples []Sample, consts map[string]*tensor.Tensor) []Sample {
	g := m.Graph
	g.Initializers = slices.DeleteFunc(g.Initializers, func(i onnx.Initializer) bool { return consts[i.Name] != nil })
	for _, v := range g.Inputs {
		if data := consts[v.Name]; data != nil {
			g.Initializers = append(g.Initializers, onnx.Initializer{Name: v.Name, Tensor: data})
		}
	}
	g.Inputs = slices.DeleteFunc(g.Inputs, func(v onnx.ValueInfo) bool { return consts[v.Name] != nil })
	samples = slices.Clone(samples)
	for i, s := range samples {
		samples[i].Inputs = slices.DeleteFunc(slices.Clone(s.Inputs), func(d ports.Data) bool { return consts[d.Name] != nil })
	}
	return samples
}

// inlineFixedBranches reports whether it has changed the model, which outdates the graph.
func (g *graph) inlineFixedBranches(kept []string) (changed bool) {
	for _, n := range g.nodes { // inner ones come first
		if g.operator(n) != "If" || !g.fixed[n.Inputs[0]] || g.known(n.Inputs[0]) == nil || isNamed(n, kept) {
			continue
		}
		taken := "then_branch"
		if g.known(n.Inputs[0]).Int(0) == 0 {
			taken = "else_branch"
		}
		inline.Branch(g.homes[n], n, n.Attribute(taken).Graph)
		changed = true
	}
	return changed
}

func (g *graph) checkStates() error {
	for _, in := range slices.Sorted(maps.Keys(g.floats.states)) {
		out := g.floats.states[in]
		old, next := g.tensors[in], g.tensors[out]
		switch {
		case !g.isPort[in] || !g.isInput[in] || old == nil:
			return fmt.Errorf("--state %s=%s: the model has no input %q; smelt inspect lists its inputs", in, out, in)
		case !g.isPort[out] || !g.isOutput[out] || next == nil:
			return fmt.Errorf("--state %s=%s: the model has no output %q; smelt inspect lists its outputs", in, out, out)
		case old.Type != next.Type || !old.Shape.Equal(next.Shape):
			return fmt.Errorf("--state %s=%s: the input is %s, but the output is %s; for a cache that grows, leave "+
				"--state out and give the cache in the data", in, out, old.Describe(), next.Describe())
		}
	}
	return nil
}
