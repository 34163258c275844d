package quantize

import (
	"slices"

	"github.com/smelt/smelt/internal/ports"
	"github.com/smelt/smelt/layers"
	"github.com/smelt/smelt/onnx"
	"github.com/smelt/smelt/parser"
	"github.com/smelt/smelt/tensor"
)

// simulation is the quantised model with a marker in place of each rounding, and with its weights as inputs. So one
// model serves to observe the float tensors, and to try any of the roundings without the others.
type simulation struct {
	*runner
	stored []stored
}

// stored is an input of a simulation that stands for a constant.
type stored struct {
	name  string
	exact *tensor.Tensor
	// owner is the node whose weights or bias it is. It is nil for an operand, which has a marker instead.
	owner *onnx.Node
	// rounded gives it as it is after quantisation.
	rounded func(*candidate) *tensor.Tensor
}

func simulate(p *plan) (*simulation, error) {
	w := newWriter(&candidate{plan: p})
	w.simulates, w.hasFloatPorts = true, true
	m, err := w.write()
	return &simulation{newRunner(m, p.States), w.stored}, err
}

// playback rounds the tensors and the weights that are chosen. With no candidate it rounds nothing.
func (s *simulation) playback(c *candidate, chosen selection) playback {
	var p playback
	for _, constant := range s.stored {
		data := constant.exact
		if c != nil && chosen.weights[constant.owner] {
			data = constant.rounded(c)
		}
		p.stored = append(p.stored, ports.Data{Name: constant.name, Tensors: []*tensor.Tensor{data}})
	}
	p.watch = func(m marker, x *tensor.Tensor) *tensor.Tensor {
		switch {
		case c != nil && m.guards:
			return withoutZeros(x, c.floors[m.tensor])
		case c != nil && chosen.tensors[m.tensor]:
			return c.grids[m.tensor].round(x)
		}
		return x
	}
	return p
}

// selection is some of a candidate's roundings.
type selection struct {
	tensors map[string]bool
	weights map[*onnx.Node]bool
}

// withoutZeros returns x itself if it is positive.
func withoutZeros(x *tensor.Tensor, floor float64) *tensor.Tensor {
	elements := x.Floats()
	if floor == 0 || len(elements) == 0 || slices.Min(elements) > 0 {
		return x
	}
	for i, v := range elements {
		elements[i] = max(v, floor)
	}
	return tensor.FromFloats(tensor.Float32, x.Shape, elements...)
}

const markerDomain, markerType = "smelt", "Marker"

var markerOperator = map[string]parser.Custom{
	markerDomain + "." + markerType: func(attributes map[string]any, _ []*layers.Value) (layers.Op, error) {
		name, _ := attributes["tensor"].(string)
		return marker{name, attributes["guards"] == 1}, nil
	},
}

// marker stands where a tensor is rounded or, if it guards, where it enters a logarithm.
type marker struct {
	tensor string
	guards bool
}

func (m marker) node(from, to string) *onnx.Node {
	n := &onnx.Node{Domain: markerDomain, OpType: markerType, Inputs: []string{from}, Outputs: []string{to}}
	if n.Set(&onnx.Attribute{Name: "tensor", Kind: onnx.AttrString, String: m.tensor}); m.guards {
		n.Set(onnx.IntAttribute("guards", 1))
	}
	return n
}

func (marker) Kind() string                                    { return markerType }
func (marker) HonoursLengths()                                 {}
func (marker) Infer(in []*layers.Value) ([]layers.Info, error) { return []layers.Info{in[0].Info}, nil }

// Eval serves where a marker meets a constant, as in the first round of an unrolled loop.
func (marker) Eval(in, out []*tensor.Tensor) error {
	copy(out[0].Data, in[0].Data)
	return nil
}

// binding is what one run does inside subgraphs.
type binding struct {
	watch   func(marker, *tensor.Tensor) *tensor.Tensor
	flipped string
}

func (b binding) bind(l *layers.Layer) *layers.Layer {
	op := l.Op
	switch original := op.(type) {
	case marker:
		op = boundMarker{original, b}
	case layers.Nested:
		graphs := slices.Clone(original.Subgraphs())
		for i, g := range graphs {
			graphs[i] = &layers.Graph{Inputs: g.Inputs, Outputs: g.Outputs, Layers: make([]*layers.Layer, len(g.Layers))}
			for k, inner := range g.Layers {
				graphs[i].Layers[k] = b.bind(inner)
			}
		}
		op = original.WithSubgraphs(graphs)
		if branches, isIf := op.(layers.If); isIf && slices.Contains(l.Nodes, b.flipped) {
			op = flippedIf{branches}
		}
	default:
		return l
	}
	return &layers.Layer{Op: op, Inputs: l.Inputs, Outputs: l.Outputs, Nodes: l.Nodes}
}

type boundMarker struct {
	marker
	binding
}

func (m boundMarker) Eval(in, out []*tensor.Tensor) error {
	return m.marker.Eval([]*tensor.Tensor{m.watch(m.marker, in[0])}, out)
}

type flippedIf struct{ layers.If }

func (op flippedIf) Eval(in, out []*tensor.Tensor) error {
	negated := tensor.FromScalar(tensor.BoolScalar(in[0].Int(0) == 0))
	return op.If.Eval(slices.Concat([]*tensor.Tensor{negated}, in[1:]), out)
}
